"""Which tasks are for training, validation and testing."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from polysnap import PolysnapError


@dataclass(frozen=True)
class Split:
    val: float = 0
    test: float = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if not (self.val >= 0 and self.test >= 0 and self.val + self.test < 1):
            raise PolysnapError("--val and --test are shares, such as 0.2, and must leave some tasks to train on.")

    @property
    def names(self) -> list[str]:
        """With no split, one that has no name."""
        return ["train", *self._shares] if self._shares else [""]

    def sides(self, tasks: Sequence[str]) -> dict[str, str]:
        """In the order of a hash and not of a shuffle, so that adding tasks moves only those at a boundary."""
        order = sorted(set(tasks), key=lambda task: hashlib.sha256(f"{self.seed} {task}".encode()).digest())
        sides = [name for name, share in self._shares.items() for _ in range(max(1, round(share * len(order))))]
        if len(sides) >= len(order):
            raise PolysnapError(f"{len(order)} tasks are too few for this split: none would be left to train on.")
        return dict(zip(order, sides + self.names[:1] * (len(order) - len(sides)), strict=True))

    @property
    def _shares(self) -> dict[str, float]:
        return {name: share for name, share in (("val", self.val), ("test", self.test)) if share}
