import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from polysnap import Frame, Mask
from polysnap.rgbd.logistic import (
    Logistic,
    fit_logistic,
    read_coefficients,
    shipped_coefficients,
    stack_cues,
    write_coefficients,
)
from polysnap.rgbd.merge_tree import MergeTree
from polysnap.rgbd.superpixels import Superpixels
from polysnap.rgbd.view import View
from polysnap.training.rgbd import similarity_fit
from polysnap.training.rgbd.frames import LabelledFrame

quick = settings(max_examples=40, derandomize=True, deadline=None)


def test_borders_and_their_lengths():
    superpixels = Superpixels(np.array([[0, 0, 1], [0, 0, 1], [2, 2, 2]]))
    borders = np.column_stack([superpixels.first, superpixels.second, superpixels.lengths])
    assert borders.tolist() == [[0, 1, 2], [0, 2, 2], [1, 2, 1]]
    assert superpixels.centres.tolist() == [[1, 1], [2.5, 1], [1.5, 2.5]]


def test_one_gap_in_an_outline_does_not_join_its_sides():
    superpixels = Superpixels(np.array([[0, 1], [2, 3]]))
    top, left, right, bottom = 0.2, 0.1, 0.1, 1.0
    tree = MergeTree(superpixels, np.array([top, left, right, bottom]), np.zeros((4, 3)))
    np.testing.assert_allclose(tree.meeting(0)[0], [0, 0.6, 0.1, 0.6])


@quick
@given(seed=st.integers(0, 10**6))
def test_the_level_to_a_group_is_the_lowest_to_any_member(seed):
    random, superpixels = np.random.default_rng(seed), Superpixels(np.arange(30).reshape(5, 6))
    tree = MergeTree(superpixels, random.random(len(superpixels.first)), random.random((30, 3)))
    levels, group = np.array([tree.meeting(leaf)[0] for leaf in range(30)]), random.random(30) < 0.15
    np.testing.assert_array_equal(levels, levels.T)
    np.testing.assert_allclose(tree.level_to(group), levels[group].min(axis=0, initial=1), atol=1e-6)


@quick
@given(size=st.tuples(st.integers(1, 9000), st.integers(1, 9000)), spans=st.lists(st.floats(0, 1), min_size=4))
def test_a_view_holds_the_object_and_stays_in_the_frame(size, spans):
    points = np.multiply(spans[:2], size) + np.array([[0, 0], np.multiply(spans[2:4], 200)])
    points = points.clip(0, size)
    view = View.around(size, points)
    assert 0 <= view.left <= size[0] - view.width and 0 <= view.top <= size[1] - view.height
    assert (view.to_grid(points) >= 0).all() and (view.to_grid(points) <= np.add(view.grid, 1e-6)).all()
    assert view.cells_of(Mask(np.ones((view.height, view.width), bool), view.left, view.top)).all()


def test_logistic_regression_learns_a_product_of_cues_and_finds_them_by_name(tmp_path):
    x, y = np.random.default_rng(0).uniform(0, 1, (2, 2000))
    truth, names = (x > 0.3) == (y > 0.5), ("x", "y")
    matrix = fit_logistic(stack_cues({"x": x, "y": y}, names), truth.astype(float), np.ones(2000), ridge=1e-6)
    write_coefficients({"both": Logistic(names, matrix)}, tmp_path / "fitted")
    stored = read_coefficients(tmp_path / "fitted")["both"]
    assert ((stored.probability({"unused": 1 - x, "y": y, "x": x}) > 0.5) == truth).mean() > 0.97


def test_the_coefficients_can_be_fitted_again(table, frame):
    masks = [table.owner == index for index in range(4)]
    fitted = similarity_fit.fit([LabelledFrame(frame, masks)], [LabelledFrame(Frame(frame.rgb), masks)], scenes=2)
    assert {"depth.border", "depth.first", "colour.box"} <= fitted.keys()
    assert all(each.names == shipped_coefficients()[name].names for name, each in fitted.items())
