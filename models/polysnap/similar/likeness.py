"""How like a kind each place of a picture is, by several measures. The detector weighs them."""

from typing import NamedTuple

import cv2
import numpy as np

from polysnap.rgbd.arrays import Floats, unit
from polysnap.similar.features import Features
from polysnap.similar.grid import resized
from polysnap.similar.kind import Kind, Transferred, ridge, spread, weighted

PATCH_CUES, CELL_CUES, FINE_CUES = 21, 4, 3
"""The last six of the patches' are the (x, y) of two offsets and of the examples' sides."""
OFFSETS, SIDES = PATCH_CUES - 6, PATCH_CUES - 2
MOST_COLOURS = 48


class Likeness(NamedTuple):
    """(rows / 2, columns / 2, PATCH_CUES), (rows, columns, CELL_CUES) and (2 rows, 2 columns, FINE_CUES).

    Each is of about unit size.
    """

    patches: Floats
    cells: Floats
    fine: Floats

    def mirrored(self) -> "Likeness":
        patches, cells, fine = (each[:, ::-1].copy() for each in self)
        patches[..., OFFSETS:SIDES:2] *= -1
        return Likeness(patches, cells, fine)


def likeness_to(kind: Kind, features: Features, coverage: Floats | None = None) -> Likeness:
    """`coverage` (rows, columns) is the examples', if they are in this picture. Else the likest places stand in."""
    shape = features.patches.shape[:2]
    vectors = features.patches.reshape(shape[0] * shape[1], -1)
    found, has_examples = kind.transferred(vectors), coverage is not None
    if coverage is None:
        guess = (2 * found.regressed[:, 0] + found.copied[:, 0]).reshape(shape) / 3
        low, high = np.quantile(guess, 0.1), np.quantile(guess, 0.997)
        coverage = (4 * (resized(guess, features.grid.shape) - low) / (high - low + 1e-3) - 2).clip(1e-6, 1)
    coverage = coverage / coverage.max()
    inside = resized(coverage, shape).ravel()
    cues = [
        *_within_picture(vectors, inside / inside.max(), found),
        *(4 * (found.cosines[:, :2] - 0.6)).T,
        8 * (found.cosines[:, 1] - found.cosines[:, 2]),
        has_examples,
        kind.count**-0.5,
        *(2 * found.regressed[:, :3]).T,
        *(2 * found.copied[:, :3]).T,
        *(3 * found.regressed[:, 3:]).T,
        *(3 * found.copied[:, 3:]).T,
        *(np.log(kind.sides * shape[::-1] + 0.25) - 1.2),
    ]
    patches = np.stack(np.broadcast_arrays(*cues), axis=-1).astype(np.float32).reshape(*shape, -1)
    cells, fine = _colour_cues(features.colours, coverage)
    return Likeness(patches.clip(-4, 4), cells.clip(-4, 4), fine.clip(-4, 4))


def _within_picture(vectors: Floats, inside: Floats, found: Transferred) -> list[Floats]:
    """The patches most like the examples are mostly of their kind, and show more of its variety."""
    centred = unit(vectors - vectors.mean(0))
    mean = weighted(centred, inside**2)
    to_mean = centred @ unit(mean)
    relative = to_mean / (np.linalg.norm(mean) + 0.05)
    alike = (relative - 0.4).clip(0) * found.copied[:, 0] * (inside < 0.5)
    guess = np.maximum(inside, (3 * (relative + found.copied[:, 0]) / 2 - 1).clip(0, 1))
    sure = (2 * guess - 1) ** 2 * (guess / guess.sum() + (1 - guess) / ((1 - guess).sum() + 1e-3))
    slopes, intercept = ridge(vectors, guess[:, None], (sure + 1e-9).astype(np.float32))
    again = (vectors @ slopes + intercept)[:, 0]
    return [3 * to_mean, 2 * relative, 3 * centred @ unit(weighted(centred, alike)), 3 * again - 1]


def _colour_cues(colours: Floats, coverage: Floats) -> tuple[Floats, Floats]:
    lab = resized(colours, coverage.shape).reshape(-1, 3)
    inside = coverage.ravel() ** 2
    around = np.asarray(cv2.dilate(coverage, np.ones((7, 7), np.uint8)) * (coverage < 0.1), np.float32).ravel()
    own, other = weighted(lab, inside), weighted(lab, around)
    contrast = own - other
    scale = np.sqrt(contrast @ contrast + weighted(((lab - own) ** 2).sum(1), inside)) + 2
    near = (lab - own) / (0.25 * scale)

    def log_density(samples: Floats) -> Floats:
        squared = near @ (-2 * samples.T) + (samples**2).sum(1) + (1 + (near**2).sum(1, keepdims=True))
        return np.asarray(np.log((1 / np.square(squared.clip(1))).sum(1) / max(1, len(samples)) + 1e-4))

    like_own, like_other, like_any = (
        log_density(near[spread(each, MOST_COLOURS)]) for each in (inside > 0.3, around > 0.5, inside >= 0)
    )
    cells = [
        np.log(np.linalg.norm(near, axis=1) / 4 + 0.2),
        (like_own - like_other) / 2,
        (like_own - like_any) / 2,
        like_any / 2 + 1,
    ]
    along = (colours - other) @ contrast / (np.linalg.norm(contrast) * scale + 1e-6)
    slopes = np.sqrt(sum(np.einsum("yxc,yxc->yx", each, each) for each in np.gradient(colours, axis=(0, 1))))
    detail = (colours[..., 0] - cv2.GaussianBlur(colours[..., 0], (0, 0), 4)) * np.sign(contrast[0]) / scale
    fine = [np.arcsinh(3 * along), np.log(slopes / scale + 0.02) + 2.3, np.arcsinh(8 * detail)]
    return np.stack(cells, -1).astype(np.float32).reshape(*coverage.shape, -1), np.dstack(fine).astype(np.float32)
