"""Which labelled pictures are learnt from, and whether they are enough."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ls_backend import limits
from ls_backend.bulk.report import Report
from ls_backend.prelabel.work import Example, Outline
from ls_backend.protocol.regions import Size
from polysnap import Mask, Polygon, PolysnapError
from polysnap.geometry.bridges import joined
from polysnap.geometry.outlines import drawn_parts
from polysnap.shapes import Points

PICTURES_A_LABEL, EMPTY_PICTURES = 40, 10
"""A picture is passed over if each of its labels has this many already, so that rare labels find room."""


class Labelled(NamedTuple):
    """A picture that may become an example. Reading its outlines can be slow, so that is left until it does."""

    labels: set[str]
    read: Callable[[], Example]


def outline_of(label: str, rings: Sequence[Points], mask: Mask | None, size: Size) -> Outline:
    rings = [part.points for part in drawn_parts(mask, detail=2)] if mask else rings
    if not rings:
        raise PolysnapError("One of its masks is too thin to have an outline.")
    return Outline.of(label, Polygon(joined(rings)), size)


def chosen(pictures: Iterable[Labelled], report: Report) -> tuple[Example, ...]:
    """The first pictures count most. Raises if no label has enough objects, and says how many more it takes."""
    examples, seen, vertices = [], Counter[str | None](), 0
    for labels, read in pictures:
        if all(seen[label] >= PICTURES_A_LABEL for label in labels) if labels else seen[None] >= EMPTY_PICTURES:
            continue
        if len((seen.keys() | labels) - {None}) > limits.EXAMPLE_LABELS:
            report.say(f"Left out an example: the examples may have {limits.EXAMPLE_LABELS} labels in all.")
            continue
        try:
            example = read()
        except PolysnapError as error:
            report.say(f"Left out an example: {error}")
            continue
        if vertices + example.vertices > limits.EXAMPLE_VERTICES:
            report.say(f"Left out {example.name}: the examples may have {limits.EXAMPLE_VERTICES} vertices in all.")
            continue
        vertices += example.vertices
        seen.update(labels or [None])
        examples.append(example)
        if len(examples) == limits.EXAMPLES:
            break
    _say_what_is_learnt(examples, report)
    return tuple(sorted(examples, key=lambda each: each.digest))  # Saving a task again, unchanged, changes nothing.


def counts_in(examples: Iterable[Example]) -> Counter[str]:
    return Counter(outline.label for example in examples for outline in example.outlines)


def proposed_labels(examples: Iterable[Example]) -> list[str]:
    return sorted(label for label, count in counts_in(examples).items() if count >= _fewest())


def _say_what_is_learnt(examples: list[Example], report: Report) -> None:
    counts, labels = counts_in(examples), proposed_labels(examples)
    short = [f"{label[:60]!r} needs {_fewest() - count} more" for label, count in counts.items() if label not in labels]
    needs = f"A label needs {_fewest()} outlined objects" + (f": {', '.join(short[:20])}." if short else ".")
    if not labels:
        advice = "" if short else " None has a polygon or a mask yet. For boxes, see `polysnap convert`."
        raise PolysnapError(f"There are too few examples. {needs}{advice}")
    learnt = ", ".join(f"{counts[label]} {label[:60]!r}" for label in labels)
    report.say(f"Learning from {len(examples)} pictures: {learnt}.")
    if short:
        report.say(f"Some labels are not proposed yet. {needs}")


def _fewest() -> int:
    from polysnap.similar import FEWEST_EXAMPLES  # It imports torch, which a backend with only `fcm-eccl` does without.

    return FEWEST_EXAMPLES
