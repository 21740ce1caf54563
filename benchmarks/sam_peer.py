"""The peer: SAM 2.1 tiny on the whole image, with its embedding cached, behind Polysnap's provider interface."""

from functools import lru_cache

import cv2
import numpy as np
import torch
from transformers import Sam2Model

from polysnap import Mask, Polygon
from polysnap.geometry.outlines import trace
from polysnap.geometry.rings import diagonal
from polysnap.nn.pretrained import SAM
from polysnap.segmenter.image_encoder import IMAGENET_DEVIATION, IMAGENET_MEAN

SIDE = 1024
TOLERANCE = 0.0075
"""Of the object's diagonal, for Douglas-Peucker. It gives about as many vertices as people draw."""


class SamPeer:
    def __init__(self):
        self.sam = Sam2Model.from_pretrained(SAM.repository, revision=SAM.revision)
        self.embedding, self.low_resolution = lru_cache(2)(self._embedding), lru_cache(32)(self._low_resolution)

    @torch.inference_mode()
    def _embedding(self, frame):
        pixels = (cv2.resize(frame.rgb, (SIDE, SIDE)) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
        return self.sam.get_image_embeddings(torch.from_numpy(pixels).float().movedim(2, 0)[None])

    @torch.inference_mode()
    def _low_resolution(self, frame, box, clicks):
        """As SAM's authors advise: the best of three masks for a lone click, and the last mask fed to the next."""
        scale, inputs = SIDE / np.array(frame.size), {}
        if box:
            inputs["input_boxes"] = torch.tensor(box.corners[::2] * scale).float().view(1, 1, 4)
        if clicks:
            inputs["input_points"] = torch.tensor(scale * [[[(click.x, click.y) for click in clicks]]]).float()
            inputs["input_labels"] = torch.tensor([[[int(click.positive) for click in clicks]]])
        if len(clicks) > (box is None):
            inputs["input_masks"] = self.low_resolution(frame, box, clicks[:-1])[None, None]
        is_lone = box is None and len(clicks) == 1
        output = self.sam(image_embeddings=self.embedding(frame), multimask_output=is_lone, **inputs)
        return output.pred_masks.flatten(0, 2)[output.iou_scores.argmax()]

    def _logits(self, frame, prompt):
        return cv2.resize(self.low_resolution(frame, prompt.box, prompt.clicks).numpy(), frame.size)

    def mask(self, frame, prompt, options=None):
        return Mask(self._logits(frame, prompt) > 0)

    def polygons(self, frame, prompt, options=None):
        parts = trace(self._logits(frame, prompt))
        tolerance = max(1, TOLERANCE * diagonal(np.vstack(parts))) if parts else 0
        rings = (cv2.approxPolyDP(part.astype(np.float32), tolerance, closed=True)[:, 0] for part in parts)
        return [Polygon(ring) for ring in rings if len(ring) > 2]

    def repair(self, frame, drag, options=None):
        """SAM cannot answer a drag."""
        return drag.unrepaired()
