"""Hands pictures to the runner, and tells of those that cannot be used."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from ls_backend.bulk import runner
from ls_backend.bulk.journal import Journal
from ls_backend.bulk.report import Report
from ls_backend.prelabel.work import Answer, Ask, Found, Workers


@dataclass(frozen=True)
class Item:
    """A photo, or a task with its pictures."""

    name: str
    asks: list[Ask]
    finish: Callable[[list[Found], bool], None]
    """Called only if every picture could be used, and told whether all the answers are an earlier run's."""


@dataclass(frozen=True)
class Runner:
    workers: Workers
    report: Report
    journal: Journal | None = None
    _unusable: set[str] = field(default_factory=set)

    def run(self, items: Iterable[Item]) -> None:
        """Items are finished in their order."""
        runner.run(self.workers, (_Running(item, self) for item in items))

    def key(self, ask: Ask) -> bytes:
        return self.journal.key((each.image for each in ask.files), ask.digest).digest() if self.journal else b""

    def kept(self, key: bytes) -> Found | None:
        stored = self.journal.get(key) if self.journal else None
        return None if stored is None else Found.model_validate(stored)

    def keep(self, key: bytes, found: Found) -> None:
        for name in sorted(found.unusable.keys() - self._unusable):
            self._unusable.add(name)
            self.report.say(f"Left out the example {name}: {found.unusable[name]}")
        if self.journal:
            self.journal.keep({key: found.model_dump(mode="json")})


class _Running:
    def __init__(self, item: Item, owner: Runner) -> None:
        self._item, self._owner = item, owner
        self._keys = [owner.key(ask) for ask in item.asks]
        self._answers: list[Answer | None] = [owner.kept(key) for key in self._keys]
        self._unsent = [index for index, answer in enumerate(self._answers) if answer is None]
        self._is_resumed = not self._unsent

    @property
    def is_answered(self) -> bool:
        return all(each is not None for each in self._answers)

    def requests(self) -> Iterator[tuple[Ask, Callable[[Answer], None]]]:
        while self._unsent:
            index = self._unsent.pop(0)
            yield self._item.asks[index], partial(self._take, index)

    def finish(self) -> None:
        if problems := [each for each in self._answers if isinstance(each, str)]:
            self._owner.report.skip(self._item.name, problems[0])
        else:
            self._item.finish([each for each in self._answers if isinstance(each, Found)], self._is_resumed)
        self._owner.report.advance()

    def _take(self, index: int, answer: Answer) -> None:
        self._answers[index] = answer
        if isinstance(answer, Found):
            self._owner.keep(self._keys[index], answer)
