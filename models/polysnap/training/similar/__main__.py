"""python -m polysnap.training.similar {detector,scores} COCO_FOLDER... --cache FOLDER --out FILE

The shipped files are `similar_detector.safetensors` and `similar_scores.safetensors`, in the package's `weights`
folder. The scores are fitted to the shipped detector, on the pictures that were held out of its training.
"""

import argparse
from pathlib import Path

import numpy as np

from polysnap.nn.process import tune_process
from polysnap.nn.runtime import best_device
from polysnap.nn.weights_file import write_tensors
from polysnap.polygon_rnn.networks import load_networks
from polysnap.polygon_rnn.provider import PolygonRnnProvider
from polysnap.rgbd.logistic import write_coefficients
from polysnap.similar.detector import Detector
from polysnap.similar.scoring import JUDGEMENT
from polysnap.training.similar import detector_fit, scores_fit
from polysnap.training.similar.crowds import drawn_projects, photographed
from polysnap.training.similar.episodes import episodes_of, labelled

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("model", choices=["detector", "scores"])
parser.add_argument("sets", type=Path, nargs="+")
parser.add_argument("--cache", type=Path, required=True, help="Keeps each picture's features between runs.")
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--drawn", type=int, default=70, help="How many kinds of object to draw.")
parser.add_argument("--steps", type=int, default=4000, help="Of the detector's training.")
parser.add_argument("--searches", type=int, default=120, help="How many the scores are fitted on.")
arguments = parser.parse_args()

provider = PolygonRnnProvider(load_networks().for_serving(best_device()))
tune_process()
arguments.cache.mkdir(parents=True, exist_ok=True)
random, is_detector = np.random.default_rng(0), arguments.model == "detector"
sources = [*(each for folder in arguments.sets for each in photographed(folder)), *drawn_projects(arguments.drawn)]
pictures = [(each, labelled(each, arguments.cache)) for each in sources if each.is_held_out != is_detector]
if is_detector:
    detector, lessons = Detector(), list(map(detector_fit.Lesson.of, episodes_of(pictures, random, rounds=3)))
    for step, loss in enumerate(detector_fit.trained(detector, lessons, arguments.steps, random)):
        if step % 100 == 0:
            print(f"step {step}: loss {loss:.3f}", flush=True)
    write_tensors(detector, arguments.out, "similar-detector")
else:
    episodes = list(episodes_of(pictures, random))
    chosen = [episodes[index] for index in random.permutation(len(episodes))[: arguments.searches]]
    judged = [scores_fit.judged(each, scores_fit.outlines_in(each, provider)) for each in chosen]
    write_coefficients({JUDGEMENT: scores_fit.fitted(judged)}, arguments.out)
