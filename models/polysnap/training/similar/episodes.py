"""The detector's lessons: a picture, a kind that was learnt from a few objects, and where the others are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from numpy.random import Generator

from polysnap.io.atomic import replacing
from polysnap.rgbd.arrays import Floats
from polysnap.similar.classes import FEWEST_EXAMPLES, kind_in
from polysnap.similar.features import Features, Tiling, encoded
from polysnap.similar.grid import Area, typical_side
from polysnap.similar.kind import Kind
from polysnap.similar.labelled import LabelledPicture
from polysnap.similar.likeness import Likeness, likeness_to
from polysnap.similar.one_picture import kind_of
from polysnap.training.similar.crowds import Source, some_examples

UNSURE = ""
"""The label under which crowds that were not taken apart are stored."""


class Episode(NamedTuple):
    """`wanted` are to be found. With no `examples` in the picture, the kind is from other pictures."""

    source: Source
    features: Features
    kind: Kind
    examples: list[Area]
    wanted: list[Area]
    unsure: list[Area]

    @property
    def coverage(self) -> Floats | None:
        return self.features.grid.layout(self.examples).coverage if self.examples else None

    def likeness(self) -> Likeness:
        return likeness_to(self.kind, self.features.in_float32(), self.coverage)


def labelled(source: Source, cache: Path) -> LabelledPicture:
    """Encoded at about the scale that its commonest label asks for, and only once."""
    file = cache / f"{source.project}-{source.name}.safetensors"
    if not file.exists():
        picture, random = source.read(), np.random.default_rng(list(file.name.encode()))
        objects = picture.by_label()
        commonest = max(objects.values(), key=len)
        side = typical_side(commonest) * random.lognormal(0.2, 0.25)
        features = encoded(picture.frame, Tiling.for_objects(picture.frame.size, side))
        objects |= {UNSURE: list(picture.unsure)} if picture.unsure else {}
        with replacing(file) as partial:
            partial.write_bytes(LabelledPicture.halved(features, objects).to_bytes())
    return LabelledPicture.from_bytes(file.read_bytes())


def episodes_of(
    pictures: Sequence[tuple[Source, LabelledPicture]], random: Generator, rounds: int = 1, count: int = 0
) -> Iterator[Episode]:
    """Of both sorts. `count` is as in `within_picture`."""
    for source, picture in pictures:
        yield from filter(None, (within_picture(source, picture, random, count) for _ in range(rounds)))
    yield from across_pictures(pictures, random, max(1, rounds // 2))


def within_picture(source: Source, picture: LabelledPicture, random: Generator, count: int = 0) -> Episode | None:
    """With a `count`, that many of the commonest label are the examples, and there are no counter-examples."""
    labels = [label for label, areas in picture.objects.items() if label != UNSURE and len(areas) > max(2, count)]
    if not labels:
        return None
    sizes = np.array([len(picture.objects[label]) for label in labels]) ** 2
    label = labels[sizes.argmax() if count else random.choice(len(labels), p=sizes / sizes.sum())]
    alike, counter = picture.objects[label], []
    if not count and random.random() < 0.3:
        others = [area for name in picture.objects.keys() - {label, UNSURE} for area in picture.objects[name]]
        counter = [area for area in others if random.random() < 0.5]
    shown = some_examples(alike, count or min(len(alike) - 1, random.choice([1, 1, 2, 3, 3, 3, 5])), random)
    examples, wanted = [alike[index] for index in shown], [each for n, each in enumerate(alike) if n not in shown]
    kind = kind_of(examples, picture.features, counter)
    return Episode(source, picture.features, kind, examples, wanted, picture.objects.get(UNSURE, []))


def across_pictures(
    pictures: Sequence[tuple[Source, LabelledPicture]], random: Generator, rounds: int = 1
) -> Iterator[Episode]:
    """Each label of each project is learnt from some pictures, and looked for in as many others."""
    projects, having = defaultdict(list), defaultdict(list)
    for index, (source, picture) in enumerate(pictures):
        projects[source.project].append(index)
        for label in picture.objects.keys() - {UNSURE}:
            having[source.project, label].append(index)
    for (project, label), indices in sorted(having.items()):
        lacking = sorted(set(projects[project]) - set(indices))
        for _ in range(rounds * int(np.ceil(len(indices) ** 0.8 / 4)) if len(indices) > 2 else 0):
            count = min(len(indices) - 1, int(random.choice([2, 5, 10, 15])))
            shown, asked = np.split(random.permutation(indices), [count])
            without = random.permutation(lacking)[: 1 + count // 2]
            taught = [pictures[index][1] for index in (*shown, *without[1:])]
            if sum(len(each.objects.get(label, [])) for each in taught) < FEWEST_EXAMPLES:
                continue
            kind = kind_in(taught, label)
            for index in (*asked[: 4 + len(indices) // 12], *without[: random.integers(2)]):
                source, picture = pictures[index]
                wanted, unsure = (picture.objects.get(each, []) for each in (label, UNSURE))
                yield Episode(source, picture.features, kind, [], wanted, unsure)


def targets(episode: Episode) -> Floats:
    """(rows, columns, 8): coverage, centre, the cell's weight, the weight of its box, and the four reaches."""
    grid, objects = episode.features.grid, episode.wanted
    layout = grid.layout(objects)
    cells = np.append(shapely.area(objects) / grid.cell.prod(), 1)
    usual = np.median(cells[:-1]) if objects else np.prod(episode.kind.sides * grid.shape[::-1])
    is_owned = (layout.owner >= 0) & (layout.centre > 0.15)
    weights = (np.where(is_owned, cells[layout.owner], usual) / 25).clip(0.2, 40) ** -0.7
    weights *= is_owned | (grid.layout(episode.examples + episode.unsure).coverage < 0.2)
    boxes = np.vstack([shapely.bounds(objects).reshape(-1, 4), np.zeros(4)])[layout.owner]
    reaches = ((boxes - np.tile(grid.centres, 2)) * (-1, -1, 1, 1) / np.tile(grid.cell, 2)).clip(0.05, 140)
    centre = layout.centre * is_owned
    return np.dstack([layout.coverage, centre, weights, weights * centre**2, reaches]).astype(np.float16)
