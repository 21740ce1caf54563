"""Fit the coefficients with which `auto` joins depth with the learned model. Run it again after training that.

python benchmarks/rgbd_fit_fusion.py RGBD_SET PHOTO_SET
"""

import argparse
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from rgbd_fit import PHOTOS, Rows
from rgbd_sets import Example, coco_examples, synthetic_example
from safetensors.numpy import save

from polysnap import Box, Click, Frame, Options, Prompt
from polysnap.geometry.crops import GRID
from polysnap.geometry.rings import iou
from polysnap.nn.runtime import best_device
from polysnap.polygon_rnn.provider import PolygonRnnProvider
from polysnap.polygon_rnn.weights import load_weights
from polysnap.rgbd.arrays import Flags, blur
from polysnap.rgbd.fusion import FUSION_FILE, DepthAdviser, depth_opinion
from polysnap.rgbd.similarity import Cues
from polysnap.segmenter.predictor import MaskPrediction
from polysnap.training import annotator

SEEDS = range(2000, 2030)
"""Other scenes than the depth segmenter was fitted on, so that its evidence is not overrated."""
OBJECTS_PER_SCENE, CLICKS, ROWS_PER_PASS = 3, 3, 300
RIDGE = 1e-4


class Recorder(DepthAdviser):
    """Adjusts nothing, and notes what each pass of the network should have said."""

    def __init__(self) -> None:
        self.rows, self.truth = Rows(), np.zeros((1, 1), np.bool_)
        self.provider = PolygonRnnProvider(load_weights().for_serving(best_device()))
        self.provider.observer.adviser = self

    def adjusted(self, frame: Frame, evidence: MaskPrediction, options: Options) -> NDArray[np.float32]:
        if opinion := depth_opinion(frame, evidence, options):
            crop, whole = evidence.crop, self.truth.astype(np.float32)
            truth = cv2.resize(crop.cut(whole), (GRID, GRID), interpolation=cv2.INTER_AREA).clip(0, 1)
            # Some sets leave depth holes out of their masks, which must not be learnt.
            has_reading = crop.cut(np.isfinite(np.asarray(frame.depth)).astype(np.float32), GRID) > 0.5
            weights = opinion.trust * has_reading / (np.maximum(truth, evidence.logits > 0).sum() + 1)
            interest = (blur(np.abs(truth - (evidence.logits > 0)), 3) + 0.02) * (weights > 0)
            self.rows.add(
                Cues(opinion.name, opinion.cues), truth.ravel(), weights.ravel(), interest.ravel(), ROWS_PER_PASS
            )
        return evidence.logits

    def rehearse(self, frame: Frame, truth: Flags) -> None:
        self.truth, random = truth, self.rows.random
        corners = annotator.draw_box(truth, annotator.CAREFUL, random)
        self.provider.mask(frame, Prompt(Box(*corners[0], *corners[2] - corners[0])))
        clicks: list[Click] = []
        pixels = np.zeros_like(truth)
        while len(clicks) < CLICKS and iou(pixels, truth) < 0.92:
            ((x, y),), positive = annotator.click(truth, pixels, random)
            clicks.append(Click(x, y, positive))
            mask = self.provider.mask(frame, Prompt(clicks=tuple(clicks)))
            pixels = mask.in_frame(*frame.size) if mask else np.zeros_like(truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rgbd_set", type=Path)
    parser.add_argument("photo_set", type=Path)
    arguments = parser.parse_args()
    photos = [example.frame.rgb for example in islice(coco_examples(arguments.photo_set), PHOTOS)]
    examples: list[Example] = [synthetic_example(seed, photos) for seed in SEEDS]
    examples += islice(coco_examples(arguments.rgbd_set), 0, None, 3)
    recorder = Recorder()
    for example in examples:
        for index in recorder.rows.random.permutation(len(example.masks))[:OBJECTS_PER_SCENE]:
            recorder.rehearse(example.frame, example.masks[index])
    FUSION_FILE.write_bytes(save(recorder.rows.fit(RIDGE)))


if __name__ == "__main__":
    main()
