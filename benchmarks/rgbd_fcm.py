"""Time our Fuzzy C-Means against scikit-fuzzy's on every pixel of one frame, from the same start.

python benchmarks/rgbd_fcm.py PHOTO DEPTH
"""

import argparse
import json
import time
import timeit
from pathlib import Path

import numpy as np
import skfuzzy
from PIL import Image

from polysnap.rgbd import fcm
from polysnap.rgbd.arrays import Indices
from polysnap.rgbd.depth_files import read_depth
from polysnap.rgbd.scene import cluster_features
from polysnap.rgbd.surface import measure_surface

SIZE, CLUSTERS = (640, 480), 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("depth", type=Path)
    arguments = parser.parse_args()
    rgb = np.asarray(Image.open(arguments.photo).convert("RGB").resize(SIZE))
    surface = measure_surface(np.nan_to_num(read_depth(arguments.depth.read_bytes(), SIZE)), SIZE[0])
    features = cluster_features(rgb, surface, grey=False)

    def ours() -> Indices:
        return fcm.memberships(features, fcm.cluster(features, CLUSTERS)).argmax(axis=0)

    our_seconds = float(np.median(timeit.repeat(ours, timer=time.process_time, number=1, repeat=7)))
    start = fcm.memberships(features, fcm.starting_centres(fcm.sample(features, fcm.SEARCH_SAMPLE), CLUSTERS))
    began = time.process_time()
    _, memberships, _, _, _, steps, _ = skfuzzy.cmeans(features, CLUSTERS, 2, 0.005, 1000, init=start.astype(float))
    their_seconds = time.process_time() - began
    report = {
        "cpu_ms": round(1000 * our_seconds, 1),
        "scikit_fuzzy_cpu_ms": round(1000 * their_seconds),
        "scikit_fuzzy_steps": steps,
        "times_faster": round(their_seconds / our_seconds),
        "same_cluster": round(float((ours() == memberships.argmax(axis=0)).mean()), 4),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
