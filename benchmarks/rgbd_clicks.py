"""Score a provider's clicks in this process, and how often the nearest object is right.

python benchmarks/rgbd_clicks.py SET [SET ...] [--provider auto] [--plain] [--no-depth]
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from rgbd_sets import Example, coco_examples

import polysnap
from polysnap import Click, Frame, Mask, Options, Prompt
from polysnap.geometry import iou
from polysnap.rgbd.arrays import Flags, distance_inside
from polysnap.rgbd.nearest import nearest_object

MAX_CLICKS, GOAL = 10, 0.85
RIGHT_IOU, TIE = 0.5, 1.02
"""The nearest object is right if it overlaps an outlined one whose depth is within a tie of the nearest."""


def click_until_good(answer: Callable[[Prompt], Mask | None], truth: Flags) -> list[float]:
    """The IoU after each click, which goes to the middle of the largest error."""
    mask, unclicked = np.zeros_like(truth), np.ones_like(truth)
    clicks: list[Click] = []
    ious: list[float] = []
    while len(ious) < MAX_CLICKS and max(ious, default=0) < GOAL:
        room = np.array([distance_inside(np.pad(error, 1))[1:-1, 1:-1] for error in (truth > mask, mask > truth)])
        surplus, y, x = np.unravel_index((room * unclicked).argmax(), room.shape)
        unclicked[y, x] = False
        clicks.append(Click(float(x) + 0.5, float(y) + 0.5, not surplus))
        mask = pixels_of(answer(Prompt(clicks=tuple(clicks))), truth)
        ious.append(iou(mask, truth))
    return ious


def pixels_of(mask: Mask | None, like: Flags) -> Flags:
    return mask.in_frame(*like.shape[::-1]) if mask else np.zeros_like(like)


def nearest_is_right(example: Example, found: Mask | None) -> bool:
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
        for example in coco_examples(folder):
            frame = Frame(example.frame.rgb) if arguments.no_depth else example.frame
            answer = partial(provider.mask, frame, options=options)
            runs += [click_until_good(answer, truth) for truth in example.masks]
            if frame.depth is not None:
                nearest.append(nearest_is_right(example, nearest_object(frame, options)))
        counts = [len(ious) for ious in runs]
        report = {
            "set": folder.name,
            "objects": len(runs),
            "clicks_to_85": round(float(np.mean(counts)), 2),
            "standard_error": round(float(np.std(counts) / np.sqrt(len(counts))), 2),
            "iou_1": round(float(np.mean([ious[0] for ious in runs])), 3),
            "nearest_right": f"{sum(nearest)} of {len(nearest)}",
        }
        print(json.dumps(report))


if __name__ == "__main__":
    main()
