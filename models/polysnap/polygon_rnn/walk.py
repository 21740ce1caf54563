"""The constraint on decoding: each vertex lies further along the mask's boundary than the last."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from polysnap.geometry.crops import Crop
from polysnap.geometry.fitting import Costs, Indices, Track
from polysnap.polygon_rnn.rnn import CELLS, END, STEP_MAPS
from polysnap.shapes import Points

CONTEXT = 0.15
WORST_SIDE = 8.0
"""In vertices: the dearest side that the decoder may choose."""
MAX_VERTICES = 150


@dataclass(frozen=True)
class Window:
    """The decoder's grid in pixels. The decoder only goes clockwise, so going the other way mirrors the window."""

    centre: Points
    size: Points

    @staticmethod
    def around(points: Points, mirrored: bool = False, context: float = CONTEXT) -> "Window":
        low, high = points.min(0), points.max(0)
        size = np.maximum(high - low, (high - low).max() / 3) * (1 + context)
        return Window((low + high) / 2, size * (-1 if mirrored else 1, 1))

    def cells(self, points: Points) -> Indices:
        columns, rows = (((points - self.centre) / self.size + 0.5) * CELLS).astype(np.intp).clip(0, CELLS - 1).T
        cells: Indices = rows * CELLS + columns
        return cells

    def within(self, crop: Crop) -> NDArray[np.float32]:
        """The (2, 3) matrix that `affine_grid` takes."""
        scale, shift = self.size / (crop.width, crop.height), 2 * crop.to_unit(self.centre) - 1
        return np.column_stack([np.diag(scale), shift]).astype(np.float32)


class Walk:
    """Follows the cells that the decoder chooses along a track.

    A cell holds several of the track's points. Which of them becomes the vertex stays open until the walk ends, and
    is then the one that fits best with its neighbours (Viterbi): this places vertices below the grid's resolution.
    """

    def __init__(self, track: Track, window: Window) -> None:
        self.track = track
        self.tokens = window.cells(track.points)
        self.goal_cell, self.tokens[-1] = self.tokens[-1], END
        self.visited = [self.tokens[0]]
        self._trail: list[tuple[Indices, Indices]] = []
        self.look_ahead(np.array([0]), np.zeros(1))

    def look_ahead(self, here: Indices, spent: Costs) -> None:
        """Sets `ends`, the points that the next side may reach, and `costs`, what each would add."""
        ends = self.track.ends_after(here[-1])
        if self._is_short_of_vertices(here[-1]):
            ends = ends[-1:]
        totals = self.track.costs(here[:, None], ends) + (spent - spent.min())[:, None]
        costs = totals.min(0)
        is_open = costs <= max(WORST_SIDE, costs.min())
        self.ends, self.costs, self._sources = ends[is_open], costs[is_open], here[totals.argmin(0)][is_open]

    def _is_short_of_vertices(self, place: int) -> bool:
        return (MAX_VERTICES - len(self.visited)) * len(self.track.ends_after(0)) < 2 * (len(self.track) - place)

    @property
    def choices(self) -> Indices:
        """The token of each of `ends`."""
        choices: Indices = self.tokens[self.ends]
        return choices

    @property
    def is_done(self) -> bool:
        return bool(self.visited[-1] == END)

    def maps(self) -> NDArray[np.float32]:
        """(CELLS, CELLS, STEP_MAPS): the paper's three vertices, then how well a side to each cell would fit.

        The goal stands for the paper's first vertex: it is that for a ring, and the vertex to rejoin after a drag.
        """
        maps = np.zeros((END + 1, STEP_MAPS), np.float32)
        maps[self.goal_cell, 0] = 1
        for channel, cell in zip((1, 2), self.visited[::-1], strict=False):
            maps[cell, channel] = 1
        dearest_first = np.argsort(-self.costs)
        choices, costs = self.choices[dearest_first], self.costs[dearest_first]
        maps[choices, 3] = 1
        maps[choices, 4] = np.sqrt(costs.clip(0, WORST_SIDE))
        maps[self.choices, 5] = np.sqrt(self.costs.clip(0, WORST_SIDE))
        maps[self.choices, 6] = (self.ends - self.ends[0] + 1) / (self.ends[-1] - self.ends[0] + 1)
        maps[self.goal_cell, 7] = maps[END, 3] * 3 - maps[END, 4]
        return 2 * maps[:END].reshape(CELLS, CELLS, STEP_MAPS)

    def advance(self, token: int) -> None:
        inside = np.flatnonzero(self.choices == token)
        # Both edges of a thin limb may cross one cell. The nearer is meant.
        inside = inside[self.ends[inside] - self.ends[inside[0]] == np.arange(len(inside))]
        self._trail.append((self.ends[inside], self._sources[inside]))
        self.visited.append(token)
        if not self.is_done:
            self.look_ahead(self.ends[inside], self.costs[inside])

    def chosen(self) -> Indices:
        """The vertices as indices into the track, both ends included."""
        chosen = [len(self.track) - 1]
        for ends, sources in reversed(self._trail):
            chosen.append(sources[chosen[-1] - ends[0]])
        return np.array(chosen[::-1])
