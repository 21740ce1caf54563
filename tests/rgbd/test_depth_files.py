from io import BytesIO

import cv2
import numpy as np
import OpenEXR
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from polysnap import PolysnapError
from polysnap.rgbd import depth_files
from polysnap.rgbd.depth_files import read_depth

SIZE = (64, 48)
MILLIMETRES = (900 + 5 * np.arange(48)[:, None] + np.arange(64)).astype(np.uint16)
METRES = (MILLIMETRES / 1000).astype(np.float32)


def image(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def saved(save, *arrays, **named):
    file = BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def exr(**channels):
    return saved(OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write)


FILES = {
    "png16": image(".png", MILLIMETRES),
    "png16 in another unit": image(".png", MILLIMETRES * 5),
    "png16 as RGB": image(".png", np.dstack([MILLIMETRES] * 3)),
    "png8": image(".png", (MILLIMETRES / 5).round().astype(np.uint8)),
    "jpeg": image(".jpg", np.dstack([(MILLIMETRES / 5).round().astype(np.uint8)] * 3)),
    "tiff32": image(".tiff", METRES),
    "tiff64": saved(tifffile.imwrite, METRES.astype(np.float64)),
    "pfm": image(".pfm", METRES),
    "pfm as RGB": image(".pfm", np.dstack([METRES] * 3)),
    "pgm": image(".pgm", MILLIMETRES),
    "little-endian pgm": image(".pgm", MILLIMETRES.byteswap()),
    "npy": saved(np.save, METRES[..., None]),
    "big-endian npy in column order": saved(np.save, np.asfortranarray(METRES.astype(">f8"))),
    "npz": saved(np.savez_compressed, rgb=np.zeros((48, 64, 3)), depth=METRES),
    "unnamed npz": saved(np.savez, METRES),
    "exr half": exr(**dict.fromkeys("RGB", METRES.astype(np.float16))),
    "exr beside colour": exr(R=METRES * 0, G=METRES * 2, B=METRES**2, Z=METRES),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_shape(name):
    depth = read_depth(FILES[name], SIZE)
    assert depth.dtype == np.float32
    np.testing.assert_allclose(depth / depth.mean(), METRES / METRES.mean(), rtol=0.01)


@pytest.mark.parametrize(
    ("dtype", "hole"),
    [("u2", 0), ("u2", 65535), ("u2", 2047), ("i2", -1), ("f2", 65504), ("f4", np.nan), ("f4", np.inf), ("f8", 1e300)],
)
def test_holes_become_nan(dtype, hole):
    stored = MILLIMETRES.astype(dtype)
    stored[10:20, 5:9] = hole
    holes = np.isnan(read_depth(saved(np.save, stored), SIZE))
    assert holes[10:20, 5:9].all() and holes.sum() == 40


def test_white_is_a_hole_in_depth_and_nearest_in_disparity():
    file = image(".png", np.array([[255, 51, 0]], np.uint8))
    np.testing.assert_allclose(read_depth(file, (3, 1)), [[np.nan, 51, np.nan]])
    np.testing.assert_allclose(read_depth(file, (3, 1), disparity=True), [[1 / 255, 1 / 51, np.nan]])


def test_exif_orientation_is_followed_as_for_the_photo():
    exif = Image.Exif()
    exif[274] = 6
    file = saved(Image.fromarray(np.rot90(MILLIMETRES)).save, format="PNG", exif=exif)
    np.testing.assert_array_equal(read_depth(file, SIZE), MILLIMETRES)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(factor=st.integers(2, 24), edge=st.integers(3, 60))
def test_enlarging_invents_no_depth_across_a_jump(factor, edge):
    stored = np.full((48, 64), 2000, np.uint16)
    stored[:, :edge], stored[:4] = 1000, 0
    depth = read_depth(image(".png", stored), (64 * factor, 48 * factor))
    assert np.isnan(depth[: 4 * factor - 1]).all()
    assert set(np.unique(depth[4 * factor + 1 :].round())) == {1000, 2000}
    assert abs((depth[-1] < 1500).sum() - edge * factor) <= 1


def test_enlarging_keeps_a_slope_smooth():
    assert (np.diff(read_depth(FILES["png16"], (256, 192))[8:-8, 100]) > 0).all()


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (image(".png", cv2.applyColorMap((MILLIMETRES % 256).astype(np.uint8), cv2.COLORMAP_JET)), "colour-mapped"),
        (image(".png", MILLIMETRES[:36]), "aspect ratio"),
        (saved(np.save, np.array([{}], object)), "Python objects"),
        (saved(np.savez, left=METRES, right=METRES), "left, right"),
        (saved(np.save, np.ones((5, 48, 64))), "shape"),
        (saved(np.save, -METRES), "negative"),
        (b"<html>Sign in</html>", "not PNG"),
        (b"", "not PNG"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(file, cause):
    with pytest.raises(PolysnapError, match=cause):
        read_depth(file, SIZE)


@pytest.mark.parametrize("name", ["png16", "tiff32", "npy", "npz", "exr half"])
def test_too_many_pixels_are_refused(name, monkeypatch):
    monkeypatch.setattr(depth_files, "MAX_PIXELS", 1000)
    monkeypatch.setattr("polysnap.io.limits.MAX_PIXELS", 1000)
    with pytest.raises(PolysnapError, match="megapixels"):
        read_depth(FILES[name], SIZE)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=200, derandomize=True, deadline=None)
@given(name=st.sampled_from(list(FILES)), share=st.floats(0, 1))
def test_a_file_cut_short_is_read_or_refused(name, share):
    try:
        assert read_depth(FILES[name][: int(len(FILES[name]) * share**4)], SIZE).shape == (48, 64)
    except PolysnapError as error:
        assert "depth" in str(error).lower()


def test_a_damaged_header_is_refused():
    with pytest.raises(PolysnapError, match="damaged"):
        read_depth(FILES["npy"].replace(b"}", b"("), SIZE)


def test_a_png_chunk_that_claims_gigabytes_never_reaches_opencv(monkeypatch):
    decoded = []
    monkeypatch.setattr(cv2, "imdecode", lambda *arguments: decoded.append(arguments))
    with pytest.raises(PolysnapError, match="damaged"):
        read_depth(FILES["png16"][:33] + b"\x7f" + FILES["png16"][34:], SIZE)
    assert not decoded
