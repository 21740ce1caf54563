"""Superpixels merged across their weakest border first, until one region is left."""

import heapq
from typing import NamedTuple

import numpy as np

from polysnap.rgbd.arrays import Flags, Floats, Indices, length, squash
from polysnap.rgbd.superpixels import Superpixels

MERGE_CUES = tuple(
    f"merge_{name}"
    for name in ("strength", "size", "roundness", "rim_strength", "shared_rim", "balance", "colour_step")
)
"""The rows of `MergeTree.meeting`."""


class Merge(NamedTuple):
    strength: float
    border_length: int
    leaves_before: int
    leaves_after: int


class MergeTree:
    """A border between regions is as strong as its mean, so one gap in an outline does not join two objects.

    The leaves are laid in a row in which every region is a run, with one merge between each leaf and the next.
    A query is then one running maximum each way, and a region's sums are differences of running sums.
    """

    def __init__(self, superpixels: Superpixels, strengths: Floats, lab: Floats) -> None:
        order, merges = _merge(superpixels, strengths)
        self._place = np.argsort(order)
        table = np.array(merges, np.float64).reshape(-1, 4).T
        self._strengths, self._sizes = table[0], (table[2] + table[3]).astype(int)
        self._cues = np.pad(_describe_merges(superpixels, strengths, lab, order, table), ((0, 0), (0, 1)))

    def meeting(self, seed: int) -> Floats:
        """(cues, superpixels): the merge by which each superpixel joins `seed`. All are 0 for the seed itself."""
        place, count = self._place[seed], len(self._place)
        ranked = self._sizes * count + np.arange(count - 1)
        before = np.maximum.accumulate(ranked[:place][::-1])[::-1]
        merges = np.concatenate([before, [-1], np.maximum.accumulate(ranked[place:])]) % count
        return self._cues[:, merges[self._place]]

    def regions(self, strength: float) -> Indices:
        """A number for each superpixel, shared by those that merge below `strength`."""
        return np.append(0, np.cumsum(self._strengths >= strength))[self._place]

    def level_to(self, seeds: Flags) -> Floats:
        """The border strength at which each superpixel first joins any of `seeds`; 1 if there is none."""
        in_row = np.zeros_like(seeds)
        in_row[self._place] = seeds
        forwards, backwards = _since_seed(self._strengths, in_row), _since_seed(self._strengths[::-1], in_row[::-1])
        return np.asarray(np.minimum(forwards, backwards[::-1])[self._place])


def _since_seed(gaps: Floats, seeds: Flags) -> Floats:
    # Lifting each run above the one before makes a single running maximum start afresh at every seed.
    lift = 2.0 * np.cumsum(seeds)
    return np.asarray(np.maximum.accumulate(np.where(seeds, 0, np.append(1, gaps)) + lift) - lift)


def _describe_merges(
    superpixels: Superpixels, strengths: Floats, lab: Floats, order: list[int], table: Floats
) -> Floats:
    """Whether each merge looks like one object: a bowl's inside and outside make a round whole of one colour."""
    strength, shared, leaves_before, leaves_after = table
    split = np.arange(1, len(order))
    start, stop = split - leaves_before.astype(int), split + leaves_after.astype(int)
    (x, y), ones = superpixels.centres.T.astype(np.float64), np.ones(len(order))
    outline = [
        superpixels.graph(weights).sum(axis=1)
        for weights in superpixels.lengths * np.array([np.ones_like(strengths), strengths])
    ]

    def halves(of_leaves: Floats | Indices, skip: int = 0) -> tuple[Floats, Floats]:
        sums = np.cumsum(np.pad(of_leaves, ((0, 0), (1, 0))), axis=1)
        return sums[:, split - skip] - sums[:, start], sums[:, stop - skip] - sums[:, split]

    a, b = halves((np.array([ones, x, y, x * x, y * y, x * y, *lab.T]) * superpixels.areas)[:, order])
    area, (mx, my, xx, yy, xy) = a[0] + b[0], (a + b)[1:6] / (a[0] + b[0])
    own_spread = superpixels.areas.mean() / 12
    spread = (xx - mx**2 + own_spread) * (yy - my**2 + own_spread) - (xy - mx * my) ** 2
    inner = 2 * np.array([shared, shared * strength])
    rim_a, rim_b = np.subtract(halves(np.array(outline)[:, order]), halves(inner, skip=1))
    rim = rim_a + rim_b - inner
    colour_step = a[6:] / a[0] - b[6:] / b[0]
    return np.array(
        [
            strength,
            squash(np.sqrt(area), 80),
            np.minimum(area / (4 * np.pi * np.sqrt(spread)), 1) ** 4,  # 1 for a filled ellipse.
            rim[1] / (rim[0] + 1),
            shared / np.minimum(rim_a[0], rim_b[0]),
            2 * np.minimum(a[0], b[0]) / area,
            squash(length(colour_step.T * (0.3, 1, 1)), 8),
        ],
        np.float32,
    )


def _merge(superpixels: Superpixels, strengths: Floats) -> tuple[list[int], list[Merge]]:
    """The row of leaves, and the merges between them."""
    borders: list[dict[int, tuple[float, int]]] = [{} for _ in range(superpixels.count)]
    queue = list(zip(strengths.tolist(), superpixels.first.tolist(), superpixels.second.tolist(), strict=True))
    for (strength, a, b), cells in zip(queue, superpixels.lengths.tolist(), strict=True):
        borders[a][b] = borders[b][a] = strength, cells
    heapq.heapify(queue)
    rows = [[leaf] for leaf in range(superpixels.count)]
    merges: list[list[Merge]] = [[] for _ in rows]
    a = 0
    while queue:
        strength, one, other = heapq.heappop(queue)
        if other not in borders[one] or borders[one][other][0] != strength:
            continue
        a, b = (one, other) if len(borders[one]) >= len(borders[other]) else (other, one)
        merges[a] += [Merge(strength, borders[a].pop(b)[1], len(rows[a]), len(rows[b])), *merges[b]]
        rows[a] += rows[b]
        del borders[b][a]
        for neighbour, (added, added_length) in borders[b].items():
            del borders[neighbour][b]
            had, had_length = borders[a].get(neighbour, (0.0, 0))
            mean = (had * had_length + added * added_length) / (had_length + added_length)
            borders[a][neighbour] = borders[neighbour][a] = mean, had_length + added_length
            heapq.heappush(queue, (mean, a, neighbour))
        borders[b] = {}
    return rows[a], merges[a]
