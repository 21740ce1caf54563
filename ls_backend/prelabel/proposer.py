"""Answers on this machine: learns classes from the examples, keeps them, and proposes objects with them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from cachetools import TTLCache

import polysnap
from ls_backend import limits
from ls_backend.bulk.pictures import Picture, process_frames
from ls_backend.prelabel.work import Answer, Ask, Example, Found, Outline
from ls_backend.settings import Settings
from polysnap import Frame, PolysnapError, Provider
from polysnap.similar import THRESHOLD, Classes, LabelledPicture

KEPT_SETS, KEPT_SECONDS = 3, 900
"""Of examples. After that time, those that could not be read are tried again."""
PICTURE_SECONDS = 4 * 3600
"""After which an example is encoded again, in case another image has taken its address."""


@dataclass(frozen=True)
class _Learnt:
    classes: Classes
    unusable: dict[str, str]


class Proposer:
    """For one thread at a time."""

    def __init__(self, read: Callable[[Picture], Frame]) -> None:
        self._read = read
        self._learnt: TTLCache[tuple[str, ...], _Learnt] = TTLCache(KEPT_SETS, KEPT_SECONDS)
        # So that a set which differs in a few pictures encodes only those, and one that was cut short goes on.
        self._pictures: TTLCache[str, LabelledPicture] = TTLCache(2 * limits.EXAMPLES, PICTURE_SECONDS)

    def answer(self, ask: Ask, provider: Provider) -> Answer:
        """Raises if the examples cannot be used, since then no picture can be answered."""
        learnt = self._classes(ask.examples)
        threshold = THRESHOLD if ask.threshold is None else ask.threshold
        try:
            frame = self._read(ask.picture)
        except PolysnapError as error:
            return str(error)
        found = learnt.classes.propose(frame, provider, ask.method.options, threshold)
        outlines = [Outline.of(label, polygon, frame.size) for label, polygon in found.found]
        return Found(size=frame.size, outlines=outlines, certainty=round(found.certainty, 4), unusable=learnt.unusable)

    def _classes(self, examples: tuple[Example, ...]) -> _Learnt:
        key = tuple(each.digest for each in examples)
        if (learnt := self._learnt.get(key)) is None:
            pictures, unusable = [], {}
            for example in examples:
                if (picture := self._pictures.get(example.digest)) is None:
                    try:
                        frame = self._read(example.picture)
                    except PolysnapError as error:
                        unusable[example.name] = str(error)
                        continue
                    objects = [(each.label, each.polygon(frame.size)) for each in example.outlines]
                    picture = self._pictures[example.digest] = LabelledPicture.of(frame, objects)
                pictures.append(picture)
            learnt = _Learnt(Classes(pictures), unusable)
            if not learnt.classes.labels:
                causes = [f"{name}: {cause}" for name, cause in unusable.items()] or ["Their outlines are empty."]
                raise PolysnapError(f"Too few of the examples can be used. {causes[0]}")
            self._learnt[key] = learnt
        return learnt


def answer_here(settings: Settings, weights: Path | None, ask: Ask) -> Answer:
    provider = polysnap.load(ask.method.provider, weights)
    polysnap.tune_process()
    return _process_proposer(settings).answer(ask, provider)


@cache
def _process_proposer(settings: Settings) -> Proposer:
    return Proposer(partial(Picture.frame, frames=process_frames(settings)))
