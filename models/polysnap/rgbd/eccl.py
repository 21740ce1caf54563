"""Extended Connected Component Labelling: from a click, take all that is connected to it and alike enough."""

from dataclasses import dataclass, replace

import numpy as np

from polysnap.prompts import Box, Click
from polysnap.rgbd.arrays import Flags, Floats, distance_inside, length
from polysnap.rgbd.scene import Scene
from polysnap.rgbd.similarity import Cues, Similarity
from polysnap.shapes import Points


@dataclass(frozen=True, eq=False)
class Selection:
    """Flags over the superpixels: those in the object, and those clicked in and clicked out so far."""

    chosen: Flags
    kept: Flags
    dropped: Flags
    score: float = 1.0

    @classmethod
    def of(cls, chosen: Flags, score: float = 1.0) -> "Selection":
        return cls(chosen, np.zeros_like(chosen), np.zeros_like(chosen), score)


def select_box(similarity: Similarity, box: Box, threshold: float) -> Selection:
    alike = similarity.of_box(places_in_box(similarity.scene, box))
    # A box says that something is there, so its likeliest part is taken however faint.
    chosen = (alike > 0) & (alike >= min(threshold, 0.8 * alike.max()))
    return Selection.of(chosen, _expected_iou(alike, chosen))


def apply_click(similarity: Similarity, selection: Selection, click: Click, threshold: float) -> Selection:
    return grow(similarity, selection, superpixel_at(similarity.scene, click), click.positive, threshold)


def grow(similarity: Similarity, selection: Selection, seed: int, positive: bool, threshold: float) -> Selection:
    """Clicks are cumulative: each turns over one connected stretch, but nothing that an earlier click fell on."""
    is_seed = np.arange(len(selection.chosen)) == seed
    kept, dropped = np.where(is_seed, positive, selection.kept), np.where(is_seed, not positive, selection.dropped)
    if selection.chosen[seed] == positive:
        return replace(selection, kept=kept, dropped=dropped)
    is_first = not selection.chosen.any()
    alike = similarity.of_first_click(seed) if is_first else similarity.judge(click_cues(similarity, selection, seed))
    open_to_change = (selection.chosen != positive) & ~(dropped if positive else kept)
    components = similarity.superpixels.components(is_seed | (open_to_change & (alike >= threshold)))
    chosen = selection.chosen ^ (components == components[seed])
    return Selection(chosen, kept, dropped, _expected_iou(alike, chosen) if is_first else selection.score)


def click_cues(similarity: Similarity, selection: Selection, seed: int) -> Cues:
    if not selection.chosen.any():
        return similarity.first_click(seed)
    kept, dropped = selection.kept.copy(), selection.dropped.copy()
    kept[seed] = dropped[seed] = False  # A click replaces an earlier one on the same spot.
    if not kept.any():
        kept[_anchor(similarity, selection.chosen, seed)] = True
    sides = (dropped, kept) if selection.chosen[seed] else (kept, dropped)
    return similarity.correction(seed, selection.chosen, *sides)


def _anchor(similarity: Similarity, chosen: Flags, seed: int) -> int:
    """Stands in for the first click of a shape that was boxed or painted: well inside it, and away from `seed`."""
    superpixels = similarity.superpixels
    room = superpixels.mean(distance_inside(chosen[superpixels.labels]).clip(0, 100))
    return int((room * length(superpixels.centres - superpixels.centres[seed])).argmax())


def superpixel_at(scene: Scene, click: Click) -> int:
    return int(scene.superpixels.labels[scene.view.cell(click.x, click.y)])


def places_in_box(scene: Scene, box: Box) -> Points:
    """The superpixels' centres along the box's own axes, which run from -1 to 1 inside it."""
    corners = scene.view.to_grid(replace(box, width=max(box.width, 1), height=max(box.height, 1)).corners)
    return np.asarray(2 * (scene.superpixels.centres - corners[0]) @ np.linalg.inv(corners[[1, 3]] - corners[0]) - 1)


def _expected_iou(alike: Floats, chosen: Flags) -> float:
    return float(alike[chosen].sum() / max(1, chosen.sum() + alike[~chosen].sum()))
