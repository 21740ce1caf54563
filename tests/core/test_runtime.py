"""Which device the networks get."""

import pytest
import torch

from polysnap import PolysnapError
from polysnap.nn import runtime


@pytest.fixture(autouse=True)
def undecided(monkeypatch):
    monkeypatch.delenv("POLYSNAP_DEVICE", raising=False)
    monkeypatch.setattr(runtime, "_chosen", runtime._chosen.__wrapped__)


def test_apple_silicon_gets_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert runtime.best_device().type == "cpu"


def test_a_card_that_the_build_does_not_cover_gives_way_to_the_cpu(monkeypatch, caplog):
    def ones(*_, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert runtime.best_device().type == "cpu"
    assert "Using the CPU" in caplog.text and "no kernel image" in caplog.text


@pytest.mark.parametrize("name", ["gpu", "cuda:99"])
def test_a_device_that_was_asked_for_is_not_swapped_silently(monkeypatch, name):
    monkeypatch.setenv("POLYSNAP_DEVICE", name)
    with pytest.raises(PolysnapError, match=f"POLYSNAP_DEVICE is {name}"):
        runtime.best_device()
