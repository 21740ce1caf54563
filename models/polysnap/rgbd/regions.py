"""What each superpixel looks like, and how likely each border is to be an object's outline."""

from dataclasses import dataclass

import numpy as np

from polysnap.rgbd import fcm
from polysnap.rgbd.arrays import Floats, blur, distance_inside, dot, gradient, length, squash, unit
from polysnap.rgbd.logistic import stack_cues
from polysnap.rgbd.scene import Scene
from polysnap.rgbd.surface import Surface


@dataclass(frozen=True, eq=False)
class Looks:
    """One row for each superpixel. The fields from `points` on are zero without depth."""

    lab: Floats
    texture: Floats
    features: Floats
    memberships: Floats
    backdrop: Floats
    """How much more its clusters occur at the picture's rim and on supports than elsewhere, from 0 to 1."""
    points: Floats
    normals: Floats
    support: Floats
    hole: Floats


def describe(scene: Scene) -> Looks:
    superpixels, surface, shape = scene.superpixels, scene.surface, scene.support.shape
    memberships = superpixels.mean(fcm.memberships(scene.features, scene.centres).T.reshape(*shape, -1))
    lab, nothing = superpixels.mean(scene.lab), np.zeros((superpixels.count, 3), np.float32)
    hole = nothing[:, 0] if surface is None else superpixels.mean(~surface.known)
    support = superpixels.mean(scene.support) * (1 - hole)
    at_rim = np.minimum(superpixels.centres, scene.view.grid - superpixels.centres).min(axis=1) < 10
    return Looks(
        lab=lab,
        texture=squash(superpixels.mean(_colour_edges(scene.lab, 0.5)), 3),
        features=superpixels.mean(scene.features.T.reshape(*shape, -1)),
        memberships=memberships,
        backdrop=colour_share(lab, np.maximum(support, at_rim), superpixels.areas.astype(np.float32)),
        points=nothing if surface is None else superpixels.mean(surface.points),
        normals=nothing if surface is None else unit(superpixels.mean(surface.normals)),
        support=support,
        hole=hole,
    )


def colour_share(lab: Floats, inside: Floats, weights: Floats) -> Floats:
    """For each superpixel, the share of `inside` among the superpixels of about its colour."""
    bins = (lab / (12, 5, 5)).astype(int) @ (64 * 64, 64, 1)
    _, colour = np.unique(bins, return_inverse=True)
    prior = weights.mean()
    shares = (np.bincount(colour, inside * weights) + prior / 2) / (np.bincount(colour, weights) + prior)
    return np.asarray(shares[colour])


def border_cues(scene: Scene, looks: Looks) -> Floats:
    superpixels = scene.superpixels
    a, b = superpixels.first, superpixels.second
    colour_step = np.abs(looks.lab[a] - looks.lab[b])
    cues = [
        squash(colour_step[:, 0], 10),
        squash(length(colour_step[:, 1:]), 6),
        squash(superpixels.border_mean(_colour_edges(scene.lab, 0.5)), 5),
        squash(superpixels.border_mean(_colour_edges(scene.lab, 2)), 2),
        np.abs(looks.memberships[a] - looks.memberships[b]).sum(axis=1) / 2,
        *_low_and_high(looks.texture[a], looks.texture[b]),
        *_low_and_high(looks.backdrop[a], looks.backdrop[b]),
        squash(superpixels.lengths.astype(np.float32), 6),
    ]
    return stack_cues(*cues, *([] if scene.surface is None else _shape_cues(scene, scene.surface, looks)))


def _shape_cues(scene: Scene, surface: Surface, looks: Looks) -> list[Floats]:
    a, b, along = scene.superpixels.first, scene.superpixels.second, scene.superpixels.border_mean
    step = looks.points[b] - looks.points[a]
    in_cells = step * scene.focal / np.minimum(looks.points[a, 2], looks.points[b, 2])[:, None]
    roughness = blur(np.minimum(surface.concave[..., 0], 0.3), 5)
    return [
        along(squash(surface.jump, 0.004)),
        squash(along(surface.jump), 0.015),
        squash(np.abs(in_cells[:, 2]), 12),
        *(squash(along(bend[..., reach]), 0.3) for bend in (surface.concave, surface.convex) for reach in (0, 1)),
        squash(dot(looks.normals[b] - looks.normals[a], unit(step)), 0.4),
        squash(length(looks.normals[b] - looks.normals[a]), 0.6),
        # How far each side rises above the other's plane. Both are negative across a box's own edge.
        *_low_and_high(squash(dot(looks.normals[a], in_cells), 3), squash(-dot(looks.normals[b], in_cells), 3)),
        *_low_and_high(looks.support[a], looks.support[b]),
        *_low_and_high(looks.hole[a], looks.hole[b]),
        along(~surface.known),
        along(squash(distance_inside(~surface.known), 4)),
        along(roughness) * 4,
    ]


def _low_and_high(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """A border has no direction, so neither may its cues."""
    return np.minimum(a, b), np.maximum(a, b)


def _colour_edges(lab: Floats, sigma: float) -> Floats:
    along_x, along_y = gradient(blur(lab, sigma))
    return np.sqrt(dot(along_x, along_x) + dot(along_y, along_y))
