"""How many drags fine-tuning on a few images saves on the set's other images.

python benchmarks/fine_tuning.py SET
"""

import argparse
import random
import tempfile
import time
from pathlib import Path
from statistics import fmean, stdev

import polysnap
from ls_backend.settings import TRAINING_MINUTES
from polysnap.datasets import Instance, read_coco
from polysnap.evaluation import drags_to_goal, sample
from polysnap.training.fine_tune import fine_tune

LABELLED, TESTED = 100, 120


def split(instances: list[Instance], seed: int) -> tuple[list[Instance], list[Instance]]:
    """Up to a hundred objects from half of the images, and a sample of those on the other half."""
    images = sorted({each.image for each in instances})
    random.Random(seed).shuffle(images)
    known = set(images[: len(images) // 2])
    labelled = sample([each for each in instances if each.image in known], LABELLED, seed=seed)
    return labelled, sample([each for each in instances if each.image not in known], TESTED, seed=seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=TRAINING_MINUTES)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    labelled, tested = split(read_coco(arguments.data), arguments.seed)
    with tempfile.TemporaryDirectory() as folder:
        weights, started = Path(folder, "tuned.safetensors"), time.monotonic()
        print(fine_tune(labelled, None, weights, arguments.minutes), f"in {time.monotonic() - started:.0f} s")
        before, after = (drags_to_goal(tested, polysnap.load(weights=each)) for each in (None, weights))
    error = stdev(a - b for a, b in zip(before, after, strict=True)) / len(before) ** 0.5
    print(f"Drags to 90% IoU on {len(before)} objects: {fmean(before):.2f} before, {fmean(after):.2f} after", end="")
    print(f" (standard error of the difference {error:.2f})")


if __name__ == "__main__":
    main()
