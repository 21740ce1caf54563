"""The finished regions near a prompt, with which its outline should share a border."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from pydantic import ValidationError

from ls_backend import limits
from ls_backend.protocol.config import KIND_OF_TYPE, RINGS, Kind
from ls_backend.protocol.regions import Place, Region, Size, regions_in
from ls_backend.protocol.wire import Context, Result, Task
from polysnap import Mask, PolysnapError, Prompt
from polysnap.frame import MAX_PIXELS
from polysnap.shapes import Points, Shape

REACH = 0.25
"""How far from a box, as a share of its diagonal, a region is still near it."""
SAME_OBJECT = 0.7
"""The IoU with a region's bounds above which a box is taken to be about that very object."""
DRAFT_POLYGONS = 1000


@dataclass(frozen=True, eq=False)
class _Candidate:
    shape: Shape
    bounds: Points
    """The low corner and the high one."""

    @classmethod
    def of(cls, shape: Shape) -> "_Candidate":
        if isinstance(shape, Mask):
            low = np.array([shape.left, shape.top], np.float64)
            return cls(shape, np.array([low, low + shape.pixels.shape[::-1]]))
        return cls(shape, _bounds(shape.points))


class Neighbours:
    """For one request: the regions that it sends, or else its draft's polygons, and the objects outlined so far."""

    def __init__(self, context: Context, task: Task) -> None:
        refined = context.refine.region_id if context.refine else None
        sent = [each for each in regions_in(context.neighbours or []) if each.is_outline]
        if len(sent) > limits.NEIGHBOURS:
            raise PolysnapError(f"There are over {limits.NEIGHBOURS} neighbours. Send the nearest.")
        drafted = _draft_polygons(task) if context.neighbours is None and not context.complete else []
        self._sent, self._drafted = ([each for each in found if each.id != refined] for found in (sent, drafted))
        self._pictures: dict[Place, tuple[list[Shape], list[_Candidate]]] = {}

    def around(self, prompt: Prompt, place: Place, size: Size) -> tuple[Shape, ...]:
        sent, candidates = self._on(place, size)
        return (*sent, *_nearest(candidates, prompt))[: limits.NEIGHBOURS]

    def add(self, shape: Shape, place: Place, size: Size) -> None:
        candidates = self._on(place, size)[1]
        candidates.append(_Candidate.of(shape))
        while sum(_pixels(each.shape) for each in candidates) > MAX_PIXELS:
            del candidates[0]

    def _on(self, place: Place, size: Size) -> tuple[list[Shape], list[_Candidate]]:
        if place not in self._pictures:
            drafted = []
            for region in self._drafted:
                with suppress(PolysnapError):  # A fault in another region is no reason to refuse this prompt.
                    if region.place == place and (shape := region.shape(size)):
                        drafted.append(_Candidate.of(shape))
            self._pictures[place] = _decoded([each for each in self._sent if each.place == place], size), drafted
        return self._pictures[place]


def _draft_polygons(task: Task) -> list[Region]:
    """Not its masks, which have to be decoded to be found. Not the annotations, which may be other people's."""
    results = [each for each in task.draft() if KIND_OF_TYPE.get(str(each.get("type"))) in RINGS]
    valid = []
    for result in results[-DRAFT_POLYGONS:]:
        with suppress(ValidationError):
            valid.append(Result.model_validate(result))
    return [region for region in regions_in(valid) if region.is_outline]


def _decoded(regions: list[Region], size: Size) -> list[Shape]:
    """In the order sent, until the masks have cost what the largest single mask may."""
    shapes: list[Shape] = []
    encoded_bytes = pixels = 0
    for region in regions:
        if encoded_bytes > limits.RLE_BYTES or pixels > MAX_PIXELS:
            break
        if shape := region.shape(size):
            shapes.append(shape)
        encoded_bytes += region.mask_bytes
        pixels += size[0] * size[1] if region.kind is Kind.BITMASK else _pixels(shape)  # That is decoded whole.
    return shapes


def _nearest(candidates: list[_Candidate], prompt: Prompt) -> list[Shape]:
    """Without any that may be the prompt's own object: a draft still holds a region that was just deleted."""
    clicks = np.reshape([(click.x, click.y) for click in prompt.clicks if click.positive], (-1, 2))
    spanned = prompt.box.corners if prompt.box else _Candidate.of(prompt.previous).bounds if prompt.previous else clicks
    if not (candidates and len(spanned)):
        return []
    low, high = _bounds(spanned)
    lows, highs = np.array([each.bounds for each in candidates]).transpose(1, 0, 2)
    overlaps = np.minimum(high, highs) - np.maximum(low, lows)
    distances = np.hypot(*overlaps.clip(max=0).T)
    if prompt.box or prompt.previous:
        shared = overlaps.clip(min=0).prod(1)
        is_other = shared <= SAME_OBJECT * ((high - low).prod() + (highs - lows).prod(1) - shared)
        is_wanted = is_other & (distances <= REACH * np.hypot(*(high - low)))
    else:  # Clicks do not tell how large their object is.
        is_wanted = ~((lows <= clicks[0]) & (clicks[0] <= highs)).all(1)
    return [candidates[index].shape for index in distances.argsort(kind="stable") if is_wanted[index]]


def _bounds(points: Points) -> Points:
    return np.array([points.min(0), points.max(0)])


def _pixels(shape: Shape | None) -> int:
    return shape.pixels.size if isinstance(shape, Mask) else 0
