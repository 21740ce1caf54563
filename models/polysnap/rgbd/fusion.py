"""The learned model's mask, joined with what depth shows."""

import cv2
import numpy as np
import torch

from polysnap.frame import Frame
from polysnap.options import Options
from polysnap.rgbd.fusion_cues import alike, fusion_cues
from polysnap.rgbd.fusion_network import FusionNetwork
from polysnap.rgbd.logistic import NamedCues
from polysnap.rgbd.preparation import prepare
from polysnap.rgbd.view import View
from polysnap.segmenter.prediction import Logits, MaskPrediction
from polysnap.shapes import Points

EXTENT_LIKENESS, EXTENT_MARGIN = 0.3, 0.15
LEAST_STANDING_OUT, LEAST_READ = 0.7, 0.8
"""Glass reads as holes or as the table behind it, and sunlight as holes. There, depth cannot tell an extent."""


class LearnedFusion:
    def __init__(self, network: FusionNetwork | None) -> None:
        """With no network it only chooses first crops, as it does while one is being trained."""
        self.network = network

    def first_extent(self, frame: Frame, clicks: Points, options: Options) -> Points:
        nothing = np.empty((0, 2))
        if frame.depth is None:
            return nothing
        similarity = prepare(frame, View.around(frame.size), options)
        scene, taken = similarity.scene, (alike(similarity, clicks) > EXTENT_LIKENESS)[similarity.superpixels.labels]
        if scene.surface is None or not taken.any():
            return nothing
        known, surroundings = scene.surface.known, cv2.dilate(taken.view(np.uint8), np.ones((13, 13), np.uint8)) > 0
        if (known * (1 - scene.support))[taken].mean() < LEAST_STANDING_OUT or known[surroundings].mean() < LEAST_READ:
            return nothing
        x, y, width, height = cv2.boundingRect(taken.view(np.uint8))
        corners = np.array([[-EXTENT_MARGIN], [1 + EXTENT_MARGIN]]) * (width, height) + (x, y)
        return np.asarray(corners / scene.view.scale)

    @staticmethod
    def cues(frame: Frame, prediction: MaskPrediction, options: Options) -> NamedCues | None:
        """None if the frame has no depth to speak of."""
        if frame.depth is None:
            return None
        middle = prediction.crop.to_pixels(np.array([[0.2, 0.2], [0.8, 0.8]]))
        similarity = prepare(frame, View.around(frame.size, middle), options)
        surface = similarity.scene.surface
        return None if surface is None else fusion_cues(similarity, surface, prediction)

    def fused(self, frame: Frame, prediction: MaskPrediction, options: Options) -> Logits:
        if self.network is None or (cues := self.cues(frame, prediction, options)) is None:
            return prediction.logits
        stacked = torch.from_numpy(np.array([cues[name] for name in self.network.cues], np.float32))
        with torch.inference_mode():
            logits: Logits = self.network(stacked[None], torch.from_numpy(prediction.logits)[None])[0].numpy()
        return logits
