"""What tells, after a drag, whether each cell near the polygon belongs to the object."""

from typing import NamedTuple

import cv2
import numpy as np

from polysnap.geometry.outlines import rasterise
from polysnap.geometry.rings import signed_area
from polysnap.geometry.splicing import undragged
from polysnap.prompts import Drag
from polysnap.rgbd.arrays import Flags, Floats, blur, distance_inside, length, squash, unit
from polysnap.rgbd.logistic import NamedCues
from polysnap.rgbd.regions import colour_share
from polysnap.rgbd.similarity import Cues, Similarity
from polysnap.shapes import Points

OVERSAMPLING = 3
STEP = 2.5
"""In cells, before and beyond the dropped vertex: far enough to be on either side of the edge that it lies on."""


class Surroundings(NamedTuple):
    """`cues` are the flattened cells of `window`. `inside` is their signed distance to the dragged ring, in cells."""

    window: tuple[slice, slice]
    cues: Cues
    inside: Floats
    adds: bool


def surroundings(similarity: Similarity, drag: Drag) -> Surroundings:
    scene, superpixels = similarity.scene, similarity.superpixels
    new, old = (scene.view.to_grid(ring).clip(0, scene.view.grid) for ring in (drag.points, undragged(drag)))
    pin, move = new[drag.index], new[drag.index] - old[drag.index]
    reach, size = float(np.hypot(*move)) + 0.5, float(np.sqrt(abs(signed_area(new)))) + 2
    adds = (signed_area(new) - signed_area(old)) * signed_area(old) > 0
    margin = 6 + 0.3 * size + reach
    low = np.floor(np.vstack([new, old]).min(0) - margin).clip(0).astype(int)
    high = np.minimum(np.ceil(np.vstack([new, old]).max(0) + margin), scene.view.grid).astype(int)
    window = np.s_[low[1] : high[1], low[0] : high[0]]
    inside, was_inside = (_signed_distance(ring - low, *(high - low).tolist()) for ring in (new, old))
    offsets = np.indices(inside.shape)[::-1].transpose(1, 2, 0) + 0.5 + low - pin
    to_pin = length(offsets)

    covered = np.zeros(superpixels.labels.shape, np.float32)
    covered[window] = (inside + 0.5).clip(0, 1)
    step = STEP * unit(move)
    places = ((pin + side * step).clip(0, np.subtract(scene.view.grid, 1)) for side in (-1, 1))
    near, beyond = (int(superpixels.labels[int(y), int(x)]) for x, y in places)
    regional = _superpixel_cues(similarity, superpixels.mean(covered), near, beyond, adds, new)
    cues = {
        "side": squash(inside, 1.5),
        "side_by_drag": squash(inside / reach, 0.7),
        "side_by_size": squash(inside / size, 0.15),
        "old_side_by_drag": squash(was_inside / reach, 0.7),
        "distance_by_drag": squash(to_pin / reach, 3),
        "distance_by_size": squash(to_pin / size, 0.5),
        "ahead": squash(offsets @ move / reach**2, 1),
        "drag": squash(np.full_like(inside, reach), 6),
        **{name: blur(values[superpixels.labels[window]], 1) for name, values in regional.items()},
        **_pixel_cues(similarity, window, inside, reach),
    }
    # A vertex that is dropped beside the edge which a cue sees says that the cue is not to be trusted here.
    at_vertex = np.exp(-((to_pin / STEP) ** 2) / 2)
    for name in sorted(cues.keys() & {"covered", "colour", "depth"}):
        across = (2 * cues[name] - 1 if name == "covered" else cues[name]) * at_vertex
        sides = [across[side].sum() / (at_vertex[side].sum() + 1e-3) for side in (inside > 0, inside < 0)]
        cues[f"{name}_inside_vertex"], cues[f"{name}_outside_vertex"] = (np.full_like(inside, x) for x in sides)
    judgement = f"{scene.senses}.drag_{'out' if adds else 'in'}"
    return Surroundings(window, Cues(judgement, {name: each.ravel() for name, each in cues.items()}), inside, adds)


def _signed_distance(ring: Points, columns: int, rows: int) -> Floats:
    fine = rasterise(ring * OVERSAMPLING, columns * OVERSAMPLING, rows * OVERSAMPLING)
    distance = (distance_inside(fine) - distance_inside(~fine)).clip(-1e4, 1e4) / OVERSAMPLING
    return np.asarray(cv2.resize(distance, (columns, rows), interpolation=cv2.INTER_AREA), np.float32)


def _superpixel_cues(
    similarity: Similarity, share: Floats, near: int, beyond: int, adds: bool, ring: Points
) -> NamedCues:
    """`share` is how much of each the ring covers. The drag counts as a click on `near`, and its opposite `beyond`."""
    superpixels = similarity.superpixels
    is_near, is_beyond = (np.arange(superpixels.count) == each for each in (near, beyond))
    is_beyond &= ~is_near
    selected = np.where(is_near, not adds, share > 0.5)
    clicked = similarity.judge(similarity.correction(near, selected, np.zeros_like(selected), is_beyond))
    low, high = ring.min(0), ring.max(0) + 1e-3
    places = (2 * superpixels.centres - low - high) / (high - low)
    around = superpixels.areas * (np.abs(places).max(axis=1) < 2) + 1e-3

    def nearer(ours: Flags, theirs: Flags) -> Floats:
        return squash(similarity.path_cost(theirs) - similarity.path_cost(ours), 0.4)

    return {
        "covered": share,
        "covered_around": similarity.spread(share),
        "click": clicked,
        "box": similarity.of_box(places),
        "colour_share": colour_share(similarity.appearance.lab, share, around),
        "cost_to_sides": nearer(share >= min(0.95, share.max()), share <= max(0.02, share.min())),
        "cost_to_vertex": nearer(is_near, is_beyond if is_beyond.any() else is_near),
    }


def _pixel_cues(similarity: Similarity, window: tuple[slice, slice], inside: Floats, reach: float) -> NamedCues:
    """Whether each cell is more like what lies well inside the ring nearby, or like what lies well outside it."""
    scene, sigma = similarity.scene, min(3 + reach / 2, 12)
    sides = [(inside * sign / min(reach, 6)).clip(0, 1)[..., None] ** 2 + np.float32(1e-5) for sign in (1, -1)]

    def leaning(values: Floats, noise: float) -> Floats:
        sums = (blur(np.dstack([values * side, side]), sigma) for side in sides)
        to_inner, to_outer = (length(values - each[..., :-1] / each[..., -1:]) for each in sums)
        return blur((to_outer - to_inner) / (to_outer + to_inner + noise), 0.7)

    cues = {"colour": leaning(scene.lab[window], 4)}
    if surface := scene.surface:
        cues["depth"] = leaning(surface.log_depth[window][..., None], 0.004)
        cues["support"] = blur(scene.support[window], 0.7)
        cues["unread"] = blur(~surface.known[window], 0.7)
    return cues
