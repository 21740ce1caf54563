"""Times the search for about thirty alike objects in a 2-megapixel photo. Prints one JSON line.

python benchmarks/similar.py
"""

import argparse
import json
import time

import cv2
import numpy as np
from skimage import data

import polysnap
from polysnap import Box, Frame, Prompt
from polysnap.similar import Classes, LabelledPicture

SCALE = 3.6
COINS = [(20, 32, 48, 44), (184, 104, 44, 42), (274, 240, 52, 48)]


def coins():
    """The photo's 24 coins, and 8 of them again."""
    grey = np.hstack([data.coins(), data.coins()[:, ::-1][:, :130]])
    return cv2.cvtColor(cv2.resize(grey, None, fx=SCALE, fy=SCALE), cv2.COLOR_GRAY2RGB)


def timed(work, rgb, runs):
    """The median, with a new frame each time so that nothing is cached."""
    clocks = []
    for _ in range(runs):
        frame, start = Frame(rgb.copy()), (time.perf_counter(), time.process_time())
        found = work(frame)
        clocks.append(np.subtract((time.perf_counter(), time.process_time()), start))
    seconds, cpu_seconds = np.median(clocks, axis=0).round(2).tolist()
    return {"found": len(found), "seconds": seconds, "cpu_seconds": cpu_seconds}


def speed(model, runs):
    rgb = coins()
    frame = Frame(rgb)
    examples = [model.polygons(frame, Prompt(Box(*np.multiply(box, SCALE))))[0] for box in COINS]
    others = polysnap.find_similar(frame, examples, model)
    classes = Classes([LabelledPicture.of(frame, [("coin", each) for each in (*examples, *others)])])
    return {
        "find_similar": timed(lambda each: polysnap.find_similar(each, examples, model), rgb, runs),
        "with_slider": timed(lambda each: polysnap.find_similar(each, examples, model, threshold=0.1), rgb, runs),
        "propose": timed(lambda each: classes.propose(each, model).found, rgb[::-1], runs),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    runs, model = parser.parse_args().runs, polysnap.load()
    polysnap.tune_process()
    print(json.dumps(speed(model, runs)))
