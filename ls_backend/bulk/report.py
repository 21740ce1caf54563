"""Progress and problems, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

LOG_SECONDS = 10


class Report:
    """Counts the objects `outlined` now, and what was `resumed` from an earlier run, `kept` as it was, or `skipped`.

    Those three are objects too, unless whole `pictures` are counted. With `log`, lines go there and no bar is drawn.
    """

    def __init__(self, log: Callable[[str], None] | None = None) -> None:
        self.outlined = self.resumed = self.kept = self.skipped = self.pictures = 0
        self._log = log
        self._console = console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = BarColumn(), MofNCompleteColumn(), "{task.description}", TimeRemainingColumn()
        self._bar = Progress(*columns, console=console, transient=True, disable=bool(log) or not console.is_terminal)
        self._started = self._logged = time.monotonic()
        self._unit = ""

    def another(self) -> "Report":
        """For work whose counts are its own."""
        return Report(self._log)

    @contextmanager
    def showing(self, total: int, unit: str, doing: str = "Converting") -> Iterator[None]:
        self._unit = unit
        for earlier in self._bar.task_ids:
            self._bar.remove_task(earlier)
        self._bar.add_task(unit, total=total)
        self.say(f"{doing} {total} {unit}.")
        with self._bar:
            yield

    def advance(self, steps: int = 1) -> None:
        (task,) = self._bar.tasks
        text = self._unit + f", {self.outlined} objects outlined, {self._rate():.1f} a second" * bool(self.outlined)
        self._bar.update(task.id, advance=steps, description=text)
        if self._bar.disable and time.monotonic() - self._logged >= LOG_SECONDS:
            self._logged = time.monotonic()
            self.say(f"{task.completed:.0f}/{task.total} {text}")

    def count_picture(self, objects: int, is_resumed: bool) -> None:
        self.resumed += is_resumed
        self.pictures += not is_resumed
        self.outlined += 0 if is_resumed else objects

    def skip(self, name: str, reason: object, objects: int = 1) -> None:
        self.skipped += objects
        self.say(f"Skipped {name}: {reason}")

    def say(self, text: str) -> None:
        # Names come from users' files, and must not steer the terminal.
        (self._log or self._console.print)("".join(x if x.isprintable() else ascii(x)[1:-1] for x in text))

    def summary(self) -> str:
        return (
            f"Outlined: {self.outlined} ({self._rate():.1f} a second). Done before: {self.resumed}. "
            f"Kept as they were: {self.kept}. Skipped: {self.skipped}."
        )

    def picture_summary(self, unit: str) -> str:
        kept = f" Submitted already: {self.kept}." * bool(self.kept)
        return (
            f"Proposed {self.outlined} objects in {self.pictures} {unit}. Done before: {self.resumed}.{kept} "
            f"Skipped: {self.skipped}."
        )

    def _rate(self) -> float:
        return self.outlined / max(time.monotonic() - self._started, 1e-3)
