"""Precision and recall by cross-validation: examples are predicted from the other examples alone."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import shapely

from ls_backend.prelabel.examples import proposed_labels
from ls_backend.prelabel.running import Item, Runner
from ls_backend.prelabel.work import Ask, Example, Found, Outline
from polysnap.geometry.bridges import area_of

FOLDS, MOST_HELD_OUT = 3, 12
LEAST_IOU = 0.5


@dataclass
class Tally:
    """Objects by label."""

    pictures: int = 0
    wanted: Counter[str] = field(default_factory=Counter)
    proposed: Counter[str] = field(default_factory=Counter)
    right: Counter[str] = field(default_factory=Counter)

    def add(self, wanted: Sequence[Outline], proposed: Sequence[Outline]) -> None:
        """The likeliest proposal chooses first, and each object counts once, as in COCO's evaluation."""
        self.pictures += 1
        self.wanted.update(each.label for each in wanted)
        self.proposed.update(each.label for each in proposed)
        areas = np.array([_area(each) for each in wanted], object)
        labels, is_free = np.array([each.label for each in wanted], object), np.ones(len(wanted), bool)
        for outline in sorted(proposed, key=lambda each: -each.score):
            area, rivals = _area(outline), np.flatnonzero(is_free & (labels == outline.label))
            shared = shapely.area(shapely.intersection(areas[rivals], area))
            ious = shared / (shapely.area(areas[rivals]) + area.area - shared + 1e-12)
            if ious.max(initial=0) >= LEAST_IOU:
                is_free[rivals[ious.argmax()]] = False
                self.right[outline.label] += 1

    @property
    def f1(self) -> float:
        return 2 * self.right.total() / max(1, self.wanted.total() + self.proposed.total())

    def lines(self) -> list[str]:
        labels = sorted(self.wanted | self.proposed)
        whole = _rates(self.right.total(), self.proposed.total(), self.wanted.total())
        each = [f"  {x[:60]!r}: {_rates(self.right[x], self.proposed[x], self.wanted[x])}" for x in labels]
        return [f"On {self.pictures} held-out pictures, at an IoU of {LEAST_IOU}: {whole}", *each * (len(labels) > 1)]


def check(examples: tuple[Example, ...], ask_for: Callable[[Example], Ask], runner: Runner) -> str:
    """The outcome in words. `ask_for` says how an example's picture would be asked about, were it not labelled."""
    tally, items = Tally(), []

    def count(example: Example, found: list[Found], _: bool) -> None:
        tally.add(example.outlines, found[0].outlines)

    for fold in range(FOLDS):
        held_out = examples[:MOST_HELD_OUT][fold::FOLDS]  # They are in the order of a hash.
        rest = tuple(each for each in examples if each not in held_out)
        if proposed_labels(rest):
            items += [Item(x.name, [replace(ask_for(x), examples=rest)], partial(count, x)) for x in held_out]
    if items:
        own = runner.report.another()
        with own.showing(len(items), "held-out pictures", "Checking on"):
            replace(runner, report=own).run(items)
    if not tally.pictures:
        return "No picture can be held out, so precision and recall are not known. Label a few more."
    return "\n".join(tally.lines())


def _area(outline: Outline) -> shapely.Geometry:
    return area_of([np.array(outline.points)])  # Stretching changes no IoU, so percentages will do.


def _rates(right: int, proposed: int, wanted: int) -> str:
    precision = f"precision {right / proposed:.2f} ({right} of {proposed} proposals)" if proposed else "no proposals"
    return f"{precision}, " + (
        f"recall {right / wanted:.2f} ({right} of {wanted} objects)." if wanted else "no objects."
    )
