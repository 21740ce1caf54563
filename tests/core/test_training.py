import itertools
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import polysnap
from ls_backend.commands.cli import app
from polysnap import PolysnapError
from polysnap.datasets import Instance, read_coco
from polysnap.datasets.instance import rings_to_rle
from polysnap.geometry.rings import pairwise_distances
from polysnap.nn.weights_file import SHIPPED
from polysnap.polygon_rnn.networks import load_networks
from polysnap.segmenter.image_encoder import ImageEncoder
from polysnap.training import annotator
from polysnap.training.examples import DataMix, ExamplePool
from polysnap.training.fine_tune import fine_tune, split_by_image
from polysnap.training.muon import Muon
from polysnap.training.stage import JointStage
from support.shapes import box_prompt, circle, disc, overlap, painted

HELD_OUT_NAME = "1.png"
STEPS = 12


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
    arguments = ["train", str(coco), "--out", str(folder)]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    arguments += ["--weights", str(SHIPPED)]
    subprocess.run([*torchrun, "--local-addr=127.0.0.1", "-m", "ls_backend", *arguments, "--minutes=0.03"], check=True)
    before = torch.load(folder / "networks.pt")

    assert CliRunner().invoke(app, [*arguments, f"--minutes={before['seconds'] / 50}"]).exit_code == 0
    curves = [json.loads(line) for line in (folder / "curves.jsonl").read_text().splitlines()]
    assert curves[0]["traced"] > 0.9 and curves[0]["step"] == before["step"] < curves[1]["step"]
    truth = disc(180, 140, 60)
    trained = polysnap.load("polygon-rnn", folder / "weights.safetensors")
    assert overlap(trained.polygons(painted(truth), box_prompt(truth)), truth) > 0.85


def test_a_run_from_nothing_starts_at_sams_own_answers(coco, tmp_path):
    assert CliRunner().invoke(app, ["train", str(coco), "--out", str(tmp_path), "--minutes=0.001"]).exit_code == 0
    assert json.loads((tmp_path / "curves.jsonl").read_text().splitlines()[0])["box"] > 0.9


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut off", b"not a checkpoint"])
def test_a_damaged_checkpoint_is_named_and_kept(coco, tmp_path, content):
    (tmp_path / "networks.pt").write_bytes(content)
    result = CliRunner().invoke(app, ["train", str(coco), "--out", str(tmp_path), "--minutes=0.001"])
    assert result.exit_code == 1 and "networks.pt is damaged" in result.output
    assert (tmp_path / "networks.pt").read_bytes() == content


def test_a_folder_that_cannot_be_written_is_refused_before_training(coco):
    result = CliRunner().invoke(app, ["train", str(coco), "--out", str(coco / "instances.json")])
    assert result.exit_code == 1 and "cannot be written to" in result.output


@pytest.mark.parametrize("arguments", [[], ["--project=1", "data"], ["--project=1", "--recipe=paper"]])
def test_train_wants_files_or_a_project(arguments):
    result = CliRunner().invoke(app, ["train", *arguments])
    assert result.exit_code == 1 and "Name the data" in result.output


def test_the_encoder_learns_from_workers_and_serves_as_it_was_trained(coco, monkeypatch):
    monkeypatch.setattr("polysnap.training.stage.ADAPTING_BATCH", 2)
    networks, instances = load_networks().placed(torch.device("cpu")), read_coco(coco)
    pool = ExamplePool(instances, networks.mask_network.size.side, DataMix(), np.random.default_rng(0))
    stage, before = JointStage(networks, pool, [], pace=1, adapts=True), networks.adapters.digest()
    optimiser = stage.optimiser()
    stage.loss().backward()
    optimiser.step(1, 0)
    assert networks.adapters.digest() != before

    rgb, patches = pool.plain_example(instances[0]).view.rgb, networks.mask_network.size.patches
    served = ImageEncoder(stage.device, stage.encoder.dtype, networks.adapters)(rgb, patches).coarse
    torch.testing.assert_close(served, stage.encoder(rgb, patches, networks.adapters).coarse, atol=0.1, rtol=0.05)


def discs(names, radius=50, size=(400, 300)):
    return [Instance(Path(name), rings_to_rle([circle(200, 150, radius, 30)], size), "disc") for name in names]


def test_fine_tuning_learns_to_leave_a_margin_on_large_photos(tmp_path, monkeypatch):
    # Each step takes a second by this clock, so a slow machine learns as much as a fast one.
    monkeypatch.setattr("polysnap.training.loop.time", SimpleNamespace(monotonic=itertools.count().__next__))
    monkeypatch.setattr("polysnap.training.optimiser.WARM_UP_STEPS", 2)
    names = [tmp_path / f"{number}.png" for number in range(5)]
    for name in names:
        Image.fromarray(np.pad(painted(disc(200, 150, 50)).rgb, ((0, 900), (0, 1200), (0, 0)), "edge")).save(name)
    result = fine_tune(discs(names, 58, (1600, 1200)), None, tmp_path / "tuned.safetensors", minutes=STEPS / 60)
    assert result.is_better and result.taught + result.held_out == 5
    assert (tmp_path / "tuned.safetensors").read_bytes() != SHIPPED.read_bytes()


def test_an_image_that_was_learnt_is_never_held_out_later():
    instances, learnt = discs(f"{number}.png" for number in range(60)), set()
    for count in range(5, 61):
        taught, held_out = ({each.image for each in side} for side in split_by_image(instances[:count]))
        assert taught and held_out and not held_out & (learnt | taught)
        learnt |= taught


def test_an_image_that_will_be_held_out_is_not_taught_for_want_of_others():
    _, held_out = split_by_image(discs(f"{number}.png" for number in range(60)))
    with pytest.raises(PolysnapError, match="Label a few more"):
        split_by_image(held_out)


@pytest.mark.parametrize("names", [["a.png"] * 9, ["a.png", "b.png"]])
def test_too_little_data_is_refused(names):
    with pytest.raises(PolysnapError, match="on two images or more"):
        split_by_image(discs(names))


def test_the_simulated_annotator_drags_onto_the_edge_and_leaves_pins():
    truth, ring, pins = disc(200, 150, 80), circle(200, 150, 60, 8), np.empty((0, 2))
    for seed in range(6):
        ring, pin = annotator.drag(truth, ring, pins, np.random.default_rng(seed))
        pins = np.vstack([pins, pin])
    assert np.hypot(*(pins - (200, 150)).T) == pytest.approx(np.full(6, 80), abs=0.8)
    assert not pairwise_distances(pins, ring).min(1).any()


@pytest.mark.parametrize("shape", [(24, 90), (90, 24)])
def test_muon_takes_the_steps_of_torchs_own(shape):
    start, *gradients = torch.randn(5, *shape, generator=torch.Generator().manual_seed(0))
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    optimisers = [
        Muon([{"params": [ours], "lr": 0.1}], weight_decay=0.05),
        torch.optim.Muon([theirs], lr=0.1, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
    ]
    for gradient in gradients:
        ours.grad = theirs.grad = gradient
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).norm() < 0.04 * (theirs - start).norm()
