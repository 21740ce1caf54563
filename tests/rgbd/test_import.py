import re
from io import BytesIO

import cv2
import numpy as np
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from typer.testing import CliRunner

from ls_backend.commands.cli import app
from ls_backend.import_rgbd.files import convert
from ls_backend.import_rgbd.pairing import pair_files
from ls_backend.import_rgbd.realsense import raw_as_npy
from polysnap import PolysnapError
from polysnap.rgbd.depth_files import read_depth
from support.configs import SHARED_LABELS

PHOTO = ("a.png", cv2.imencode(".png", np.zeros((30, 40, 3), np.uint8))[1].tobytes())


def npy(array):
    file = BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("photo", "depth"),
    [
        ("rgb/0001.jpg", "depth/0001.png"),
        ("rgb/a/Frame_007-color.JPG", "depth/a/frame 7.depth.EXR"),
        ("rgb/rgb_12.png", "depth/depth12.npy"),
        ("all/000001-color.png", "all/000001-depth.png"),
        ("all/pcd0100r.png", "all/pcd0100d.tiff"),
        ("all/größe.jpg", "all/größe.pfm"),
        ("all/3f2d91.jpg", "all/3f2d91-depth.png"),
        ("all/3D scans/1.png", "all/3D scans/1_d.png"),
        ("rgb/caf\u00e9.jpg", "depth/cafe\u0301.png"),
        ("all/1.png", "all/maps/1.png"),
        ("all/left000000.png", "all/depth000000.png"),
        ("rgb/cam2_frame_12.jpg", "depth/aligned_to_color_0012.png"),
        ("rgb/1700000000.0991.jpg", "depth/1700000000.1089.png"),
        ("all/color_1700000000100200000.jpg", "all/depth_1700000000108900000.png"),
    ],
)
def test_pairs_by_name(tmp_path, photo, depth):
    for name in (photo, depth, photo.split("/")[0] + "/._1.png", depth.split("/")[0] + "/Thumbs.db"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    depth_folder = "all/maps" if "maps" in depth else depth.split("/")[0]
    (pair,), left_over = pair_files(tmp_path / photo.split("/")[0], tmp_path / depth_folder)
    assert (pair.photo, pair.depth, left_over) == (tmp_path / photo, tmp_path / depth, {})


def test_nothing_is_paired_by_a_guess(tmp_path):
    for name in ("1.jpg", "1-depth.png", "1.npy", "2.jpg", "3-depth.png", "1_2.jpg", "12-depth.png", "camera.txt"):
        (tmp_path / name).touch()
    pairs, left_over = pair_files(tmp_path, tmp_path)
    reasons = {path.name: reason for path, reason in left_over.items()}
    assert pairs == [] and len(reasons) == 8
    assert "1-depth.png, 1.npy" in reasons["1.jpg"]
    assert "No depth" in reasons["2.jpg"] and "No photo" in reasons["3-depth.png"]


def pairs_of(folder, *names):
    for name in names:
        (folder / name).touch()
    return [(pair.photo.name, pair.depth.name) for pair in pair_files(folder, folder)[0]]


def test_a_time_pairs_only_with_its_own_nearest_and_only_if_that_is_near(tmp_path):
    photos = [f"1700000000.{each}.jpg" for each in ("010", "043", "076", "900")]
    depths = [f"1700000000.{each}-depth.png" for each in ("015", "081", "700")]
    assert pairs_of(tmp_path, *photos, *depths) == [(photos[0], depths[0]), (photos[2], depths[1])]


def test_numbers_do_not_pair_two_series(tmp_path):
    assert pairs_of(tmp_path, "cat_1.jpg", "cat_1_d.png", "cat_2.jpg", "dog_2_d.png") == [("cat_1.jpg", "cat_1_d.png")]


def test_a_realsense_snapshot(tmp_path):
    names = [f"a_{kind}{ending}" for kind in ("Color", "Depth") for ending in (".png", ".raw", "_metadata.csv")]
    assert pairs_of(tmp_path, *names) == [("a_Color.png", "a_Depth.raw")]
    depth, raw = np.arange(300, 1500, dtype="<u2").reshape(30, 40), tmp_path / "a_Depth.raw"
    (tmp_path / "a_Depth_metadata.csv").write_bytes(b"Frame Info: \r\nFormat,Z16\r\nResolution x,40\r\nResolution y,30")
    with pytest.raises(PolysnapError, match="40 x 30"):
        raw_as_npy(raw)
    depth.tofile(raw)
    np.testing.assert_array_equal(read_depth(raw_as_npy(raw), (40, 30)), depth)


@given(unit=st.floats(1e-3, 1e5), outlier=st.floats(1, 1e3), disparity=st.booleans())
def test_conversion_keeps_near_depth_to_a_thousandth_and_holes_as_holes(unit, outlier, disparity):
    depth = np.random.default_rng(0).uniform(0.5, 4, (30, 40)) * unit
    depth[0, 0], depth[0, 1] = np.nan, outlier * unit
    files = convert(PHOTO, npy(1 / depth if disparity else depth), disparity)
    stored = read_depth(files.depth[1], (40, 30))
    assert np.isnan(stored).sum() == np.isnan(stored[0, 0]) == 1
    ratio = stored[1:] / depth[1:]
    np.testing.assert_allclose(ratio / np.median(ratio), 1, atol=1.1e-3)


def test_whole_numbers_are_kept_and_the_preview_shows_near_as_red():
    depth = np.tile(np.arange(40, dtype=np.uint16) // 10 * 700, (30, 1))
    files = convert(PHOTO, npy(depth), disparity=False)
    np.testing.assert_array_equal(Image.open(BytesIO(files.depth[1])), depth)
    hole, near, far = np.asarray(Image.open(BytesIO(files.depth_preview[1])))[15, [3, 15, 36]].astype(int)
    assert hole.max() < 20 and near[0] > near[2] + 50 and far[2] > far[0] + 50


@pytest.fixture
def run(label_studio, tmp_path, frame):
    for folder in ("rgb", "depth"):
        (tmp_path / folder).mkdir()
    for name in ("1.tiff", "2.jpg", "3.jpg"):
        Image.fromarray(frame.rgb).save(tmp_path / "rgb" / name)
    np.save(tmp_path / "depth" / "1.npy", frame.depth)
    Image.fromarray(frame.rgb).save(tmp_path / "depth" / "2.png")
    arguments = ["import-rgbd", str(tmp_path / "rgb"), str(tmp_path / "depth")]
    return lambda *more: CliRunner().invoke(
        app, [*arguments, *more], env=label_studio.variables, catch_exceptions=False
    )


def stored_files(api, project, key):
    tasks = api.call("GET", f"/api/projects/{project}/tasks")
    return [
        requests.get(api.url + task["data"][key], headers=api.authorization(), timeout=30).content for task in tasks
    ]


def test_import_reports_what_it_left_and_a_second_run_adds_only_that(run, label_studio, tmp_path, frame):
    first = run()
    assert first.exit_code == 1
    assert "3.jpg: No depth file" in first.output and "colour-mapped" in first.output
    project = re.search(r"Made project (\d+)", first.output)[1]

    (tmp_path / "depth" / "2.png").unlink()
    Image.fromarray(frame.depth).save(tmp_path / "depth" / "2.tiff")
    second = run("--project", project)
    assert second.exit_code == 0 and "Imported: 1. Already there: 1. Left over: 1." in second.output
    depths = [read_depth(file, frame.size) for file in stored_files(label_studio.api, project, "depth")]
    expected = frame.depth / frame.depth.max()
    np.testing.assert_allclose([depth / depth.max() for depth in depths], [expected] * 2, atol=1e-4)
    photos = [Image.open(BytesIO(file)) for file in stored_files(label_studio.api, project, "image")]
    assert {photo.format for photo in photos} == {"PNG", "JPEG"}
    np.testing.assert_array_equal(next(photo for photo in photos if photo.format == "PNG"), frame.rgb)

    for task in label_studio.api.tasks(project):  # As the first release left them.
        del task["data"]["rgbd_digest"]
        label_studio.api.call("PATCH", f"/api/tasks/{task['id']}", json={"data": task["data"]})
    for flipped in (frame.rgb[::-1], frame.rgb[:, ::-1]):
        Image.fromarray(flipped).save(tmp_path / "rgb" / "2.jpg")
        assert "Imported: 1. Already there: 1." in run("--project", project).output


@pytest.mark.parametrize("key", ["range", "$range"])
def test_import_uses_the_projects_own_data_keys(run, label_studio, new_project, frame, key):
    config = SHARED_LABELS.replace("$image", "$photo").replace("<Brush ", f'<Brush model_depth="{key}" ')
    project = new_project(None, config, tasks=[]).id
    assert "Imported: 1." in run("--project", str(project)).output
    (photo,), (depth,) = (stored_files(label_studio.api, project, key) for key in ("photo", "range"))
    assert read_depth(depth, Image.open(BytesIO(photo)).size).shape == frame.depth.shape
