"""Keeps the workers fed, with only a few pictures' boxes in hand at any time."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass, field

from ls_backend.convert.journal import Journal
from ls_backend.convert.report import Report
from ls_backend.convert.work import Answer, Batch, Method, Outline, Picture, Target, Workers
from polysnap import PolysnapError

BOXES_A_BATCH = 8
"""Few, so that the workers share a crowded picture, and little is lost when a run is killed."""
BATCHES_AHEAD = 8
"""For each worker."""


@dataclass(frozen=True)
class Item:
    """An image, a label file or a task."""

    name: str
    targets: list[Target]
    finish: Callable[[list[Outline | None]], None] = lambda outlines: None
    """Called with an entry for each target, unless `needs_every_picture` and one cannot be used."""
    needs_every_picture: bool = False


@dataclass
class _Started:
    item: Item
    keys: list[bytes]
    outlines: list[Outline | None]
    batches: list[tuple[list[int], Future[Answer]]] = field(default_factory=list)


@dataclass(frozen=True)
class Runner:
    workers: Workers
    report: Report
    journal: Journal | None = None

    def run(self, items: Iterable[Item]) -> None:
        started: deque[_Started] = deque()
        try:
            for item in items:
                started.append(self._start(item))
                while sum(len(each.batches) or 1 for each in started) - len(started[0].batches) > self._ahead:
                    self._finish(started.popleft())
            while started:
                self._finish(started.popleft())
        except BrokenExecutor:
            raise PolysnapError("A worker died, perhaps for lack of memory. Run again with fewer --workers.") from None

    @property
    def _ahead(self) -> int:
        return BATCHES_AHEAD * self.workers.count

    def _start(self, item: Item) -> _Started:
        if self.journal:
            keys = [self.journal.key(target) for target in item.targets]
            started = _Started(item, keys, [self.journal.get(key) for key in keys])
        else:
            started = _Started(item, [], [None] * len(item.targets))
        groups: dict[tuple[Picture, Method], list[int]] = {}
        for index, target in enumerate(item.targets):
            if started.outlines[index]:
                self.report.resumed += 1
            else:
                groups.setdefault((target.picture, target.method), []).append(index)
        for (picture, method), group in groups.items():
            for first in range(0, len(group), BOXES_A_BATCH):
                indices = group[first : first + BOXES_A_BATCH]
                batch = Batch(picture, method, [item.targets[index].box for index in indices])
                started.batches.append((indices, self.workers.executor.submit(self.workers.answer, batch)))
        return started

    def _finish(self, started: _Started) -> None:
        item, problems = started.item, Counter[str]()
        for indices, future in started.batches:
            answer = future.result()
            if isinstance(answer, str):
                problems[answer] += len(indices)
                continue
            for index, outline in zip(indices, answer, strict=True):
                started.outlines[index] = outline
                if outline:
                    self.report.outlined += 1
                else:
                    self.report.skip(item.targets[index].name, "Its box is empty, or lies outside the image.")
            if self.journal:
                self.journal.keep({started.keys[i]: each for i, each in zip(indices, answer, strict=True) if each})
            self.report.advance(0)
        for problem, objects in problems.items():
            self.report.skip(item.name, problem, objects)
        if not (problems and item.needs_every_picture):
            item.finish(started.outlines)
        self.report.advance()
