import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from polysnap import PolysnapError
from polysnap.datasets import Instance
from polysnap.paper.decoding import Pen
from polysnap.paper.grid import CELLS, END, crop_around, quantised
from polysnap.paper.networks import ObjectFeatures, PaperNetworks
from polysnap.paper.stage import PaperStage
from polysnap.paper.training import train
from polysnap.paper.vgg import Vgg

CPU = torch.device("cpu")


def vgg_changes(weights, random_vgg):
    """Whether the first convolution of each of the two VGGs has left its published weights."""
    start = load_file(random_vgg / "vgg16.tv_in1k" / "model.safetensors")["features.0.weight"].half()
    return [not load_file(weights)[f"{name}.features.0.weight"].equal(start) for name in ("vgg", "first_vgg")]


def test_the_published_recipe_trains_both_networks_end_to_end(one_step, random_vgg):
    assert vgg_changes(one_step, random_vgg) == [True, True]
    curve = json.loads(one_step.with_name("curves.jsonl").read_text())
    assert (curve["stage"], curve["step"]) == ("paper", 1)
    assert curve.keys() == {"stage", "step", "minutes", "loss", "polygon", "vertices"}


def test_vgg_has_the_keys_of_published_and_stored_weights():
    layers = [0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28]
    assert list(Vgg().state_dict()) == [f"features.{layer}.{part}" for layer in layers for part in ("weight", "bias")]


def test_only_this_recipe_imports_torchvision():
    program = "import sys, polysnap.providers.learned, polysnap.evaluation; print('torchvision' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"


def test_a_quick_run_leaves_vgg_alone_and_resumes(arrow, random_vgg, tmp_path, monkeypatch):
    monkeypatch.setenv("POLYSNAP_ENCODER", str(random_vgg))
    train([arrow], tmp_path, 1e-6, quick=True)
    spent = torch.load(tmp_path / "paper-quick.pt")["seconds"]
    weights = train([arrow], tmp_path, spent / 60 + 1e-6, quick=True)
    assert [json.loads(line)["step"] for line in (tmp_path / "curves.jsonl").read_text().splitlines()] == [1, 2]
    assert vgg_changes(weights, random_vgg) == [False, False]


def test_the_rate_falls_tenfold_after_ten_epochs():
    adam = PaperStage(PaperNetworks(CPU, frozen=True), [None] * 80, [], np.random.default_rng(0)).optimiser()
    assert [*adam.rates(1, 0), *adam.rates(100, 0.9), *adam.rates(101, 0.9)] == pytest.approx([1e-4] * 4 + [1e-5] * 2)


def test_the_decoder_draws_what_it_was_taught_and_validation_scores_that(arrow, monkeypatch):
    torch.manual_seed(0)
    networks = PaperNetworks(CPU, frozen=True)
    stage = PaperStage(networks, [], [], np.random.default_rng(0))
    (ring,) = arrow.rings
    outlines = [
        np.array([(4, 20), (13, 3), (24, 22)]) @ (1, CELLS),
        quantised(crop_around(ring, arrow.size).to_unit(ring)),
    ]
    gates = torch.randn(2, 64, CELLS, CELLS)
    adam = torch.optim.Adam(networks.recurrent.parameters(), 5e-3)
    for _ in range(80):
        adam.zero_grad()
        stage.following_loss(gates, outlines).backward()
        adam.step()
    for outline, image in zip(outlines, gates, strict=True):
        first = torch.eye(END)[outline[:1]]
        features = ObjectFeatures(image[None], first, first)
        assert Pen(networks, features).draw().cells == outline.tolist()

    # It now draws the arrow in any crop, give or take half a cell. The arrow fills 4,500 of its box's 10,800 pixels.
    monkeypatch.setattr("polysnap.paper.stage.encode_crop", lambda *_: features)
    stage.held_out = [(arrow, ring)]
    assert stage.validate()["polygon"] > 0.85
    stage.held_out = [(arrow, np.array([(40.0, 30), (160, 30), (160, 120), (40, 120)]))]
    assert stage.validate() == {"polygon": pytest.approx(4500 / 10800, abs=0.05), "vertices": 7}


def test_data_of_specks_is_refused_before_any_download(arrow, tmp_path):
    speck = np.array([(0.0, 0), (5, 0), (5, 5)])
    with pytest.raises(PolysnapError, match="connected part of 120 pixels"):
        train([Instance(arrow.image, arrow.rle, "arrow", (speck,), held_out=False)], tmp_path, 1)
