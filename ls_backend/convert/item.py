"""The boxes of an image, a label file or a task, and which outlines each is to respect."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ls_backend.bulk.journal import Journal
from ls_backend.bulk.pictures import Picture
from ls_backend.convert.work import Outline, Target
from polysnap.shapes import Points

MOST_NEIGHBOURS = 24
REACH = 0.1
"""How far from a box a neighbour may be, as a share of the box's longer side."""
SAME_OBJECT_IOU = 0.9
"""Of two boxes. One object that is listed twice must not be pushed aside by its double."""


@dataclass(frozen=True)
class Step:
    """A target, and its neighbours: targets of earlier steps, and finished rings. Numbers are places in `targets`."""

    index: int
    earlier: tuple[int, ...]
    finished: tuple[Points, ...]


@dataclass(frozen=True)
class Item:
    name: str
    targets: list[Target]
    finish: Callable[[list[Outline | None], bool], None] = lambda outlines, is_complete: None
    """Called with an entry for each target, and with whether every picture could be used."""
    finished: Mapping[Picture, list[Points]] = field(default_factory=dict)
    """The polygons that the pictures have already, in percent."""

    @cached_property
    def steps(self) -> list[Step]:
        """They follow from the boxes alone, so workers, batches and resuming do not change the outlines."""
        by_picture: dict[Picture, list[int]] = {}
        for index, target in enumerate(self.targets):
            by_picture.setdefault(target.picture, []).append(index)
        return [step for picture, indices in by_picture.items() for step in self._steps_on(picture, indices)]

    def keys(self, journal: Journal) -> list[bytes]:
        """Each target's, from all that its answer depends on: its box, its neighbours, the picture and the model."""
        keys = [b""] * len(self.targets)
        for step in self.steps:
            target = self.targets[step.index]
            key = journal.key((target.picture.image, target.picture.depth), target.box, target.method)
            key.update(b"".join([*(ring.tobytes() for ring in step.finished), *(keys[each] for each in step.earlier)]))
            key.update(b"turned" * target.picture.turn_webp)
            keys[step.index] = key.digest()
        return keys

    def _steps_on(self, picture: Picture, indices: list[int]) -> Iterator[Step]:
        """Large boxes first: a whole that came after its part would lose that part to it."""
        size = self.targets[indices[0]].drawn_on
        boxes = {index: shapely.Polygon(self.targets[index].corners(size)) for index in indices}
        order = sorted(indices, key=lambda index: (-boxes[index].area, boxes[index].bounds))
        rings = self.finished.get(picture, [])
        hulls = [shapely.multipoints(ring * size / 100).convex_hull for ring in rings]
        shapes = np.array([*hulls, *(boxes[index] for index in order)])
        tree = shapely.STRtree(shapes)
        waves: list[int] = []
        steps, links = [], []
        for rank, index in enumerate(order):
            near = (_nearest_before(len(rings) + rank, shapes, tree) - len(rings)).tolist()
            earlier = [each for each in near if each >= 0]
            steps.append(Step(index, tuple(order[i] for i in earlier), tuple(rings[i] for i in near if i < 0)))
            waves.append(max((waves[each] + 1 for each in earlier), default=0))
            links += [(rank, each) for each in (rank, *earlier)]
        # Cluster by cluster and wave by wave, so that few batches wait for one another.
        _, clusters = connected_components(coo_array((np.ones(len(links)), np.transpose(links))), directed=False)
        return (steps[rank] for rank in np.lexsort([waves, clusters]))


def _nearest_before(place: int, shapes: NDArray[np.object_], tree: shapely.STRtree) -> NDArray[np.intp]:
    box = shapes[place]
    left, top, right, bottom = box.bounds
    near = np.sort(tree.query(box, "dwithin", REACH * max(right - left, bottom - top)))
    near = near[near < place]
    shared = shapely.area(shapely.intersection(shapes[near], box))
    near = near[shared <= SAME_OBJECT_IOU * (shapely.area(shapes[near]) + box.area - shared)]
    by_distance = np.lexsort([shapely.distance(shapes[near], box.centroid), shapely.distance(shapes[near], box)])
    return np.asarray(near[by_distance[:MOST_NEIGHBOURS]])
