"""python -m polysnap.training.similar detector COCO_FOLDER... --cache FOLDER --out FILE

The shipped file is `similar_detector.safetensors`, in the package's `weights` folder.
"""

import argparse
from pathlib import Path

import numpy as np

from polysnap.nn.process import tune_process
from polysnap.nn.weights_file import write_tensors
from polysnap.similar.detector import Detector
from polysnap.training.similar import detector_fit
from polysnap.training.similar.crowds import drawn_projects, photographed
from polysnap.training.similar.episodes import episodes_of, labelled

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("model", choices=["detector"])
parser.add_argument("sets", type=Path, nargs="+")
parser.add_argument("--cache", type=Path, required=True, help="Keeps each picture's features between runs.")
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--drawn", type=int, default=60, help="How many kinds of object to draw.")
parser.add_argument("--steps", type=int, default=3000)
arguments = parser.parse_args()

tune_process()
arguments.cache.mkdir(parents=True, exist_ok=True)
random = np.random.default_rng(0)
sources = [*(each for folder in arguments.sets for each in photographed(folder)), *drawn_projects(arguments.drawn)]
pictures = [(each, labelled(each, arguments.cache)) for each in sources if not each.is_held_out]
detector, lessons = Detector(), list(map(detector_fit.Lesson.of, episodes_of(pictures, random, rounds=3)))
for step, loss in enumerate(detector_fit.trained(detector, lessons, arguments.steps, random)):
    if step % 100 == 0:
        print(f"step {step}: loss {loss:.3f}", flush=True)
write_tensors(detector, arguments.out, "similar-detector")
