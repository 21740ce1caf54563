"""The paper's method as published, to measure our additions against."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import label

from polysnap.prompts import Click
from polysnap.rgbd import fcm
from polysnap.rgbd.arrays import Flags, length
from polysnap.rgbd.scene import Scene

REACH = 0.4
"""How far apart two cluster centres may be, in feature units, at a similarity threshold of 0."""


def plain_eccl(scene: Scene, start: Flags, clicks: Sequence[Click], threshold: float) -> Flags:
    """A positive click adds its connected component of like clusters, and a negative one removes its superpixel.

    Once a superpixel has been removed, the annotator is correcting, and positive clicks add superpixels too.
    """
    clusters = fcm.memberships(scene.features, scene.centres).argmax(axis=0).reshape(start.shape)
    cells, correcting = start, False
    for click in clicks:
        at = scene.view.cell(click.x, click.y)
        correcting |= not click.positive
        if correcting:
            cells = np.where(scene.superpixels.labels == scene.superpixels.labels[at], click.positive, cells)
        else:
            alike = length(scene.centres - scene.centres[clusters[at]]) <= REACH * (1 - threshold)
            components, _ = label(alike[clusters])
            cells = cells | (components == components[at])
    return cells
