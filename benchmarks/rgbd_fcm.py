"""Time our Fuzzy C-Means against scikit-fuzzy's on the same points, from the same start, for as many steps.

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

    points = fcm.sample(features, fcm.FIT_SAMPLE)
    start = fcm.starting_centres(fcm.sample(features, fcm.SEARCH_SAMPLE), CLUSTERS)
    first_memberships = fcm.memberships(points, start).astype(float)

    def ours() -> Indices:
        return fcm.memberships(points, fcm.fit(points, start, tolerance=0)).argmax(axis=0)

    def theirs() -> Indices:
        return skfuzzy.cmeans(points, CLUSTERS, 2, 0, fcm.MAX_STEPS + 1, init=first_memberships)[1].argmax(axis=0)

    our_seconds, their_seconds = (
        min(timeit.repeat(each, timer=time.process_time, number=1, repeat=3)) for each in (ours, theirs)
    )
    report = {
        "cpu_ms_a_step": round(1000 * our_seconds / fcm.MAX_STEPS, 3),
        "scikit_fuzzy_cpu_ms_a_step": round(1000 * their_seconds / fcm.MAX_STEPS, 3),
        "times_faster": round(their_seconds / our_seconds),
        "same_cluster": round(float((ours() == theirs()).mean()), 4),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
