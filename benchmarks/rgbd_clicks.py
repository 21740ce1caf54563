"""Score a provider's clicks in this process, and how often the nearest object is right.

python benchmarks/rgbd_clicks.py SET [SET ...] [--provider auto] [--plain] [--no-depth]
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np

import polysnap
from polysnap import Frame, Mask, Options
from polysnap.evaluation.clicks import GOAL, MAX_CLICKS, click_ious
from polysnap.evaluation.drags import steps_to
from polysnap.geometry.rings import iou
from polysnap.rgbd.arrays import Flags
from polysnap.rgbd.nearest import nearest_object
from polysnap.training.rgbd.frames import LabelledFrame, coco_frames

RIGHT_IOU, TIE = 0.5, 1.02
"""The nearest object is right if it overlaps an outlined one whose depth is within a tie of the nearest."""


def pixels_of(mask: Mask | None, like: Flags) -> Flags:
    return mask.in_frame(*like.shape[::-1]) if mask else np.zeros_like(like)


def nearest_is_right(example: LabelledFrame, found: Mask | None) -> bool:
    depth = np.nan_to_num(np.asarray(example.frame.depth), nan=1e9)
    fronts = [np.percentile(depth[mask], 2) for mask in example.masks]
    tied = [mask for mask, front in zip(example.masks, fronts, strict=True) if front <= TIE * min(fronts)]
    return any(iou(pixels_of(found, mask), mask) >= RIGHT_IOU for mask in tied)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--provider", default="fcm-eccl")
    parser.add_argument("--plain", action="store_true")
    parser.add_argument("--no-depth", action="store_true")
    arguments = parser.parse_args()
    provider, options = polysnap.load(arguments.provider), Options(plain=arguments.plain)
    for folder in arguments.sets:
        runs, nearest = [], []
        for example in coco_frames(folder):
            frame = Frame(example.frame.rgb) if arguments.no_depth else example.frame
            answer = partial(provider.mask, frame, options=options)
            runs += [click_ious(answer, truth) for truth in example.masks]
            if frame.depth is not None:
                nearest.append(nearest_is_right(example, nearest_object(frame, options)))
        counts = [steps_to(GOAL, ious, MAX_CLICKS) for ious in runs]
        report = {
            "set": folder.name,
            "objects": len(runs),
            "clicks_to_85": round(float(np.mean(counts)), 2),
            "standard_error": round(float(np.std(counts) / np.sqrt(len(counts))), 2),
            "iou_1": round(float(np.mean([ious[1] for ious in runs])), 3),
            "nearest_right": f"{sum(nearest)} of {len(nearest)}",
        }
        print(json.dumps(report))


if __name__ == "__main__":
    main()
