import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from ls_backend.cli import app
from polysnap import PolysnapError
from polysnap.geometry import iou, pairwise_distances
from polysnap.polygon_rnn.provider import PolygonRnnProvider
from polysnap.training import annotator
from polysnap.training.datasets import read_coco
from support.shapes import box_prompt, circle, disc, overlap, painted

HELD_OUT_NAME = "1.png"


@pytest.fixture
def coco(tmp_path):
    """Saved as Windows tools do, with a byte-order mark and backslashes."""
    (tmp_path / "images").mkdir()
    images, annotations = [], []
    for number, name in enumerate(["a.png", "b.png", HELD_OUT_NAME]):
        Image.fromarray(painted(disc(200, 150, 50 + 20 * number)).rgb).save(tmp_path / "images" / name)
        images.append({"id": number, "file_name": f"images\\{name}", "width": 400, "height": 300})
        outline = circle(200, 150, 50 + 20 * number, 30).ravel().tolist()
        annotations.append({"image_id": number, "category_id": 1, "segmentation": [outline]})
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "disc"}]}
    (tmp_path / "instances.json").write_text(json.dumps(content), encoding="utf-8-sig")
    return tmp_path


def test_two_processes_train_weights_that_serve_and_a_run_resumes(coco, tmp_path):
    folder = tmp_path / "run"
    arguments = ["train", str(coco), "--out", str(folder), "--evidence-minutes", "0.04"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    subprocess.run(
        [*torchrun, "--local-addr=127.0.0.1", "-m", "ls_backend", *arguments, "--rnn-minutes=0.02"], check=True
    )
    before = {stage: torch.load(folder / f"{stage}.pt")["step"] for stage in ("evidence", "rnn")}

    longer = torch.load(folder / "rnn.pt")["seconds"] / 60 + 0.02
    assert CliRunner().invoke(app, [*arguments, f"--rnn-minutes={longer}"]).exit_code == 0
    curves = [json.loads(line) for line in (folder / "curves.jsonl").read_text().splitlines()]
    assert [each["stage"] for each in curves] == ["evidence", "rnn", "rnn"]
    assert curves[0]["box"] > 0.9 and curves[0]["step"] == before["evidence"] and curves[2]["step"] > before["rnn"]
    truth = disc(180, 140, 60)
    trained = PolygonRnnProvider(folder / "weights.safetensors")
    assert overlap(trained.polygons(painted(truth), box_prompt(truth)), truth) > 0.85


def test_coco_outlines_become_masks(coco):
    instances = read_coco(coco)
    assert [each.is_held_out for each in instances] == [False, False, True]
    assert iou(instances[0].mask(), disc(200, 150, 50)) > 0.98


def test_a_missing_image_or_broken_file_is_named(coco):
    (coco / "images" / "a.png").unlink()
    with pytest.raises(PolysnapError, match=r"a\.png"):
        read_coco(coco)
    (coco / "instances.json").write_text("{")
    with pytest.raises(PolysnapError, match=r"instances\.json"):
        read_coco(coco)


def test_the_simulated_annotator_drags_onto_the_edge_and_leaves_pins():
    truth, ring, pins = disc(200, 150, 80), circle(200, 150, 60, 8), np.empty((0, 2))
    for seed in range(6):
        ring, pin = annotator.drag(truth, ring, pins, np.random.default_rng(seed))
        pins = np.vstack([pins, pin])
    assert np.hypot(*(pins - (200, 150)).T) == pytest.approx(np.full(6, 80), abs=0.8)
    assert not pairwise_distances(pins, ring).min(1).any()
