"""What each superpixel looks like, and how likely each border is to be an object's outline."""

from dataclasses import dataclass

import numpy as np

from polysnap.rgbd import fcm
from polysnap.rgbd.arrays import Floats, blur, distance_inside, dot, gradient, length, squash, unit
from polysnap.rgbd.logistic import NamedCues
from polysnap.rgbd.scene import Scene
from polysnap.rgbd.surface import CREASE_REACHES, Surface


@dataclass(frozen=True, eq=False)
class Appearance:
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


def describe(scene: Scene) -> Appearance:
    superpixels, surface, shape = scene.superpixels, scene.surface, scene.support.shape
    memberships = superpixels.mean(fcm.memberships(scene.features, scene.centres).T.reshape(*shape, -1))
    lab, nothing = superpixels.mean(scene.lab), np.zeros((superpixels.count, 3), np.float32)
    hole = nothing[:, 0] if surface is None else superpixels.mean(~surface.known)
    support = superpixels.mean(scene.support) * (1 - hole)
    at_rim = np.minimum(superpixels.centres, scene.view.grid - superpixels.centres).min(axis=1) < 10
    return Appearance(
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


def border_cues(scene: Scene, appearance: Appearance) -> NamedCues:
    superpixels = scene.superpixels
    a, b = superpixels.first, superpixels.second
    colour_step = np.abs(appearance.lab[a] - appearance.lab[b])
    cues = {
        "lightness_step": squash(colour_step[:, 0], 10),
        "chroma_step": squash(length(colour_step[:, 1:]), 6),
        "fine_colour_edge": squash(superpixels.border_mean(_colour_edges(scene.lab, 0.5)), 5),
        "broad_colour_edge": squash(superpixels.border_mean(_colour_edges(scene.lab, 2)), 2),
        "membership_step": np.abs(appearance.memberships[a] - appearance.memberships[b]).sum(axis=1) / 2,
        **_low_and_high("texture", appearance.texture[a], appearance.texture[b]),
        **_low_and_high("backdrop", appearance.backdrop[a], appearance.backdrop[b]),
        "length": squash(superpixels.lengths.astype(np.float32), 6),
    }
    return cues if scene.surface is None else cues | _shape_cues(scene, scene.surface, appearance)


def _shape_cues(scene: Scene, surface: Surface, appearance: Appearance) -> NamedCues:
    a, b, along = scene.superpixels.first, scene.superpixels.second, scene.superpixels.border_mean
    points, normals = appearance.points, appearance.normals
    step = points[b] - points[a]
    in_cells = step * scene.focal / np.minimum(points[a, 2], points[b, 2])[:, None]
    bends = {"concave": surface.concave, "convex": surface.convex}
    return {
        "jump_share": along(squash(surface.jump, 0.004)),
        "mean_jump": squash(along(surface.jump), 0.015),
        "depth_step": squash(np.abs(in_cells[:, 2]), 12),
        **{
            f"{name}_{reach}": squash(along(bend[..., index]), 0.3)
            for name, bend in bends.items()
            for index, reach in enumerate(CREASE_REACHES)
        },
        "convexity": squash(dot(normals[b] - normals[a], unit(step)), 0.4),
        "normal_step": squash(length(normals[b] - normals[a]), 0.6),
        # How far each side rises above the other's plane. Both are negative across a box's own edge.
        **_low_and_high("rise", squash(dot(normals[a], in_cells), 3), squash(-dot(normals[b], in_cells), 3)),
        **_low_and_high("support", appearance.support[a], appearance.support[b]),
        **_low_and_high("hole", appearance.hole[a], appearance.hole[b]),
        "unread": along(~surface.known),
        "far_from_readings": along(squash(distance_inside(~surface.known), 4)),
        "roughness": along(blur(np.minimum(surface.concave[..., 0], 0.3), 5)) * 4,
    }


def _low_and_high(name: str, a: Floats, b: Floats) -> NamedCues:
    """A border has no direction, so neither may its cues."""
    return {f"lower_{name}": np.minimum(a, b), f"higher_{name}": np.maximum(a, b)}


def _colour_edges(lab: Floats, sigma: float) -> Floats:
    along_x, along_y = gradient(blur(lab, sigma))
    return np.sqrt(dot(along_x, along_x) + dot(along_y, along_y))
