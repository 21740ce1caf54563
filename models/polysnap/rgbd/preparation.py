"""The costly step, done once for each picture and shared by every prompt on it."""

import numpy as np

from polysnap.cache import BoundedCache
from polysnap.frame import Frame
from polysnap.options import Options
from polysnap.rgbd.logistic import shipped_coefficients
from polysnap.rgbd.scene import prepare_scene
from polysnap.rgbd.similarity import Similarity
from polysnap.rgbd.view import View

CACHE_BYTES = 160 * 2**20


def _size_of(similarity: Similarity) -> int:
    scene = similarity.scene
    holders = [scene, scene.superpixels, similarity.appearance, *([scene.surface] if scene.surface else [])]
    return sum(field.nbytes for holder in holders for field in vars(holder).values() if isinstance(field, np.ndarray))


_prepared = BoundedCache(CACHE_BYTES, _size_of)


def prepare(frame: Frame, view: View, options: Options) -> Similarity:
    key = frame.key, frame.depth is None, view, options.clusters, options.features, options.superpixel_size
    return _prepared.get(key, lambda: Similarity(prepare_scene(frame, view, options), shipped_coefficients()))
