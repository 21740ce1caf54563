"""Polysnap and SAM 2.1 tiny under one simulated annotator, in this process. It prints the README's table.

python benchmarks/beside_sam.py --boxes SET... --clicks SET... --times SET

Each SET is a COCO folder. Times need an idle machine. To time a CPU without bfloat16 on one that has it, set
ONEDNN_MAX_CPU_ISA=AVX2 ATEN_CPU_CAPABILITY=avx2 MKL_ENABLE_INSTRUCTIONS=AVX2.
"""

import argparse
import time
from collections import defaultdict
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from statistics import fmean, median

import numpy as np
from sam_peer import SamPeer

import polysnap
from polysnap import Box, Prompt
from polysnap.datasets import read_coco
from polysnap.evaluation import clicks, drags, sample
from polysnap.evaluation.subjects import subjects
from polysnap.training.annotator import draw_box

PER_IMAGE, TIMED_OBJECTS = 4, 32


def chosen(folder, count):
    """Up to four objects an image, so that the peer's cache serves it as it does in use."""
    by_image = groupby(sorted(sample(read_coco(folder)), key=lambda each: each.image), lambda each: each.image)
    return subjects(islice((each for _, group in by_image for each in islice(group, PER_IMAGE)), count))


def loose_box(subject):
    low, _, high, _ = draw_box(subject.truth, drags.SLACK, np.random.default_rng(subject.bounds))
    return Prompt(Box(*low, *(high - low)))


def boxes(provider, folder, count):
    ious, counts = [], []
    for subject in chosen(folder, count):
        ious.append(subject.iou([part.points for part in provider.polygons(subject.frame, loose_box(subject))]))
        if run := drags.drag_ious(provider, subject):
            counts.append(drags.steps_to(drags.GOAL, run, drags.MAX_DRAGS))
    return {"IoU from one box": f"{fmean(ious):.3f}", "Drags to 90% IoU": f"{fmean(counts):.2f}"}


def clicked(provider, folder, count):
    runs = (clicks.click_ious(partial(provider.mask, each.frame), each.truth) for each in chosen(folder, count))
    return {"Clicks to 85% IoU": f"{fmean(drags.steps_to(clicks.GOAL, run, clicks.MAX_CLICKS) for run in runs):.2f}"}


def times(provider, folder, count):
    seconds, last_frame = defaultdict(list), None

    def timed(name, method, frame, prompt):
        start = time.perf_counter()
        answer = method(frame, prompt)
        seconds[name].append(time.perf_counter() - start)
        return answer

    def click(frame, prompt):
        return (
            timed("A later click", provider.mask, frame, prompt) if prompt.clicks[1:] else provider.mask(frame, prompt)
        )

    for subject in chosen(folder, min(count, TIMED_OBJECTS)):
        name = "A later box" if subject.frame is last_frame else "The first box on an image"
        timed(name, provider.polygons, last_frame := subject.frame, loose_box(subject))
        clicks.click_ious(partial(click, subject.frame), subject.truth)
    return {name: f"{1000 * median(values):,.0f} ms" for name, values in seconds.items()}


def main():
    measurements = {"boxes": boxes, "clicks": clicked, "times": times}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in measurements:
        parser.add_argument(f"--{name}", type=Path, nargs="+", default=[], metavar="SET")
    parser.add_argument("--objects", type=int, default=120)
    parser.add_argument("--only", choices=["SAM", "Polysnap"])
    arguments = parser.parse_args()
    makers = {"SAM": SamPeer, "Polysnap": polysnap.load}
    providers = {name: make() for name, make in makers.items() if arguments.only in (None, name)}
    polysnap.tune_process()
    print(f"| | {' | '.join(providers)} |\n|---|{'--:|' * len(providers)}")
    for name, measure in measurements.items():
        for folder in getattr(arguments, name):
            columns = [measure(provider, folder, arguments.objects) for provider in providers.values()]
            for row in columns[0]:
                print(f"| {row}, {folder.name} | {' | '.join(column[row] for column in columns)} |", flush=True)


if __name__ == "__main__":
    main()
