"""Hands an item's boxes to the workers a few at a time, each once its neighbours are outlined."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice

from ls_backend.bulk import runner
from ls_backend.bulk.journal import Journal
from ls_backend.bulk.report import Report
from ls_backend.convert.item import Item, Step
from ls_backend.convert.work import Answer, Ask, Batch, Outline, Workers

BOXES_A_BATCH = 8
"""Few, so that the workers share a crowded picture, and little is lost when a run is killed."""


@dataclass(frozen=True)
class Runner:
    workers: Workers
    report: Report
    journal: Journal | None = None

    def run(self, items: Iterable[Item]) -> None:
        """Items are finished in their order."""
        runner.run(self.workers, (_Running(item, self.report, self.journal) for item in items))


class _Running:
    def __init__(self, item: Item, report: Report, journal: Journal | None) -> None:
        self._item, self._report, self._journal = item, report, journal
        self._keys = item.keys(journal) if journal else []
        self._outlines: list[Outline | None] = (
            [Outline.restored(journal.get(key)) for key in self._keys] if journal else [None] * len(item.targets)
        )
        steps = [step for step in item.steps if not self._outlines[step.index]]
        report.resumed += len(item.targets) - len(steps)
        self._unanswered, self._problems = {step.index for step in steps}, Counter[str]()
        self._unsent: list[list[Step]] = []
        for _, group in groupby(
            steps, lambda step: (item.targets[step.index].picture, item.targets[step.index].method)
        ):
            while batch := list(islice(group, BOXES_A_BATCH)):
                self._unsent.append(batch)

    @property
    def is_answered(self) -> bool:
        return not self._unanswered

    def requests(self) -> Iterator[tuple[Batch, Callable[[Answer], None]]]:
        for steps in filter(self._is_ready, self._unsent):
            self._unsent = [other for other in self._unsent if other is not steps]
            yield self._batch(steps), partial(self._take, steps)

    def finish(self) -> None:
        for problem, objects in self._problems.items():
            self._report.skip(self._item.name, problem, objects)
        self._item.finish(self._outlines, not self._problems)
        self._report.advance()

    def _is_ready(self, steps: list[Step]) -> bool:
        needed = {index for step in steps for index in step.earlier} - {step.index for step in steps}
        return not needed & self._unanswered

    def _batch(self, steps: list[Step]) -> Batch:
        places, asks = {step.index: place for place, step in enumerate(steps)}, []
        for step in steps:
            earlier = (places.get(index, self._outlines[index]) for index in step.earlier)
            neighbours = (*step.finished, *(each for each in earlier if each is not None))
            asks.append(Ask(self._item.targets[step.index].box, neighbours))
        first = self._item.targets[steps[0].index]
        return Batch(first.picture, first.method, asks)

    def _take(self, steps: list[Step], answer: Answer) -> None:
        indices = [step.index for step in steps]
        self._unanswered -= set(indices)
        if isinstance(answer, str):
            # Other batches might still succeed, and would be stored as if they had respected these boxes.
            indices += [step.index for batch in self._unsent for step in batch]
            self._unanswered -= set(indices)
            self._unsent = []
            self._problems[answer] += len(indices)
            return
        for index, outline in zip(indices, answer, strict=True):
            self._outlines[index] = outline
            if outline:
                self._report.outlined += 1
            else:
                self._report.skip(self._item.targets[index].name, "Its box is empty, or lies outside the image.")
        if self._journal:
            self._journal.keep({self._keys[i]: each.stored for i, each in zip(indices, answer, strict=True) if each})
        self._report.advance(0)
