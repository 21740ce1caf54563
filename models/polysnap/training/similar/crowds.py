"""Pictures with several objects of one kind: from data sets, and drawn."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.random import Generator
from numpy.typing import NDArray
from shapely import affinity

from polysnap.datasets import Instance, load_coco, read_coco
from polysnap.datasets.coco import is_crowd
from polysnap.frame import Frame
from polysnap.geometry.outlines import rasterise, trace
from polysnap.prompts import Box
from polysnap.shapes import Mask, Points, Polygon, Shape
from polysnap.similar.grid import Area, area_of
from polysnap.training import synthetic

FEWEST_ALIKE = 5
HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Picture:
    """Every object of each label that it has is outlined. `unsure` are crowds that were not taken apart."""

    frame: Frame
    objects: list[tuple[str, Area]]
    unsure: tuple[Area, ...] = ()

    def by_label(self) -> dict[str, list[Area]]:
        labels = dict.fromkeys(label for label, _ in self.objects)
        return {label: [area for name, area in self.objects if name == label] for label in labels}


class Source(NamedTuple):
    """The pictures of one `project` share their labels."""

    project: str
    name: str
    is_held_out: bool
    read: Callable[[], Picture]


def photographed(folder: Path, most_sparse: int = 25) -> Iterator[Source]:
    """All of a COCO folder's pictures with several alike objects, and a few of the others."""
    by_image, coco = defaultdict(list), load_coco(folder)
    for instance in read_coco(folder):
        by_image[instance.image].append(instance)
    records = {coco.image_path(image): coco.annotations_of(image) for image in coco.content["images"]}
    for image, instances in by_image.items():
        labels = [each.category for each in instances]
        is_sparse = max(map(labels.count, labels)) < FEWEST_ALIKE
        most_sparse -= is_sparse
        if not is_sparse or most_sparse >= 0:
            crowds = [each["bbox"] for each in records[image] if is_crowd(each)]
            is_held_out = zlib.crc32(image.name.encode()) % 100 < 100 * HELD_OUT_SHARE
            yield Source(folder.name, image.stem, is_held_out, partial(_read, instances, crowds))


def _read(instances: list[Instance], crowds: list[list[float]]) -> Picture:
    frame, objects = Frame(instances[0].rgb()), []
    for each in instances:
        shapes: list[Shape] = [Polygon(ring) for ring in each.rings] or [Mask(each.mask())]
        objects.append((each.category, shapely.union_all([area_of(shape, frame.size) for shape in shapes])))
    unsure = (area_of(Polygon(Box(*each).corners), frame.size) for each in crowds)
    sizeable = [(label, area) for label, area in objects if area.area > 4]
    return Picture(frame, sizeable, tuple(each for each in unsure if not each.is_empty))


def drawn_projects(count: int, pictures: int = 3) -> Iterator[Source]:
    for kind, number in product(range(count), range(pictures)):
        yield Source(f"drawn-{kind}", str(number), kind % 10 < 2, partial(drawn, kind, number))


def some_examples(alike: list[Area], count: int, random: Generator) -> list[int]:
    """People outline the plain, large ones first."""
    larger = np.argsort([-each.area for each in alike])[: max(count, (len(alike) + 1) // 2)]
    return [int(index) for index in random.choice(larger, count, replace=False)]


def drawn(kind: int, number: int = 0) -> Picture:
    """Pictures of one `kind` share their look, as a project's do. Half of the kinds look like micrographs."""
    style, random = np.random.default_rng([1, kind]), np.random.default_rng([2, kind, number])
    is_micrograph = kind % 2 == 0
    radius = np.exp(style.uniform(np.log(5), np.log(24)) + random.normal(0, 0.2))
    side = int(np.clip(radius * random.uniform(11, 28), 128, 560))
    colour, backdrop = _palette(style, is_micrograph)
    looks = [("first", _family(style, is_micrograph), colour, 1.0)]
    if not is_micrograph and style.random() < 0.7:
        other = style.uniform(0, 255, 3) if style.random() < 0.7 else colour
        family = _family(style, False, unlike=looks[0][1] if other is colour else None)
        looks.append(("second", family, other, style.uniform(0.7, 1.3)))
    variety, dimming, rim = style.uniform(0.03, 0.4), style.uniform(0, 0.75 if is_micrograph else 0.3), style.random()
    slimmest, clumping = style.uniform(0.4, 0.95), style.uniform(0, 0.85)
    speckle, clutter, haze = style.uniform(0, (0.35, 0.3, 0.5)) * (style.random(3) < 0.6)

    picture = synthetic._shaded(backdrop, side, 4 * radius, random)
    blotches = sum(_noise(side, radius * each, random) for each in (0.3, 0.8, 2.5)) / 2
    picture += (colour - backdrop) * clutter * blotches
    owner, placed = np.full((side, side), -1, np.int16), list[tuple[str, Area]]()
    for _ in range(int(min(90, (side / radius) ** 2 * random.uniform(0.02, 0.2))) + 7):
        label, family, paint, scale = looks[-1] if random.random() < 0.3 else looks[0]
        scale *= radius * np.exp(random.normal(0, variety))
        shape = affinity.scale(family(random), scale, scale * random.uniform(slimmest, 1), origin=(0, 0))
        shape = affinity.rotate(shapely.Polygon(shapely.get_parts(shape)[0].exterior), random.uniform(0, 360))
        shape = _placed(shape, [each for _, each in placed], side, clumping, random)
        if shape is None:
            continue
        fine = rasterise(2 * shapely.get_coordinates(shape), 2 * side, 2 * side).view(np.uint8) * np.uint8(255)
        alpha = cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA)
        x, y, width, height = cv2.boundingRect(alpha)
        if min(width, height) < 3:
            continue
        window = np.s_[y : y + height, x : x + width]
        own = alpha[window] / np.float32(255)
        tint = backdrop + (paint - backdrop) * (1 - dimming * random.random()) + random.normal(0, 3, 3)
        surface = synthetic._shaded(tint, max(width, height), scale, random)[:height, :width]
        grain = _noise(max(width, height), max(1.5, 0.25 * radius), random)[:height, :width]
        surface += (tint - backdrop) * speckle * grain
        edge = 1 - cv2.GaussianBlur(own, (0, 0), 0.2 * scale, borderType=cv2.BORDER_CONSTANT)
        surface += (backdrop - surface) * (rim * edge)[..., None]
        picture[window] += (surface - picture[window]) * own[..., None]
        owner[window][own > 0.5] = len(placed)
        placed.append((label, shape))
    picture += (cv2.GaussianBlur(picture, (0, 0), 0.6 * radius) - picture) * haze
    return Picture(Frame(synthetic._photographed(picture, random)), list(_visible(placed, owner)))


def _noise(side: int, grain: float, random: Generator) -> Points:
    """(side, side, 1), of about unit size, with blobs `grain` pixels across."""
    coarse = random.standard_normal((round(side / grain) + 2,) * 2)
    return np.asarray(cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC), np.float64)[..., None]


def _palette(style: Generator, is_micrograph: bool) -> tuple[Points, Points]:
    """The objects' colour and the backdrop's."""
    if not is_micrograph:
        colour = style.uniform(0, 255, 3)
        return colour, (colour + style.uniform(50, 205, 3)) % 255
    if style.random() < 0.65:
        return np.full(3, style.uniform(40, 240)), np.full(3, style.uniform(2, 25))
    backdrop = style.uniform(170, 240) + style.normal(0, 10, 3)
    return backdrop * (style.uniform(0.3, 0.7) + style.normal(0, 0.08, 3)), backdrop


def _oval(random: Generator) -> shapely.Polygon:
    return synthetic._blob(random).convex_hull.union(shapely.Point(0, 0).buffer(0.95))


def _family(style: Generator, is_round: bool, unlike: object = None) -> Callable[[Generator], shapely.Polygon]:
    families = [_oval] if is_round else [_oval, synthetic._facets, synthetic._blocks, synthetic._limbs]
    families = [each for each in families if each is not unlike]
    return families[style.integers(len(families))]


def _placed(shape: Area, others: list[Area], side: int, clumping: float, random: Generator) -> Area | None:
    """Somewhere that hides little of the others, and often against one of them."""
    for _ in range(8):
        x, y = random.uniform(0, side, 2)
        if others and random.random() < clumping:
            other = others[random.integers(len(others))]
            step = (other.area**0.5 + shape.area**0.5) * random.uniform(0.45, 0.6) * np.exp(7j * random.random())
            x, y = other.centroid.x + step.real, other.centroid.y + step.imag
        moved = affinity.translate(shape, x, y)
        if not others or (shapely.area(shapely.intersection(moved, others)) < 0.15 * shapely.area(others)).all():
            return moved
    return None


def _visible(placed: list[tuple[str, Area]], owner: NDArray[np.int16]) -> Iterator[tuple[str, Area]]:
    for index, (label, _) in enumerate(placed):
        x, y, width, height = cv2.boundingRect((owner == index).view(np.uint8))
        if width * height >= 16:
            ring, *_ = trace((owner[y : y + height, x : x + width] == index) - np.float32(0.5))
            yield label, shapely.Polygon(ring + np.array([x, y])).simplify(0.3).buffer(0)
