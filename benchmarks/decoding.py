"""What Polygon-RNN earns: the same masks, made into polygons of as many vertices with it and without it.

python benchmarks/decoding.py COCO_FILE_OR_FOLDER [OBJECTS]
"""

import random
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import spearmanr

import polysnap
from polysnap.datasets import read_coco
from polysnap.geometry.outlines import rasterise, ring_track, sharpness, simple_ring
from polysnap.geometry.rings import iou
from polysnap.training import annotator

MIN_AREA = 400


def with_vertices(count, fit):
    """The fit at the least detail that gives at least so many vertices."""
    low, high = 0.1, 8
    for _ in range(9):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if sum(map(len, fit(middle))) >= count else (middle, high)
    return fit(high)


def solved(decoder, outlines, detail):
    tracks = [ring_track(each, sharpness(each).argmax(), decoder.diagonal, detail) for each in outlines]
    rings = (simple_ring(track, track.cheapest(), *decoder.bounds) for track in tracks)
    return [ring for ring in rings if ring is not None]


def polygons_by_method(model, frame, prediction):
    decoder = model.decoder(frame, prediction, polysnap.Options())
    blanked = model.decoder(polysnap.Frame(np.full_like(frame.rgb, 128)), prediction, polysnap.Options())
    served, unseen = decoder.rings(), [blanked.edge(part).points for part in blanked.parts]
    count = sum(map(len, served))
    return {
        "Polygon-RNN, as served": served,
        "with the picture blanked": with_vertices(count, lambda detail: solved(decoder, unseen, detail)),
        "the solver on the mask's outline": with_vertices(count, lambda detail: solved(decoder, decoder.parts, detail)),
        "Polygon-RNN at detail 4": model.decoder(frame, prediction, polysnap.Options(detail=4)).rings(),
    }


def rim(mask, width):
    return mask & ~cv2.erode(mask.view(np.uint8), np.ones((3, 3)), iterations=width, borderValue=0).view(np.bool_)


def main(source, count=300):
    instances = [instance for instance in read_coco(Path(source)) if instance.area >= MIN_AREA]
    random.Random(0).shuffle(instances)
    model, options, rows, scores = polysnap.load("polygon-rnn"), polysnap.Options(), defaultdict(list), []
    for seed, instance in enumerate(instances[: int(count)]):
        frame, truth = polysnap.Frame(instance.rgb()), instance.mask()
        low, _, high, _ = annotator.draw_box(truth, 0.05, np.random.default_rng(seed))
        prediction = model.predictor.predict(frame, polysnap.Prompt(polysnap.Box(*low, *(high - low))), options)
        width = max(1, round(0.005 * np.hypot(*cv2.boundingRect(truth.view(np.uint8))[2:])))
        for method, rings in polygons_by_method(model, frame, prediction).items():
            mask = np.any([np.zeros_like(truth), *(rasterise(ring, *frame.size) for ring in rings)], axis=0)
            rows[method].append((iou(mask, truth), iou(rim(mask, width), rim(truth, width)), sum(map(len, rings))))
        scores.append(prediction.score)

    print("| Method | IoU | Fine boundary IoU | Vertices |\n|---|---|---|---|")
    for method, values in rows.items():
        print("| {} | {:.3f} | {:.3f} | {:.1f} |".format(method, *np.mean(values, axis=0)))
    ious = np.array(rows["Polygon-RNN, as served"])[:, 0]
    error, rank = np.abs(ious - scores).mean(), spearmanr(ious, scores).statistic
    print(f"\nScore against true IoU: mean {np.mean(scores):.3f}, mean error {error:.3f}, rank correlation {rank:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
