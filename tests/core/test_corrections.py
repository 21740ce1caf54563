"""A correction only corrects."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from skimage import data

import polysnap
from polysnap import Box, Click, Drag, Frame, Mask, Prompt
from polysnap.geometry.rings import iou
from polysnap.segmenter import click_replay
from support.shapes import circle, disc, painted

COFFEE = Frame(data.coffee())
SAUCER, HANDLE = Click(140, 230), Click(222, 270, positive=False)


@pytest.fixture(params=["polygon-rnn", "fcm-eccl"])
def provider(request):
    return polysnap.load(request.param)


def pixels(mask, frame=COFFEE):
    return mask.in_frame(*frame.size) if mask else np.zeros(frame.rgb.shape[:2], bool)


def areas(mask):
    return cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]


@pytest.mark.parametrize("with_previous", [False, True], ids=["replayed", "refined"])
def test_a_click_only_adds_and_an_alt_click_only_removes(provider, with_previous):
    random = np.random.default_rng(0)
    later = [Click(*random.uniform((90, 30), (470, 380)), positive=bool(number % 2)) for number in range(1, 8)]
    clicks = SAUCER, HANDLE, *later
    mask = provider.mask(COFFEE, Prompt(clicks=clicks[:1]))
    for count, click in enumerate(clicks[1:], 2):
        before = pixels(mask)
        mask = provider.mask(COFFEE, Prompt(clicks=clicks[:count], previous=mask if with_previous else None))
        after = pixels(mask)
        assert not (before & ~after if click.positive else after & ~before).any()
        assert after[int(click.y), int(click.x)] == click.positive


def test_what_was_painted_or_erased_by_hand_stays_so(provider):
    body, limb = disc(150, 150, 80), disc(255, 150, 40)
    erased, dot = disc(120, 150, 20) | disc(150, 70, 15), disc(40, 40, 4)
    frame, edited = painted(body | limb), body & ~erased | dot
    after = pixels(provider.mask(frame, Prompt(clicks=(Click(260, 150),), previous=Mask(edited))), frame)
    assert after[limb].mean() > 0.9
    assert np.array_equal(after[:, :190], edited[:, :190])


def test_corrections_leave_no_specks(model):
    clicks = Click(290, 140), SAUCER, HANDLE, Click(360, 290, False), Click(290, 60, False)
    for count in range(1, len(clicks) + 1):
        mask = pixels(model.mask(COFFEE, Prompt(clicks=clicks[:count])))
        assert areas(mask).min() > 0.004 * mask.sum() and areas(~mask).min() > 20


def test_a_drag_that_is_not_repaired_keeps_its_score(provider):
    ring = circle(150, 150, 80, 20)
    drag = Drag(ring, 0, tuple(ring[0] + (1, 0)), score=0.62)
    assert provider.repair(painted(disc(150, 150, 80)), drag).score == 0.62


def test_a_late_click_costs_one_pass_however_small_the_cache(monkeypatch):
    monkeypatch.setattr(click_replay, "CACHE_BYTES", 40)
    monkeypatch.setattr(click_replay, "_size_of", lambda answer: 1)
    replay, passes = click_replay.ClickReplay(), []

    def step(clicks, previous):
        passes.append(clicks)
        return (previous or 0) + clicks[-1]

    for count in range(1, 101):
        for annotator in range(8):
            assert replay.answer(annotator, tuple(range(count)), 1, step) == sum(range(count))
    assert len(passes) == 800


def test_hypotheses_differ_and_come_round_again(model):
    prompt = Prompt(clicks=(Click(290, 140),))
    masks = [pixels(model.mask(COFFEE, replace(prompt, hypothesis=number))) for number in range(4)]
    assert iou(masks[0], masks[1]) < 0.95 and all(mask[140, 290] for mask in masks)
    assert iou(pixels(model.mask(COFFEE, replace(prompt, hypothesis=12))), masks[0]) > 0.95


def test_a_box_round_two_touching_things_gives_both(model):
    one, other = disc(140, 150, 70), disc(245, 170, 45)
    frame = painted(one)
    frame.rgb[other & ~one] = (40, 60, 160)
    assert iou(pixels(model.mask(frame, Prompt(Box(68, 78, 224, 144))), frame), one | other) > 0.9
