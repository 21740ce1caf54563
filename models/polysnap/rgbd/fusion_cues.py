"""What the depth fusion sees: the colour mask, the prompt, the depth segmenter's answer and the surface's relief."""

import cv2
import numpy as np
from numpy.typing import NDArray

from polysnap.geometry.crops import GRID, Crop
from polysnap.prompts import Box, Click
from polysnap.rgbd.arrays import Floats, blur, gradient, squash
from polysnap.rgbd.eccl import places_in_box, superpixel_at
from polysnap.rgbd.logistic import NamedCues
from polysnap.rgbd.similarity import Similarity
from polysnap.rgbd.surface import Surface
from polysnap.segmenter.prediction import MaskPrediction
from polysnap.segmenter.prompt_encoder import WIDE, Map, spots
from polysnap.shapes import Points

CELLS = GRID // 2
LATEST_CLICKS = 3
"""Of each kind. Older ones have had their say through the previous mask."""
PROMPT_MAPS = (Map.BOX, Map.POSITIVES, Map.NEGATIVES, Map.PINS, Map.PREVIOUS)
LEAST_RELIEF = 0.004
"""In log depth. Less is a sensor's noise, and is not scaled up."""


def fusion_cues(similarity: Similarity, surface: Surface, prediction: MaskPrediction) -> NamedCues:
    """Each is (CELLS, CELLS) across the prediction's crop."""
    crop, prompt = prediction.crop, prediction.prompt
    on_crop, maps = _Resampler(similarity, crop), prompt.maps(CELLS)
    logits = np.asarray(cv2.resize(prediction.logits, (CELLS, CELLS), interpolation=cv2.INTER_AREA), np.float32)
    belief, known = (1 + np.tanh(logits / 2)) / 2, on_crop(surface.known)
    relief = _relief(on_crop(surface.log_depth), known)
    scale = np.percentile(np.abs(relief * known), 99) + LEAST_RELIEF
    marked = spots(prompt.positives, WIDE / 4, CELLS) if len(prompt.positives) else belief + 1e-6
    from_marked = relief - (relief * marked).sum() / marked.sum()
    return {
        "belief": 2 * belief - 1,
        "logit": logits / 8,
        "score": np.full_like(belief, 3 * (prediction.score - 0.75)),
        **{channel.name.lower(): maps[..., channel] for channel in PROMPT_MAPS},
        "near_positives": spots(prompt.positives, 1.5 * WIDE, CELLS) / 2,
        "near_negatives": spots(prompt.negatives, 1.5 * WIDE, CELLS) / 2,
        "wanted": 2 * on_crop.superpixels(_wanted(similarity, prediction)) - 1,
        "unwanted": on_crop.superpixels(alike(similarity, crop.to_pixels(prompt.negatives))),
        "agreed": 2 * on_crop.superpixels(similarity.spread(on_crop.mean_by_superpixel(belief))) - 1,
        "support": on_crop(similarity.scene.support),
        "known": known,
        "relief": 2 * np.tanh(relief / scale),
        "absolute_relief": squash(relief, 0.02),
        "from_marked": 2 * np.tanh(2 * from_marked / scale),
        "slope": 2 * np.tanh(6 * np.hypot(*gradient(relief)) / scale),
        "curvature": 2 * np.tanh(6 * (relief - blur(relief, 2)) / scale),
        "jump": on_crop(squash(surface.jump, 0.006)) * 2,
        "concave": on_crop(squash(surface.concave[..., 0], 0.3)) * 2,
        "convex": on_crop(squash(surface.convex[..., 0], 0.3)) * 2,
    }


def _relief(log_depth: Floats, known: Floats) -> Floats:
    """Depth beyond the plane that fits the crop's rim: positive in a hollow, and negative on what stands out."""
    y, x = np.indices(log_depth.shape) / (CELLS - 1) - 0.5
    on_rim = np.maximum(np.abs(x), np.abs(y)) > 0.42
    places, values = np.dstack([x, y, np.ones_like(x)]), log_depth[on_rim]
    weights = trust = known[on_rim] + 0.01
    for _ in range(5):  # Reweighting makes it a least-absolute fit, which other objects on the rim do not tilt.
        weighted = places[on_rim].T * weights
        plane = np.linalg.solve(weighted @ places[on_rim], weighted @ values)
        weights = trust / (np.abs(places[on_rim] @ plane - values) + LEAST_RELIEF)
    return np.asarray(log_depth - places @ plane, np.float32)


class _Resampler:
    """Between the scene's grid and the crop's."""

    def __init__(self, similarity: Similarity, crop: Crop) -> None:
        self._superpixels = similarity.superpixels
        first, last = similarity.scene.view.to_grid(crop.corners)
        self._step = (last - first) / CELLS
        self._matrix = np.column_stack([np.diag(self._step), first + self._step / 2 - 0.5])
        self._labels = self._warped(self._superpixels.labels, cv2.INTER_NEAREST).astype(int).ravel()

    def __call__(self, image: NDArray[np.generic]) -> Floats:
        # A wide crop skips cells of the scene, and with them its thin edges, unless they are spread first.
        return self._warped(blur(image, self._step.max() / 3) if self._step.max() > 2 else image, cv2.INTER_LINEAR)

    def _warped(self, image: NDArray[np.generic], method: int) -> Floats:
        flags, source = method | cv2.WARP_INVERSE_MAP, image.astype(np.float32, copy=False)
        warped = cv2.warpAffine(source, self._matrix, (CELLS, CELLS), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(warped, np.float32)

    def superpixels(self, values: Floats) -> Floats:
        return blur(values[self._labels].reshape(CELLS, CELLS), float(np.clip(1.2 / self._step.mean(), 0.4, 3)))

    def mean_by_superpixel(self, cells: Floats) -> Floats:
        count = self._superpixels.count
        return np.bincount(self._labels, cells.ravel(), count) / (np.bincount(self._labels, minlength=count) + 1e-6)


def _wanted(similarity: Similarity, prediction: MaskPrediction) -> Floats:
    """What the depth segmenter would take. For a correction, the box is the prediction's own extent."""
    crop, prompt = prediction.crop, prediction.prompt
    wanted = alike(similarity, crop.to_pixels(prompt.positives))
    corners = prediction.extent() if prompt.box is None else crop.to_pixels(prompt.box)
    if not len(corners) or (prompt.box is None and prompt.previous is None):
        return wanted
    places = places_in_box(similarity.scene, Box(*corners.min(axis=0), *np.ptp(corners, axis=0)))
    return np.maximum(wanted, similarity.of_box(places))


def alike(similarity: Similarity, clicks: Points) -> Floats:
    """Each superpixel's likeness to any of the latest clicks."""
    seeds = [superpixel_at(similarity.scene, Click(x, y)) for x, y in clicks[-LATEST_CLICKS:]]
    return np.asarray(np.max([np.zeros(similarity.superpixels.count), *map(similarity.of_first_click, seeds)], axis=0))
