"""The object nearest to the camera, with no click."""

import numpy as np

from polysnap.frame import Frame
from polysnap.options import DEFAULTS, Options
from polysnap.rgbd.arrays import Flags, distance_inside
from polysnap.rgbd.eccl import Selection, grow
from polysnap.rgbd.preparation import prepare
from polysnap.rgbd.similarity import Similarity
from polysnap.rgbd.smoothing import smooth_mask
from polysnap.rgbd.view import View
from polysnap.shapes import Mask

MIN_SHARE = 0.001
"""Of the picture. Anything smaller is taken for noise in the depth."""
MAX_SHARE_AT_RIM = 0.25
"""Of a thing's outline. With more of it on the picture's rim, it is part of the room, such as a table's edge."""
MAX_TRIALS = 80


def nearest_object(frame: Frame, options: Options = DEFAULTS) -> Mask | None:
    """None if the frame has no depth, or shows nothing but floors, tables and walls."""
    if frame.depth is None:
        return None
    similarity = prepare(frame, View.around(frame.size), options)
    if similarity.scene.surface is None:
        return None
    appearance, labels = similarity.appearance, similarity.superpixels.labels
    standing = (appearance.support < 0.1) & (appearance.hole < 0.5)
    islands = similarity.superpixels.components(standing)
    untried = standing & (np.bincount(islands, similarity.superpixels.areas)[islands] >= MIN_SHARE * labels.size)
    nothing = Selection.of(np.zeros_like(standing))
    for _ in range(MAX_TRIALS):
        if not untried.any():
            break
        tip = int(np.where(untried, appearance.points[:, 2], np.inf).argmin())
        part = grow(similarity, nothing, tip, True, options.similarity).chosen
        # The nearest point lies on an object's rim, and a click in the middle sees the object better.
        middle = labels.flat[distance_inside(np.pad((part & standing)[labels], 1))[1:-1, 1:-1].argmax()]
        whole = grow(similarity, nothing, int(middle), True, options.similarity)
        if _is_object(similarity, whole.chosen, standing):
            return smooth_mask(similarity.scene, whole.chosen[labels], score=whole.score)
        untried &= ~part & ~whole.chosen
    return None


def _is_object(similarity: Similarity, chosen: Flags, standing: Flags) -> bool:
    superpixels = similarity.superpixels
    cells, solid = chosen[superpixels.labels], superpixels.areas[chosen & standing].sum()
    crossing = chosen[superpixels.first] != chosen[superpixels.second]
    at_rim = cells[[0, -1]].sum() + cells[:, [0, -1]].sum()
    return bool(
        solid >= max(MIN_SHARE * cells.size, cells.sum() / 2)
        and at_rim <= MAX_SHARE_AT_RIM * (at_rim + superpixels.lengths[crossing].sum())
        and np.average(similarity.borders[crossing], weights=superpixels.lengths[crossing]) > 0.5
    )
