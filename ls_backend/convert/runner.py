"""Keeps the workers fed, with only a few items' boxes in hand at any time."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, field
from itertools import groupby, islice

from ls_backend.convert.item import Item, Step
from ls_backend.convert.journal import Journal
from ls_backend.convert.report import Report
from ls_backend.convert.work import Answer, Ask, Batch, Outline, Workers
from polysnap import PolysnapError

BOXES_A_BATCH = 8
"""Few, so that the workers share a crowded picture, and little is lost when a run is killed."""
ITEMS_AHEAD, BATCHES_AHEAD = 8, 2
"""For each worker."""


@dataclass(eq=False)
class _Started:
    item: Item
    keys: list[bytes]
    outlines: list[Outline | None]
    waiting: list[list[Step]] = field(default_factory=list)
    """The batches that have not been sent."""
    unanswered: set[int] = field(default_factory=set)
    problems: Counter[str] = field(default_factory=Counter)

    def is_ready(self, steps: list[Step]) -> bool:
        needed = {index for step in steps for index in step.earlier} - {step.index for step in steps}
        return not needed & self.unanswered

    def batch(self, steps: list[Step]) -> Batch:
        places, asks = {step.index: place for place, step in enumerate(steps)}, []
        for step in steps:
            earlier = (places.get(index, self.outlines[index]) for index in step.earlier)
            neighbours = (*step.finished, *(each for each in earlier if each is not None))
            asks.append(Ask(self.item.targets[step.index].box, neighbours))
        first = self.item.targets[steps[0].index]
        return Batch(first.picture, first.method, asks)


@dataclass(frozen=True)
class Runner:
    workers: Workers
    report: Report
    journal: Journal | None = None

    def run(self, items: Iterable[Item]) -> None:
        """Items are finished in their order."""
        coming, started = map(self._start, items), deque[_Started]()
        running: dict[Future[Answer], tuple[_Started, list[Step]]] = {}
        try:
            while True:
                started.extend(islice(coming, ITEMS_AHEAD * self.workers.count - len(started)))
                if not started:
                    return
                for each, steps in list(islice(_ready(started), BATCHES_AHEAD * self.workers.count - len(running))):
                    each.waiting = [other for other in each.waiting if other is not steps]
                    running[self.workers.executor.submit(self.workers.answer, each.batch(steps))] = each, steps
                is_blocked = bool(started[0].unanswered)
                for future in wait(running, None if is_blocked else 0, FIRST_COMPLETED).done:
                    self._take(*running.pop(future), future.result())
                if not is_blocked:
                    self._finish(started.popleft())
        except BrokenExecutor:
            raise PolysnapError("A worker died, perhaps for lack of memory. Run again with fewer --workers.") from None

    def _start(self, item: Item) -> _Started:
        if self.journal:
            keys = self.journal.keys(item)
            started = _Started(item, keys, [self.journal.get(key) for key in keys])
        else:
            started = _Started(item, [], [None] * len(item.targets))
        steps = [step for step in item.steps if not started.outlines[step.index]]
        self.report.resumed += len(item.targets) - len(steps)
        started.unanswered = {step.index for step in steps}
        for _, group in groupby(
            steps, lambda step: (item.targets[step.index].picture, item.targets[step.index].method)
        ):
            while batch := list(islice(group, BOXES_A_BATCH)):
                started.waiting.append(batch)
        return started

    def _take(self, started: _Started, steps: list[Step], answer: Answer) -> None:
        indices = [step.index for step in steps]
        started.unanswered -= set(indices)
        if isinstance(answer, str):
            # Other batches might still succeed, and would be stored as if they had respected these boxes.
            indices += [step.index for batch in started.waiting for step in batch]
            started.unanswered -= set(indices)
            started.waiting = []
            started.problems[answer] += len(indices)
            return
        for index, outline in zip(indices, answer, strict=True):
            started.outlines[index] = outline
            if outline:
                self.report.outlined += 1
            else:
                self.report.skip(started.item.targets[index].name, "Its box is empty, or lies outside the image.")
        if self.journal:
            self.journal.keep({started.keys[i]: each for i, each in zip(indices, answer, strict=True) if each})
        self.report.advance(0)

    def _finish(self, started: _Started) -> None:
        for problem, objects in started.problems.items():
            self.report.skip(started.item.name, problem, objects)
        started.item.finish(started.outlines, not started.problems)
        self.report.advance()


def _ready(started: Iterable[_Started]) -> Iterator[tuple[_Started, list[Step]]]:
    return ((each, steps) for each in started for steps in each.waiting if each.is_ready(steps))
