import json
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Trace:
    """What one request did and how long each stage took, for its log line and the metrics."""

    def __init__(self) -> None:
        self.started = time.perf_counter()
        self.facts: dict[str, str | int] = {}
        self.seconds: dict[str, float] = {}

    def add(self, stage: str, since: float) -> None:
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - since

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.add(stage, start)

    def __str__(self) -> str:
        """`name=value` pairs. Text is quoted, so that nothing in a request can forge a line."""
        facts = [f"{name}={json.dumps(value)}" for name, value in self.facts.items()]
        return " ".join(facts + [f"{stage}_ms={1000 * seconds:.1f}" for stage, seconds in self.seconds.items()])
