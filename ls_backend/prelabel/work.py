"""What is asked of a worker for one picture, and what comes back. Outlines are in percent of their picture."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ls_backend import limits
from ls_backend.bulk import runner
from ls_backend.bulk.method import Method
from ls_backend.bulk.pictures import Picture
from ls_backend.protocol.regions import Size, in_percent
from ls_backend.protocol.wire import Name, Percent
from polysnap import Polygon

Share = Annotated[float, Field(ge=0, le=1)]


class Outline(BaseModel):
    """One object as one ring, which may have bridges."""

    model_config = ConfigDict(frozen=True)

    label: Name
    points: list[tuple[Percent, Percent]] = Field(min_length=3, max_length=limits.EXAMPLE_VERTICES, fail_fast=True)
    score: Share = 1

    @classmethod
    def of(cls, label: str, polygon: Polygon, size: Size) -> "Outline":
        points = [(x, y) for x, y in in_percent(polygon, size)]
        return cls.model_construct(label=label, points=points, score=round(float(polygon.score), 4))

    def polygon(self, size: Size) -> Polygon:
        return Polygon(np.multiply(self.points, size) / 100, self.score)


@dataclass(frozen=True, eq=False)
class Example:
    """A picture with all of its objects. The rest of it is background."""

    name: str
    """For messages."""
    picture: Picture
    outlines: list[Outline]

    @property
    def vertices(self) -> int:
        return sum(len(each.points) for each in self.outlines)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.picture, self.picture.login, [(each.label, each.points) for each in self.outlines])


@dataclass(frozen=True)
class Ask:
    """It carries its examples, so that any worker or replica can answer it."""

    picture: Picture
    examples: tuple[Example, ...]
    method: Method
    threshold: float | None = None

    @property
    def files(self) -> Iterable[Picture]:
        return self.picture, *(each.picture for each in self.examples)

    @property
    def digest(self) -> str:
        return digest_of(self.picture, [each.digest for each in self.examples], self.method, self.threshold)


class Found(BaseModel):
    size: Size
    outlines: list[Outline]
    certainty: Share
    """The F1 that the outlines are expected to have."""
    unusable: dict[str, str] = {}
    """The names of the examples that could not be read, and why."""


Answer = Found | str
"""Text says why the picture cannot be used."""

Workers = runner.Workers[Ask, Answer]


def digest_of(*content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:32]
