"""From a few outlined objects to the others of their kind in the same picture."""

from collections.abc import Iterable, Mapping, Sequence

import shapely

from polysnap.errors import PolysnapError
from polysnap.frame import Frame
from polysnap.options import DEFAULTS, Options
from polysnap.shapes import Polygon, Shape
from polysnap.similar.candidates import detected
from polysnap.similar.detector import shipped_detector
from polysnap.similar.features import Features, Tiling, features_of
from polysnap.similar.grid import Area, area_of, typical_side
from polysnap.similar.kind import Kind, Patches, relative_sides
from polysnap.similar.outlines import OutlinesBoxes
from polysnap.similar.suggestions import THRESHOLD, Suggestion, check_threshold, suggested

HELD_SHARE = 0.9
"""A region that has this much of an example holds it, as a leaf holds a lesion."""


def find_similar(
    frame: Frame,
    examples: Iterable[Shape],
    provider: OutlinesBoxes,
    *,
    finished: Iterable[Shape] = (),
    counter_examples: Iterable[Shape] = (),
    threshold: float = THRESHOLD,
    options: Options = DEFAULTS,
) -> list[Polygon]:
    """The other objects of the examples' kind, the likeliest first. A score is the chance of being right.

    They overlap neither each other, the examples, nor the `finished` regions.
    """
    found = find_kinds(frame, {"example": examples}, provider, finished, counter_examples, threshold, options)
    return [each.polygon for each in found]


def find_kinds(
    frame: Frame,
    examples: Mapping[str, Iterable[Shape]],
    provider: OutlinesBoxes,
    finished: Iterable[Shape] = (),
    counter_examples: Iterable[Shape] = (),
    threshold: float = THRESHOLD,
    options: Options = DEFAULTS,
) -> list[Suggestion]:
    """`find_similar` for several labels at once. Each one's examples count against the others."""
    check_threshold(threshold)
    kinds = {label: _areas(shapes, frame, "examples") for label, shapes in examples.items()}
    if not kinds or not all(kinds.values()):
        raise PolysnapError("Give at least one example that covers some of the picture.")
    shown = [area for areas in kinds.values() for area in areas]
    refused, done = _areas(counter_examples, frame, "counter_examples"), _areas(finished, frame, "finished")
    features = features_of(frame, Tiling.for_objects(frame.size, min(map(typical_side, kinds.values()))))
    candidates = []
    for label, areas in kinds.items():
        others = [area for name in kinds.keys() - {label} for area in kinds[name]]
        kind, coverage = kind_of(areas, features, refused + others), features.grid.layout(areas).coverage
        candidates += detected(shipped_detector(), label, kind, features, coverage)
    taken = shown + _without_holders(done, shown)
    return suggested(frame, candidates, provider, options, threshold, taken, refused).found


def kind_of(examples: list[Area], features: Features, others: Sequence[Area] = ()) -> Kind:
    return Kind.of(Patches.of(features, examples, others), relative_sides(examples, features.grid.frame_size))


def _areas(shapes: Iterable[Shape], frame: Frame, name: str) -> list[Area]:
    given = list(shapes) if isinstance(shapes, Iterable) else None
    if given is None or not all(isinstance(each, Shape) for each in given):
        raise PolysnapError(f"{name} must be a sequence of Polygon or Mask.")
    return [area for each in given if not (area := area_of(each, frame.size)).is_empty]


def _without_holders(finished: list[Area], examples: list[Area]) -> list[Area]:
    """Where the examples are parts of a larger region, their like are sought inside all regions of about its size."""
    sizes = shapely.area(examples)
    holders = [
        region.area
        for region in finished
        if (
            (shapely.area(shapely.intersection(region, examples)) > HELD_SHARE * sizes) & (region.area > 4 * sizes)
        ).any()
    ]
    return [each for each in finished if not holders or each.area < max(min(holders) / 4, 4 * sizes.min())]
