"""One pass of the image encoder and the mask network over one crop."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import torch

from polysnap.abandoning import check_wanted
from polysnap.frame import Frame
from polysnap.geometry.crops import Crop, cells_at
from polysnap.geometry.rings import iou
from polysnap.nn.runtime import mixed_precision
from polysnap.segmenter.image_encoder import Features, ImageEncoder
from polysnap.segmenter.mask_network import MaskNetwork, Proposals
from polysnap.segmenter.prediction import MaskPrediction
from polysnap.segmenter.prompt_encoder import CropPrompt, PromptBatch

SAME_HYPOTHESIS = 0.95
"""Masks with a higher IoU look alike, so stepping to the next hypothesis passes over them."""


def _disobeyed(prediction: MaskPrediction) -> int:
    """How many clicks the mask does not follow."""
    prompt, inside = prediction.prompt, prediction.logits > 0
    marks = [(point, True) for point in prompt.positives] + [(point, False) for point in prompt.negatives]
    return sum(bool(inside[cells_at(point)] != is_positive) for point, is_positive in marks)


class CropModel:
    def __init__(self, encoder: ImageEncoder, network: MaskNetwork, with_edge_head: bool = True) -> None:
        self.encoder, self.network, self.with_edge_head = encoder, network, with_edge_head

    def features(self, frame: Frame, crop: Crop, mirrored: bool = False) -> Features:
        return self.encoder.features(frame, crop, self.network.size, mirrored)

    def hypotheses(self, frame: Frame, crop: Crop, prompt: CropPrompt) -> Iterator[MaskPrediction]:
        """The distinct ones, the likeliest first. Each is refined only when it is asked for."""
        proposals, given = self._propose(self.features(frame, crop), prompt), list[MaskPrediction]()
        for index in proposals.ranks[0].argsort(descending=True):
            found = self._refine(proposals, index, crop, prompt)
            mask = found.logits > 0
            if not given or (mask.any() and all(iou(mask, each.logits > 0) < SAME_HYPOTHESIS for each in given)):
                given.append(found)
                yield found

    def predict(self, frame: Frame, crop: Crop, prompt: CropPrompt, hypothesis: int = 0) -> MaskPrediction:
        """Counting goes round and round."""
        found = list(islice(self.hypotheses(frame, crop, prompt), hypothesis + 1))
        return found[hypothesis % len(found)]

    def predict_obeying(self, frame: Frame, crop: Crop, prompt: CropPrompt) -> MaskPrediction:
        """The likeliest hypothesis that obeys the clicks, failing that with the previous mask forgotten."""
        prompts = [prompt] if prompt.previous is None else [prompt, replace(prompt, previous=None)]
        tried = []
        for found in (each for asked in prompts for each in self.hypotheses(frame, crop, asked)):
            tried.append(replace(found, prompt=prompt))
            if not _disobeyed(found):
                break
        return min(tried, key=_disobeyed)

    def predict_like(self, frame: Frame, crop: Crop, prompt: CropPrompt, model: MaskPrediction) -> MaskPrediction:
        """The hypothesis that is most like one from another crop."""
        wanted = model.logits_in(crop) > 0
        return max(self.hypotheses(frame, crop, prompt), key=lambda each: iou(each.logits > 0, wanted))

    def predict_mirrored(self, frame: Frame, crop: Crop, prompt: CropPrompt) -> MaskPrediction:
        proposals = self._propose(self.features(frame, crop, mirrored=True), prompt.mirrored())
        found = self._refine(proposals, proposals.ranks.argmax(), crop, prompt)
        return replace(found, logits=np.ascontiguousarray(found.logits[:, ::-1]))

    def _propose(self, features: Features, prompt: CropPrompt) -> Proposals:
        check_wanted()
        device = self.encoder.device
        with torch.inference_mode(), mixed_precision(device):
            return self.network.propose(features, PromptBatch.of([prompt], features.fine.shape[-1], device))

    def _refine(self, proposals: Proposals, index: torch.Tensor, crop: Crop, prompt: CropPrompt) -> MaskPrediction:
        with torch.inference_mode(), mixed_precision(self.encoder.device):
            smooth, edge, score = self.network.refine(proposals, index[None], self.with_edge_head)
            return MaskPrediction(crop, prompt, (smooth + edge)[0].cpu().numpy(), score.item())
