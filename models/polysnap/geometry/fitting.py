"""How well straight sides fit a traced path, and where their vertices are best put."""

import numpy as np
from numpy.typing import NDArray

from polysnap.geometry.rings import distances_along, resampled
from polysnap.shapes import Points

Indices = NDArray[np.intp]
Costs = NDArray[np.float64]

POINTS_PER_DIAGONAL, MAX_POINTS = 110, 1500
LONGEST_SIDE = 125
"""In points of the track."""
TOLERANCE_SHARE, TOLERANCE_PIXELS = 0.0055, 0.27
"""They add up: a share of the diagonal, and what the pixels leave uncertain in any outline."""
SURE_TOLERANCE_PIXELS, DOUBT_WEIGHT, LOOSEST = 0.1, 0.6, 2.4
"""Where the uncertainty is known: pixels plus a share of it, up to a factor on the above. Set on held-out photos."""
SIDE_SHARE = 0.06
"""A vertex is worth an error of one tolerance along this share of the diagonal."""


class Track:
    """A path as evenly spaced points. Costs are in vertices: a side that costs 1 is as bad as one vertex more."""

    def __init__(self, path: Points, diagonal: float, detail: float) -> None:
        """`diagonal` is the whole object's, so that its parts and stretches are all fitted alike."""
        length = distances_along(path)[-1]
        wanted = length / diagonal * POINTS_PER_DIAGONAL * max(1, detail) ** 0.5
        self.points = resampled(path, int(np.clip(wanted, 12, MAX_POINTS)))
        self.spacing = length / (len(self.points) - 1)
        self.is_ring = bool((path[0] == path[-1]).all())
        # The count of vertices grows with about the inverse square root of the tolerance.
        self._scale = SIDE_SHARE * diagonal / detail**4
        self._x, self._y = (self.points - self.points.mean(0)).T
        self._tolerance = TOLERANCE_SHARE * diagonal + TOLERANCE_PIXELS
        self._tolerate(np.full(len(self), self._tolerance))

    def allow_for(self, doubts: Costs) -> None:
        """Each point is known to within so many pixels. A sure edge earns more vertices than a blurred one."""
        self._tolerate(np.minimum(SURE_TOLERANCE_PIXELS + DOUBT_WEIGHT * doubts, LOOSEST * self._tolerance))

    def _tolerate(self, tolerances: Costs) -> None:
        x, y = self._x, self._y
        moments = np.array([np.ones_like(x), x, y, x * x, x * y, y * y]) / (tolerances**2 * self._scale)
        self._sums = np.pad(moments.cumsum(1), ((0, 0), (1, 0)))

    def __len__(self) -> int:
        return len(self.points)

    def ends_after(self, start: int) -> Indices:
        """A ring needs three sides, so none may span half of it."""
        longest = min(LONGEST_SIDE, len(self) // 2 - 1) if self.is_ring else LONGEST_SIDE
        return np.arange(start + 1, min(len(self), start + 1 + longest))

    def costs(self, starts: Indices, ends: Indices) -> Costs:
        """The squared distance from the track to each straight side, summed along it. The arguments broadcast."""
        x, y = self._x[starts], self._y[starts]
        dx, dy, count = self._x[ends] - x, self._y[ends] - y, ends - starts
        weight, sum_x, sum_y, sum_xx, sum_xy, sum_yy = (sums[ends] - sums[starts] for sums in self._sums)
        offset, squared_length = dx * y - dy * x, dx * dx + dy * dy
        across = dx * dx * sum_yy - 2 * dx * dy * sum_xy + dy * dy * sum_xx
        across += offset * (weight * offset - 2 * (dx * sum_y - dy * sum_x))
        # A hairpin lies close to the side's line but far beyond its ends.
        detour = np.maximum(count * self.spacing - np.sqrt(squared_length), 0)
        hairpin = detour * detour * detour / 12 * weight / np.maximum(count, 1)
        costs: Costs = across / (squared_length + 1e-12) * self.spacing + hairpin
        return costs

    def cheapest(self) -> Indices:
        """The best choice of vertices, both ends included."""
        starts = np.arange(len(self))[:, None]
        sides = self.costs(starts, np.minimum(starts + self.ends_after(0), len(self) - 1)) + 1
        to_go, following = np.zeros(len(self)), np.zeros(len(self), np.intp)
        for start in range(len(self) - 2, -1, -1):
            ahead = to_go[start + 1 : start + 1 + sides.shape[1]]
            totals = sides[start, : len(ahead)] + ahead
            best = totals.argmin()
            to_go[start], following[start] = totals[best], start + 1 + best
        chosen = [0]
        while chosen[-1] < len(self) - 1:
            chosen.append(following[chosen[-1]])
        return np.array(chosen)

    def settled(self, chosen: Indices) -> Points:
        """The chosen points, moved so that each side runs through its stretch and does not cut the curve short.

        A ring's repeated last point is dropped. The ends of an open track stay where they are.
        """
        count = len(chosen) - self.is_ring
        anchors = vertices = self.points[chosen[:count]]
        first = np.repeat(np.arange(len(chosen) - 1), np.diff(chosen))
        second, points, rows = (first + 1) % count, self.points[:-1], np.arange(len(first))
        stiffness = np.full(count, 0.25)
        if not self.is_ring:
            stiffness[[0, -1]] = 1e9
        for _ in range(2):
            sides = vertices[second] - vertices[first]
            lengths = np.hypot(*sides.T)[:, None] + 1e-12
            normals = sides[:, ::-1] * (1, -1) / lengths
            along = (((points - vertices[first]) * sides).sum(1, keepdims=True) / lengths**2).clip(0, 1)
            pulls = np.zeros((len(points), count, 2))
            pulls[rows, first], pulls[rows, second] = (1 - along) * normals, along * normals
            system = pulls.reshape(len(points), -1)
            gaps = (points * normals).sum(1) - system @ anchors.ravel()
            moves = np.linalg.solve(system.T @ system + np.diag(stiffness.repeat(2)), system.T @ gaps)
            vertices = anchors + moves.reshape(-1, 2)
        return vertices
