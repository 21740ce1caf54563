"""What outlined objects teach of their kind, in closed form: a ridge regression and nearest neighbours on patches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from scipy.linalg import solve

from polysnap.rgbd.arrays import Flags, Floats, Indices, unit
from polysnap.similar.features import CELLS_PER_PATCH, Features
from polysnap.similar.grid import Area, resized

TARGETS = 5
"""Of a patch: how much of it is covered, how central it is, its object's log size, and the (x, y) to its middle."""
RIDGE = 0.004
MOST_NEIGHBOURS = 500
"""Of the objects' patches, and twice as many of the others."""
SHARPNESS = 20


class Patches(NamedTuple):
    """`vectors` is (n, WIDTH) and `targets` (n, TARGETS). Those that are `against` are surely not of the kind."""

    vectors: Floats
    targets: Floats
    against: Flags

    @staticmethod
    def of(features: Features, objects: list[Area], others: Sequence[Area] = ()) -> "Patches":
        """All of a picture's. The objects' surroundings and the `others` count against."""
        grid, shape = features.grid, features.patches.shape[:2]
        layout = grid.layout(objects)
        corners = np.vstack([shapely.bounds(objects).reshape(-1, 4), [0, 0, 1, 1]]).reshape(-1, 2, 2)
        sides = np.ptp(corners, axis=1)
        offsets = 2 * (corners.mean(1)[layout.owner] - grid.centres) / sides[layout.owner]
        sizes = np.log(sides / grid.cell / CELLS_PER_PATCH).mean(1)[layout.owner] - 1.2
        covered = np.dstack([np.ones(grid.shape), sizes, offsets.clip(-1.5, 1.5)]) * layout.coverage[..., None]
        targets = resized(np.insert(covered, 1, layout.centre, axis=2).astype(np.float32), shape)
        near = cv2.dilate(targets[..., 0], np.ones((3, 3), np.uint8)) + resized(grid.layout(others).coverage, shape)
        most = targets[..., 0].max() or 1
        against = (near >= 0.4 * most) & (targets[..., 0] < 0.15 * most)
        return Patches(features.patches.reshape(against.size, -1), targets.reshape(-1, TARGETS), against.ravel())

    @staticmethod
    def joined(parts: Sequence["Patches"]) -> "Patches":
        return Patches(*(np.concatenate(each) for each in zip(*parts, strict=True)))

    def at(self, indices: Indices) -> "Patches":
        return Patches(self.vectors[indices], self.targets[indices], self.against[indices])

    @property
    def inside(self) -> Floats:
        """Up to 1, even where the objects are smaller than a patch."""
        return np.asarray(self.targets[:, 0] / max(self.targets[:, 0].max(), 1e-6))


class Transferred(NamedTuple):
    """For each of n patches: two estimates of its targets, and its cosines (n, 3).

    Those are with the objects' mean, with their nearest patch, and with the nearest that is against.
    """

    regressed: Floats
    copied: Floats
    cosines: Floats


@dataclass(frozen=True, eq=False)
class Kind:
    """`sides` is the median object's (width, height) as shares of its picture's, and `count` how many there were."""

    slopes: Floats
    intercepts: Floats
    mean: Floats
    own: Patches
    other: Patches
    sides: Floats
    count: int

    @staticmethod
    def of(patches: Patches, sides: Floats) -> "Kind":
        """`sides` is (objects, 2). Patches that are neither inside nor against count as background in the ridge."""
        inside, vectors = patches.inside, patches.vectors.astype(np.float32, copy=False)
        own = patches.at(spread(inside > 0.4, MOST_NEIGHBOURS))
        other = patches.at(spread(patches.against, 2 * MOST_NEIGHBOURS))
        weights = inside / inside.sum() + patches.against / max(1, patches.against.sum()) + 1 / len(inside)
        slopes, intercepts = ridge(vectors, patches.targets, weights.astype(np.float32))
        mean = unit(weighted(vectors, inside**2))
        return Kind(slopes, intercepts, mean, own, other, np.median(sides, axis=0), len(sides))

    def transferred(self, vectors: Floats) -> Transferred:
        both = Patches.joined([self.own, self.other])
        cosines = vectors @ both.vectors.astype(np.float32, copy=False).T
        own, other = (part.max(1, initial=0) for part in np.hsplit(cosines, [len(self.own.vectors)]))
        cosines -= np.maximum(own, other)[:, None]
        votes = np.exp(cosines * SHARPNESS, out=cosines)
        copied = votes @ both.targets / (votes.sum(1, keepdims=True) + 1e-9)
        regressed = vectors @ self.slopes + self.intercepts
        return Transferred(regressed, copied, np.column_stack([vectors @ self.mean, own, other]))


def relative_sides(objects: Sequence[Area], frame_size: tuple[int, int]) -> Floats:
    return np.asarray(np.ptp(shapely.bounds(objects).reshape(-1, 2, 2), axis=1) / frame_size)


def ridge(vectors: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Slopes and intercepts."""
    mean, weights = weighted(vectors, weights), weights / weights.sum()
    centred = vectors - mean
    scaled = centred * np.sqrt(weights)[:, None]
    gram = scaled.T @ scaled + RIDGE * np.eye(len(mean), dtype=np.float32)
    slopes = solve(gram, centred.T @ (targets * weights[:, None]), assume_a="pos", check_finite=False)
    return slopes, weighted(targets, weights) - mean @ slopes


def weighted(values: Floats, weights: Floats) -> Floats:
    """The mean along the first axis."""
    return np.asarray(weights @ values / (weights.sum() + 1e-9), np.float32)


def spread(flags: Flags, most: int) -> Indices:
    """At most this many of the true ones' indices, drawn alike each time."""
    indices = np.flatnonzero(flags)
    return indices if len(indices) <= most else np.sort(np.random.default_rng(0).permutation(indices)[:most])
