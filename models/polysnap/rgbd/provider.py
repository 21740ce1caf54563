"""The `fcm-eccl` provider."""

from dataclasses import replace

import cv2
import numpy as np

from polysnap.frame import Frame
from polysnap.geometry.borders import mask_beside, polygons_beside, true_neighbours
from polysnap.geometry.outlines import mask_to_polygons, polygon_to_mask
from polysnap.geometry.rings import is_simple
from polysnap.geometry.splicing import is_nudge
from polysnap.options import DEFAULTS, Options
from polysnap.prompts import Click, Drag, Prompt
from polysnap.rgbd.arrays import Flags
from polysnap.rgbd.eccl import Selection, apply_click, places_in_box, select_box
from polysnap.rgbd.patching import patch_mask
from polysnap.rgbd.plain import plain_eccl
from polysnap.rgbd.preparation import prepare
from polysnap.rgbd.repair import repaired
from polysnap.rgbd.similarity import Similarity
from polysnap.rgbd.smoothing import smooth_mask
from polysnap.rgbd.view import View
from polysnap.shapes import Mask, Points, Polygon


class FcmEcclProvider:
    def mask(self, frame: Frame, prompt: Prompt, options: Options = DEFAULTS) -> Mask | None:
        mask = self._segmented(frame, prompt, options)
        return mask_beside(mask, true_neighbours(prompt), frame.size) if mask else None

    @staticmethod
    def _segmented(frame: Frame, prompt: Prompt, options: Options) -> Mask | None:
        # A box with no clicks redraws the object, whatever was there.
        shape = None if prompt.box and not prompt.clicks else prompt.previous
        previous = polygon_to_mask(shape, frame.size) if isinstance(shape, Polygon) else shape
        similarity = prepare(frame, View.around(frame.size, _extent(prompt, previous)), options)
        scene, labels = similarity.scene, similarity.superpixels.labels
        start = _start(similarity, prompt, previous, options)
        if not options.plain:
            return _clicked(similarity, start, previous, prompt.clicks, options)
        cells = _plain_cells(similarity, prompt, start.chosen[labels], options)
        if previous:
            return patch_mask(scene, previous, start.chosen[labels], cells, prompt.clicks)
        return smooth_mask(scene, cells, prompt.clicks, start.score)

    def polygons(self, frame: Frame, prompt: Prompt, options: Options = DEFAULTS) -> list[Polygon]:
        mask = self.mask(frame, prompt, options)
        return polygons_beside(mask_to_polygons(mask, options.detail), true_neighbours(prompt)) if mask else []

    def repair(self, frame: Frame, drag: Drag, options: Options = DEFAULTS) -> Polygon:
        """The score stays, as only a stretch is judged. The paper has no drags, so with `plain` all stays."""
        if options.plain or (is_nudge(drag) and is_simple(drag.points)):
            return drag.unrepaired()
        similarity = prepare(frame, View.around(frame.size, np.vstack([drag.points, drag.origin])), options)
        return replace(drag.unrepaired(), points=repaired(similarity, drag, options.detail))


def _extent(prompt: Prompt, previous: Mask | None) -> Points | None:
    """Points that span the object, if anything tells its size."""
    clicks = [(click.x, click.y) for click in prompt.clicks]
    if previous and previous.pixels.any():
        x, y, width, height = cv2.boundingRect(previous.pixels.astype(np.uint8))
        return np.vstack([np.add([(x, y), (x + width, y + height)], (previous.left, previous.top)), *clicks])
    return np.vstack([prompt.box.corners, *clicks]) if prompt.box else None


def _start(similarity: Similarity, prompt: Prompt, previous: Mask | None, options: Options) -> Selection:
    superpixels = similarity.superpixels
    if previous:
        return Selection.of(superpixels.mean(similarity.scene.view.cells_of(previous)) > 0.5)
    if prompt.box and not options.plain:
        return select_box(similarity, prompt.box, options.similarity)
    return Selection.of(np.zeros(superpixels.count, np.bool_))


def _clicked(
    similarity: Similarity, selection: Selection, previous: Mask | None, clicks: tuple[Click, ...], options: Options
) -> Mask | None:
    """Each click patches the mask before it. Smoothing the whole again would move its edge everywhere."""
    scene, labels = similarity.scene, similarity.superpixels.labels
    mask = previous or smooth_mask(scene, selection.chosen[labels], (), selection.score)
    for click in clicks:
        before, selection = selection, apply_click(similarity, selection, click, options.similarity)
        if mask:
            mask = patch_mask(scene, mask, before.chosen[labels], selection.chosen[labels], [click])
        else:
            mask = smooth_mask(scene, selection.chosen[labels], [click], selection.score)
    return mask


def _plain_cells(similarity: Similarity, prompt: Prompt, start: Flags, options: Options) -> Flags:
    """The paper has no box. Here it stands for a click in its middle, cut off at its sides."""
    scene = similarity.scene
    if prompt.box and not start.any():
        inside = np.abs(places_in_box(scene, prompt.box)).max(axis=1) <= 1
        middle = Click(*prompt.box.corners.mean(axis=0))
        start = plain_eccl(scene, start, [middle], options.similarity) & inside[scene.superpixels.labels]
    return plain_eccl(scene, start, prompt.clicks, options.similarity)
