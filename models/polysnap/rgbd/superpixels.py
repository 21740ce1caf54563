"""Superpixels, and the graph of the borders between them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from skimage.segmentation import slic

from polysnap.rgbd.arrays import Flags, Floats, Indices, blur
from polysnap.rgbd.surface import Surface

COMPACTNESS = 12
"""In Lab units, as are the weights below."""
DEPTH_WEIGHT, NORMAL_WEIGHT, SUPPORT_WEIGHT = 500, 14, 18


class Superpixels:
    """`labels` is (height, width). Border `i` lies between the superpixels `first[i]` and `second[i]`."""

    def __init__(self, labels: Indices) -> None:
        self.labels = labels.astype(np.int32)
        self.areas = np.bincount(labels.ravel())
        self.count = len(self.areas)
        flat, pixel = labels.ravel().astype(np.int64), np.arange(labels.size, dtype=np.int32).reshape(labels.shape)
        across, down = labels[:, 1:] != labels[:, :-1], labels[1:] != labels[:-1]
        self._sides = np.hstack([[pixel[:, :-1][across], pixel[:, 1:][across]], [pixel[:-1][down], pixel[1:][down]]])
        low, high = np.sort(flat[self._sides], axis=0)
        pairs, self._border, self.lengths = np.unique(low * self.count + high, return_inverse=True, return_counts=True)
        self.first, self.second = np.divmod(pairs, self.count)
        self.centres = self.mean(np.indices(labels.shape)[::-1].transpose(1, 2, 0) + 0.5)

    def mean(self, image: NDArray[Any]) -> Floats:
        """A (height, width) or (height, width, channels) map, averaged over each superpixel."""
        if image.ndim == 3:
            return np.column_stack([self.mean(image[..., channel]) for channel in range(image.shape[2])])
        return np.asarray(np.bincount(self.labels.ravel(), image.ravel()) / self.areas, np.float32)

    def border_mean(self, image: NDArray[Any]) -> Floats:
        """A (height, width) map, averaged along each border."""
        return np.asarray(np.bincount(self._border, image.ravel()[self._sides].mean(axis=0)) / self.lengths, np.float32)

    def graph(self, weights: Floats) -> csr_array:
        """The symmetric matrix with one weight for each border."""
        ends = np.r_[self.first, self.second], np.r_[self.second, self.first]
        return csr_array((np.r_[weights, weights].astype(np.float64), ends), shape=(self.count, self.count))

    def components(self, members: Flags) -> Indices:
        """A number for each superpixel, shared by the members that are connected."""
        inside = members[self.first] & members[self.second]
        links = csr_array((inside[inside], (self.first[inside], self.second[inside])), shape=(self.count, self.count))
        return np.asarray(connected_components(links, directed=False)[1])


def find_superpixels(lab: Floats, surface: Surface | None, support: Floats, side: float) -> Superpixels:
    """SLIC on colour and shape together, so that borders follow jumps, creases and the feet of objects."""
    channels = [blur(lab, 0.6) * np.array([0.6, 1, 1], np.float32)]
    if surface is not None:
        # A far wall's slope would otherwise count for more than any edge on it.
        relief = (surface.log_depth - blur(surface.log_depth, 4)).clip(-0.04, 0.04)
        channels += [DEPTH_WEIGHT * relief, NORMAL_WEIGHT * surface.normals[..., :2], SUPPORT_WEIGHT * support]
    image = np.dstack(channels)
    labels = slic(
        image,
        n_segments=max(4, round(support.size / side**2)),
        compactness=COMPACTNESS / max(float(np.ptp(image)), 1),  # scikit-image rescales the image to a range of 1.
        max_num_iter=4,
        convert2lab=False,
        min_size_factor=0.2,
        start_label=0,
    )
    return Superpixels(labels)
