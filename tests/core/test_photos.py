"""The shipped weights on real photos, against model-labelled outlines that were checked by eye."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from skimage import color, data

from polysnap import Frame
from polysnap.evaluation.clicks import click_ious
from polysnap.geometry.outlines import rasterise
from support.shapes import box_prompt, overlap

OBJECTS = json.loads(Path(__file__).with_name("photo_outlines.json").read_text())["objects"]


@cache
def photo(name):
    pixels = getattr(data, name)()
    return Frame(color.gray2rgb(pixels) if pixels.ndim == 2 else pixels)


@pytest.fixture(params=OBJECTS, ids=lambda each: f"{each['photo']}: {each['object']}")
def outlined(request):
    frame = photo(request.param["photo"])
    return frame, rasterise(np.reshape(request.param["outline"], (-1, 2)), *frame.size)


def test_a_box_gives_the_object(model, outlined):
    frame, truth = outlined
    assert overlap(model.polygons(frame, box_prompt(truth)), truth) > 0.88


def test_a_few_clicks_give_the_object(model, outlined):
    frame, truth = outlined
    assert max(click_ious(lambda prompt: model.mask(frame, prompt), truth)[:6]) > 0.85
