"""Runs the recurrent decoder along the mask's boundary."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from polysnap.geometry.crops import GRID
from polysnap.geometry.fitting import Indices, Track
from polysnap.geometry.outlines import ring_track, sharpness, simple_ring, trace
from polysnap.geometry.rings import diagonal
from polysnap.nn.layers import channels_first
from polysnap.nn.runtime import mixed_precision
from polysnap.polygon_rnn.rnn import ObjectFeatures, PolygonRnn, State
from polysnap.polygon_rnn.walk import Walk, Window
from polysnap.segmenter.image_encoder import Features
from polysnap.segmenter.prediction import MaskPrediction
from polysnap.shapes import Points

CRISP_EDGE, LEAST_CRISP = 0.0026, 0.4
"""An edge is crisp if the logits change by 1 within this share of the diagonal."""


class Decoder:
    """The recurrent network, looking at one object's mask."""

    def __init__(self, network: PolygonRnn, features: Features, prediction: MaskPrediction, detail: float) -> None:
        self.network, self.features, self.prediction, self.detail = network, features, prediction, detail
        self.device = features.coarse.device
        self.parts = [prediction.to_pixels(part) for part in trace(prediction.logits)]
        self.diagonal = diagonal(np.vstack(self.parts)) if self.parts else 0.0
        self.bounds = prediction.crop.corners

    def rings(self) -> list[Points]:
        """A simple clockwise ring for each part."""
        rings = []
        for part in self.parts:
            window = Window.around(part)
            seen = self.object_features(window)
            track = ring_track(part, self.first_vertex(part, window, seen), self.diagonal, self.detail)
            rings.append(simple_ring(track, self.follow(track, window, seen), *self.bounds))
        return [ring for ring in rings if ring is not None]

    def stretch(self, path: Points, window: Window) -> Points:
        """The vertices between the two ends of a path that runs clockwise in the window."""
        track = Track(path, self.diagonal, self.detail * self._crispness(path))
        vertices: Points = track.settled(self.follow(track, window, self.object_features(window)))[1:-1].clip(
            *self.bounds
        )
        return vertices

    def _crispness(self, path: Points) -> float:
        """Up to 1 along a crisp edge. A blurred one earns few vertices: the annotator may have to move each again."""
        crop = self.prediction.crop
        slopes = np.hypot(*np.gradient(self.prediction.logits))
        slope = map_coordinates(slopes, crop.to_unit(path).T[::-1] * GRID - 0.5, order=1, mode="nearest").mean()
        return float(np.clip(slope * GRID / max(crop.width, crop.height) * CRISP_EDGE * self.diagonal, LEAST_CRISP, 1))

    def object_features(self, window: Window) -> ObjectFeatures:
        arrays = self.prediction.logits, window.within(self.prediction.crop)
        logits, windows = (torch.from_numpy(array[None]).to(self.device) for array in arrays)
        with torch.inference_mode(), mixed_precision(self.device):
            return self.network.object_features(self.features, logits, windows)

    @staticmethod
    def first_vertex(part: Points, window: Window, seen: ObjectFeatures) -> int:
        """The sharpest of the part's points in the cell that the first-vertex head likes best."""
        votes = seen.vertices[0].cpu().numpy()[window.cells(part)]
        return int(np.where(votes == votes.max(), sharpness(part), -1).argmax())

    def follow(self, track: Track, window: Window, seen: ObjectFeatures) -> Indices:
        walk, state = Walk(track, window), self.network.start(seen.gates)
        with torch.inference_mode(), mixed_precision(self.device):
            while not walk.is_done:
                logits, state = self.step(seen, walk, state)
                walk.advance(int(walk.choices[logits[walk.choices].argmax()]))
        return walk.chosen()

    def step(self, seen: ObjectFeatures, walk: Walk, state: State) -> tuple[NDArray[np.float32], State]:
        maps = channels_first(torch.from_numpy(walk.maps()[None]).to(self.device))
        logits, state = self.network.step(seen.gates, maps, state)
        return logits[0].cpu().numpy(), state
