"""A picture of discs and squares, whose outlines are known."""

import cv2
import numpy as np
import shapely

from polysnap import Frame, Polygon

SIZE = 320, 240


def crowd(seed, discs=6, squares=4):
    """The frame, and each label's polygons. The last two discs touch."""
    random = np.random.default_rng(seed)
    rgb = random.normal(200, 4, (SIZE[1], SIZE[0], 3)).astype(np.uint8)
    places = random.permutation(np.indices((4, 3)).reshape(2, -1).T) * 80 + 40 + random.uniform(-4, 4, (12, 2))
    if discs:
        places[discs - 2 : discs] = places[discs - 1] + [(-13, -9), (13, 9)]
    objects = {"disc": [], "square": []}
    for number, place in enumerate(places[: discs + squares]):
        label, colour = ("disc", (210, 70, 40)) if number < discs else ("square", (30, 70, 160))
        shape = shapely.Point(place).buffer(random.uniform(14, 16), cap_style="round" if label == "disc" else "square")
        ring = shapely.get_coordinates(shape)[:-1]
        cv2.fillPoly(rgb, [np.round((ring - 0.5) * 16).astype(np.int32)], colour, cv2.LINE_AA, shift=4)
        objects[label].append(Polygon(ring))
    return Frame(rgb), objects


def matches(found, wanted):
    """How many of the wanted polygons have a found one at an IoU of 0.7."""
    found, wanted = ([shapely.Polygon(each.points) for each in polygons] for polygons in (found, wanted))
    return sum(any(one.intersection(other).area > 0.7 * one.union(other).area for other in found) for one in wanted)
