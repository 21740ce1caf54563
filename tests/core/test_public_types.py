"""What programs pass in is either understood or refused by name."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from polysnap import Box, Click, Drag, Frame, Mask, Polygon, PolysnapError, Prompt
from polysnap.providers import learned
from polysnap.providers.registry import Registry

RGB = np.zeros((40, 60, 3), np.uint8)
TRIANGLE = [(0, 0), (9, 0), (0, 9)]


def square(side):
    rgb = np.full((120, 120, 3), 40, np.uint8)
    rgb[60 - side // 2 : 60 + side // 2, 60 - side // 2 : 60 + side // 2] = (230, 200, 60)
    return rgb


def test_a_replaced_frame_is_answered_from_its_own_picture(model):
    first, prompt = Frame(square(60)), Prompt(clicks=[Click(60, 60)])
    areas = [model.mask(frame, prompt).pixels.sum() for frame in (first, replace(first, rgb=square(30)))]
    assert areas == pytest.approx([3600, 900], rel=0.1)


@pytest.mark.parametrize("on", [np.uint8(255), np.uint8(1), 1.0])
def test_a_mask_of_numbers_is_the_same_mask(model, on):
    frame, pixels = Frame(square(60)), square(60)[..., 0] > 100
    one, other = (model.mask(frame, Prompt(None, [Click(60, 60)], Mask(each))) for each in (pixels, pixels * on))
    assert one.pixels.sum() == other.pixels.sum() == pytest.approx(3600, rel=0.1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Frame(RGB.astype(float)), "uint8"),
        (lambda: Frame("photo.jpg"), "uint8"),
        (lambda: Frame(RGB, np.ones((20, 30))), r"image's shape \(40, 60\), not float64 of shape \(20, 30\)"),
        (lambda: Mask(np.linspace(0, 1, 9).reshape(3, 3)), "Threshold"),
        (lambda: Mask(RGB), "shape"),
        (lambda: Mask(RGB[..., 0], left=1.5), "whole numbers"),
        (lambda: Mask(RGB[..., 0], left=1).in_frame(60, 40), "outside"),
        (lambda: Polygon([(0, 0), (1,), (2, 2)]), "three or more"),
        (lambda: Box("1", 2, 3, 4), "finite"),
        (lambda: Prompt((1, 2, 3, 4)), "must be a Box"),
        (lambda: Prompt(clicks=[(1, 2)]), "sequence of Click"),
        (lambda: Prompt(clicks=Click(1, 2)), "sequence of Click"),
        (lambda: Prompt(previous=RGB[..., 0]), "Polygon or a Mask"),
        (lambda: Prompt(neighbours=[TRIANGLE]), "Polygon or Mask"),
        (lambda: Prompt(hypothesis=-1), "0 or more"),
        (lambda: Drag(TRIANGLE, 0.5, (1, 1)), "not one of the polygon's"),
        (lambda: Drag(TRIANGLE, 0, (1, 1, 1)), "origin"),
    ],
)
def test_bad_input_is_refused_by_name(make, cause):
    with pytest.raises(PolysnapError, match=cause):
        make()


def test_threads_that_miss_together_build_a_provider_once(monkeypatch):
    built, build = [], learned.from_weights
    monkeypatch.setattr(learned, "from_weights", lambda path: built.append(path) or build(path))
    registry = Registry()
    with ThreadPoolExecutor(4) as threads:
        auto, plain, again, _ = threads.map(registry.load, ["auto", "polygon-rnn"] * 2, [None] * 4)
    assert built == [None] and auto is again and auto.networks is plain.networks
