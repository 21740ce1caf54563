"""All that can be worked out from a picture before anyone clicks."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from polysnap.frame import Frame
from polysnap.options import Options
from polysnap.rgbd import fcm
from polysnap.rgbd.arrays import Floats
from polysnap.rgbd.superpixels import Superpixels, find_superpixels
from polysnap.rgbd.support import find_support
from polysnap.rgbd.surface import Surface, measure_surface
from polysnap.rgbd.view import FINE, View

CLUSTER_SAMPLE = 3_000


@dataclass(frozen=True, eq=False)
class Scene:
    """Maps are on the view's grid, but for `fine_rgb`."""

    view: View
    focal: float
    fine_rgb: NDArray[np.uint8]
    lab: Floats
    surface: Surface | None
    support: Floats
    features: Floats
    """What Fuzzy C-Means clusters: (dimensions, cells), each from 0 to 1."""
    centres: Floats
    superpixels: Superpixels

    @property
    def senses(self) -> str:
        """Which family of coefficients applies."""
        return "colour" if self.surface is None else "depth"


def prepare_scene(frame: Frame, view: View, options: Options) -> Scene:
    fine_rgb = view.fine_colour(frame)
    rgb = cv2.resize(fine_rgb, view.grid, interpolation=cv2.INTER_AREA).astype(np.uint8)
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).astype(np.float32) * np.array([100 / 255, 1, 1], np.float32)
    focal = view.focal(frame)
    surface = measure_surface(view.depth(frame), focal)
    support = np.zeros(lab.shape[:2], np.float32) if surface is None else find_support(surface)
    features = cluster_features(rgb, surface, grey=options.features == "grey-depth")
    centres = fcm.cluster(features, options.clusters, CLUSTER_SAMPLE)
    superpixels = find_superpixels(lab, surface, support, options.superpixel_size / FINE)
    return Scene(view, focal, fine_rgb, lab, surface, support, features, centres, superpixels)


def cluster_features(rgb: NDArray[np.uint8], surface: Surface | None, grey: bool) -> Floats:
    """The paper's RGB-depth or grey-depth vector of every pixel."""
    colour = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) if grey else rgb
    channels = [colour.astype(np.float32) / 255]
    if surface is not None:
        near, far = np.percentile(surface.log_depth[surface.known][::7], [1, 99])
        channels.append(((surface.log_depth - near) / max(far - near, 0.05)).clip(0, 1))
    return np.ascontiguousarray(np.dstack(channels).reshape(rgb.shape[0] * rgb.shape[1], -1).T, np.float32)
