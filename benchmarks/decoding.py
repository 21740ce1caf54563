"""What the recurrent decoder earns: several ways to turn the same prediction into polygons.

python benchmarks/decoding.py COCO_FILE_OR_FOLDER [OBJECTS]
"""

import random
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.stats import spearmanr

import polysnap
from polysnap.datasets import read_coco
from polysnap.geometry.outlines import rasterise, ring_track, simple_ring
from polysnap.geometry.rings import iou, is_simple, pairwise_distances
from polysnap.nn.runtime import mixed_precision
from polysnap.polygon_rnn.rnn import CELLS, END
from polysnap.polygon_rnn.walk import MAX_VERTICES, Walk, Window
from polysnap.training import annotator

MIN_AREA = 400


def centres(window, cells):
    rows, columns = np.divmod(cells, CELLS)
    return window.centre + ((np.column_stack([columns, rows]) + 0.5) / CELLS - 0.5) * window.size


def unconstrained(decoder, part):
    """The paper's decoding: the likeliest token of all at each step, and each vertex at its cell's centre."""
    window = Window.around(part)
    features = decoder.object_features(window)
    track = ring_track(part, decoder.first_vertex(part, window, features), decoder.diagonal, decoder.detail)
    walk, state = Walk(track, window), decoder.network.start(features.gates)
    with torch.inference_mode(), mixed_precision(decoder.device):
        while len(walk.visited) < MAX_VERTICES:
            logits, state = decoder.step(features, walk, state)
            token = int(logits.argmax())
            if token == END:
                break
            if token in walk.choices:
                walk.advance(token)
            else:
                walk.visited.append(token)
                nearest = pairwise_distances(centres(window, [token]), track.points[:-1]).argmin()
                walk.look_ahead(np.array([nearest]), np.zeros(1))
    return centres(window, walk.visited)


def traced(part, count):
    """Indices of Douglas-Peucker's vertices, at the loosest tolerance that gives `count` or more."""
    points = part.astype(np.float32)
    for tolerance in np.geomspace(0.1, 0.0002, 300) * np.ptp(part, axis=0).max():
        vertices = cv2.approxPolyDP(points, tolerance, True)[:, 0]
        if len(vertices) >= count:
            break
    return pairwise_distances(vertices, part).argmin(1)


def polygons_by_method(decoder):
    methods = defaultdict(list)
    for part, served in zip(decoder.parts, decoder.rings(), strict=True):
        corners = traced(part, len(served))
        track = ring_track(part, corners[0], decoder.diagonal, decoder.detail)
        on_track = np.unique([0, *pairwise_distances(part[corners], track.points).argmin(1), len(track) - 1])
        methods["unconstrained decoding"].append(unconstrained(decoder, part))
        methods["served decoding"].append(served)
        methods["traced"].append(part[corners])
        methods["traced, vertices settled as served"].append(simple_ring(track, on_track, *decoder.bounds))
        methods["exact search on the same cost"].append(simple_ring(track, track.cheapest()[0], *decoder.bounds))
        methods["the mask's contour, not simplified"].append(part)
    return methods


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
        width = max(1, round(0.02 * np.hypot(*(high - low))))
        for method, rings in polygons_by_method(model.decoder(frame, prediction, options)).items():
            mask = np.zeros_like(truth)
            for ring in (ring for ring in rings if len(ring) > 2):
                mask |= rasterise(ring, *frame.size)
            edges = iou(rim(mask, width), rim(truth, width))
            rows[method].append((iou(mask, truth), edges, sum(map(len, rings)), not all(map(is_simple, rings))))
        scores += [prediction.score] * (len(rows["served decoding"]) - len(scores))

    print("| Method | IoU | Boundary IoU | Vertices | Not simple |\n|---|---|---|---|---|")
    for method, values in rows.items():
        print("| {} | {:.3f} | {:.3f} | {:.1f} | {:.1%} |".format(method, *np.mean(values, axis=0)))
    ious = np.array(rows["served decoding"])[:, 0]
    error, rank = np.abs(ious - scores).mean(), spearmanr(ious, scores).statistic
    print(f"\nScore against true IoU: mean {np.mean(scores):.3f}, mean error {error:.3f}, rank correlation {rank:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
