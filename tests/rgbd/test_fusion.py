import numpy as np
import pytest
from skimage import data

import polysnap
from polysnap import Click, Frame, Mask, Options, Prompt
from polysnap.geometry.rings import iou
from polysnap.rgbd.arrays import blur, distance_inside
from polysnap.rgbd.fusion import LearnedFusion
from polysnap.rgbd.fusion_network import FusionNetwork
from polysnap.training.rgbd import fusion_fit
from polysnap.training.rgbd.frames import LabelledFrame
from support.shapes import disc

ON_BOX = Prompt(clicks=(Click(115, 125),))


def answer(name, frame, prompt):
    return polysnap.load(name).mask(frame, prompt).in_frame(*frame.size)


@pytest.mark.parametrize("failure", ["no depth", "all holes", "holes on the object", "glass"])
def test_where_depth_fails_colour_decides(table, frame, failure):
    bare_table = np.repeat(frame.depth[:, :1], frame.size[0], axis=1)
    depth = {
        "no depth": None,
        "all holes": np.full_like(frame.depth, np.nan),
        "holes on the object": np.where(table.owner >= 0, np.float32("nan"), frame.depth),
        "glass": np.where(table.owner >= 0, bare_table, frame.depth),
    }[failure]
    y, x = np.argwhere(table.owner == 2).mean(0)
    assert iou(answer("auto", Frame(frame.rgb, depth), Prompt(clicks=[Click(x, y)])), table.owner == 2) > 0.9


def test_depth_tells_a_first_click_where_to_look_unless_it_fails(table, frame):
    rows, columns = np.nonzero(table.owner == 0)
    fusion, click = LearnedFusion(None), np.array([[115.0, 125.0]])
    low, high = fusion.first_extent(frame, click, Options())
    assert (low < (columns.min(), rows.min())).all() and (high > (columns.max(), rows.max())).all()
    assert high[0] - low[0] < 2 * np.ptp(columns)
    holes = Frame(frame.rgb, np.where(table.owner >= 0, np.float32("nan"), frame.depth))
    assert not len(fusion.first_extent(holes, click, Options()))


def test_auto_beats_the_learned_model_alone_in_the_dark(table, frame):
    dim = 0.01 * frame.rgb + np.random.default_rng(0).normal(8, 2, frame.rgb.shape)
    dark = Frame(dim.clip(0).astype(np.uint8), frame.depth)
    with_depth, without = (iou(answer(name, dark, ON_BOX), table.owner == 0) for name in ("auto", "polygon-rnn"))
    assert with_depth > max(without, 0.7)


@pytest.mark.parametrize("side", [1, -1], ids=["hollow", "mound"])
def test_one_click_finds_what_only_depth_shows_on_uneven_ground(side):
    truth, (y, x) = disc(230, 140, 45) | disc(195, 160, 30), np.indices((300, 400))
    ground = 2 - 0.002 * y + 0.02 * np.sin(x / 70) * np.cos(y / 90)
    depth = ground + side * 0.1 * blur(distance_inside(truth).clip(0, 8) / 8, 1)
    frame = Frame(np.dstack([data.gravel()[:300, :400]] * 3), depth)
    masks = (answer(name, frame, Prompt(clicks=[Click(225, 145)])) for name in ("auto", "polygon-rnn"))
    with_depth, without = (iou(mask, truth) for mask in masks)
    assert with_depth > max(0.6, without + 0.2)


@pytest.mark.parametrize("index", range(4))
def test_a_click_on_the_rim_and_an_alt_click_on_a_spill_keep_the_object(table, frame, index):
    truth = table.owner == index
    rows, columns = np.nonzero(truth)
    left, right = columns.argmin(), columns.argmax()
    spill = disc(columns[right] + 8, rows[right], 14, frame.size) & ~truth
    clicks = Click(columns[left] + 1.5, rows[left] + 0.5), Click(columns[right] + 12, rows[right], positive=False)
    after = answer("auto", frame, Prompt(clicks=clicks, previous=Mask(truth | spill)))
    assert after[truth].mean() > 0.9 and after[spill].mean() < 0.3


def test_the_fusion_can_be_trained_again_and_stores_its_cues_by_name(table, frame, tmp_path):
    labelled = [LabelledFrame(frame, [table.owner == 0])]
    fusion_fit.fit(labelled, labelled, None, count=4, steps=4).save(tmp_path / "fusion")
    trained = FusionNetwork.load(tmp_path / "fusion")
    assert trained.cues == FusionNetwork.load().cues and trained.head[-1].weight.any()
