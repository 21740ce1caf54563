import numpy as np
import pytest

import polysnap
from polysnap import Click, Frame, Options, Prompt
from polysnap.geometry.crops import GRID, Crop
from polysnap.geometry.rings import iou
from polysnap.rgbd.arrays import blur
from polysnap.rgbd.fusion import DepthAdviser
from polysnap.segmenter.predictor import MaskPrediction
from polysnap.segmenter.prompt_encoder import CropPrompt, shrunk

CROP = Crop(40, 10, 160, 160)
ON_BOX = CROP.to_unit(np.array([[115.0, 125.0]]))


def cells(pixels):
    return shrunk(np.ascontiguousarray(pixels[10:170, 40:200]))


def unsure_of_the_can(table, **hints):
    """A mask that is sure of the box, and leaks faintly into the can on top of it."""
    logits = blur(12 * cells(table.owner == 0) + 6.7 * cells(table.owner == 1) - 6, 0.7)
    return MaskPrediction(CROP, CropPrompt(**hints), logits, 0.8)


def test_depth_drops_a_leak_into_a_touching_object(table, frame):
    evidence, box = unsure_of_the_can(table, positives=ON_BOX), cells(table.owner == 0) > 0.5
    assert iou(evidence.logits > 0, box) < 0.8
    assert iou(DepthAdviser().adjusted(frame, evidence, Options()) > 0, box) > 0.9


@pytest.mark.parametrize("failure", ["no depth", "all holes", "holes on the object", "glass"])
def test_where_depth_fails_the_logits_are_colours_own(table, frame, failure):
    bare_table = np.repeat(frame.depth[:, :1], frame.size[0], axis=1)
    depth = {
        "no depth": None,
        "all holes": np.full_like(frame.depth, np.nan),
        "holes on the object": np.where(table.owner >= 0, np.float32("nan"), frame.depth),
        "glass": np.where(table.owner >= 0, bare_table, frame.depth),
    }[failure]
    evidence = unsure_of_the_can(table, positives=ON_BOX)
    np.testing.assert_array_equal(
        DepthAdviser().adjusted(Frame(frame.rgb, depth), evidence, Options()), evidence.logits
    )


def test_depth_tells_a_first_click_where_to_look_unless_it_fails(table, frame):
    rows, columns = np.nonzero(table.owner == 0)
    click = np.array([[115.0, 125.0]])
    low, high = DepthAdviser().glance(frame, click, Options())
    assert (low < (columns.min(), rows.min())).all() and (high > (columns.max(), rows.max())).all()
    assert high[0] - low[0] < 2 * np.ptp(columns)
    holes = Frame(frame.rgb, np.where(table.owner >= 0, np.float32("nan"), frame.depth))
    assert not len(DepthAdviser().glance(holes, click, Options()))


def test_a_drag_lets_depth_act_only_near_the_pin_and_never_on_it(table, frame):
    can = cells(table.owner == 1) > 0.5
    rows, columns = np.nonzero(cells(table.owner == 0) > 0.5)
    pin = np.array([[columns[-1] + 0.5, rows[-1] + 0.5]]) / GRID
    previous = cells(np.isin(table.owner, (0, 1)))
    evidence = MaskPrediction(CROP, CropPrompt(pins=pin, previous=previous), 16 * previous - 8, 0.8)
    joined = DepthAdviser().adjusted(frame, evidence, Options())
    assert (joined[can] > 0).mean() > 0.97
    assert joined[rows[-1], columns[-1]] == evidence.logits[rows[-1], columns[-1]]
    assert np.abs(joined - evidence.logits)[rows[-1] - 8 :].max() > 0.1


def test_auto_beats_the_learned_model_alone_in_the_dark(table, frame):
    dim = 0.03 * frame.rgb + np.random.default_rng(0).normal(8, 2, frame.rgb.shape)
    dark, prompt = Frame(dim.clip(0).astype(np.uint8), frame.depth), Prompt(clicks=(Click(115, 125),))
    masks = (polysnap.load(name).mask(dark, prompt) for name in ("auto", "polygon-rnn"))
    with_depth, without = (iou(mask.in_frame(*dark.size), table.owner == 0) for mask in masks)
    assert with_depth > max(without, 0.7)
