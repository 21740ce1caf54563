"""Crops with their true masks."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from polysnap.cache import BoundedCache
from polysnap.datasets import Instance
from polysnap.errors import PolysnapError
from polysnap.geometry.crops import GRID, Crop, squared
from polysnap.shapes import Points
from polysnap.training import annotator, augment, scenes, synthetic
from polysnap.training.augment import Image
from polysnap.training.sampling import sampling_weights
from polysnap.training.scenes import Scene

WIDE_SHARE, CARELESS_SHARE, ROTATED_SHARE = 0.16, 0.04, 0.03
MIN_TRUTH_PIXELS, MIN_TRUTH_CELLS = 40, 14
LEAST_SPAN, LEAST_WIDE_SPAN, BOXED_WIDE_SHARE = 0.4, 0.12, 0.35
"""Of the crop, for an object that the crop was not cut for to be boxed in it. Alike objects share wide crops."""
MAIN_SHARE = 0.55
"""How often a crop is asked about the object that it was cut for."""
POOL_SIZE = 400
"""Crops take about 3 MB each, with their features."""
SCENE_CACHE_BYTES, MOST_TRIES = 256 << 20, 200


@dataclass(frozen=True)
class DataMix:
    """Shares of the crops. A union is tried that often, and is there for about half of the tries."""

    synthetic: float = 0.11
    unions: float = 0.22
    cut_short: float = 0.02
    drawn_edges: float = 0.35
    """Of the drawn polygons, those that teach Polygon-RNN too. Their sides cut the true edge short."""
    rounds_per_crop: float = 5
    """At sixteen, a long run learns the crops by heart and stops heeding corrections."""


@dataclass(frozen=True, eq=False)
class View:
    """A crop, as the encoder takes it and pixel by pixel."""

    rgb: Image
    native: Image


@dataclass(frozen=True)
class Example:
    """One object in one crop. Masks are (GRID, GRID) from 0 to 255, and `box` is in unit coordinates.

    With no box it is small in the crop, as in the distant view in which a first click is answered.
    """

    view: View
    truth: Image
    neighbours: list[Image]
    box: Points | None
    is_clickable: bool = True
    """False for unions and cut ends, which no single click asks for."""
    native_truth: Image | None = None
    """Only where the edge is worth learning from."""

    @property
    def mask(self) -> NDArray[np.bool_]:
        return self.truth > 127


class ExamplePool:
    """A crop costs several training steps to make, so each is used a few times, for any of the objects in it."""

    def __init__(self, instances: Sequence[Instance], side: int, mix: DataMix, random: Generator) -> None:
        self.instances, self.weights = instances, sampling_weights(instances)
        self.side, self.mix, self.random = side, mix, random
        self._by_image: dict[tuple[Path, bool], list[Instance]] = defaultdict(list)
        for instance in instances:
            self._by_image[instance.image, instance.is_uncorrected].append(instance)
        self._crops: deque[list[Example]] = deque(maxlen=POOL_SIZE)
        self._owed = 0.0
        self._scenes = BoundedCache[Scene](SCENE_CACHE_BYTES, lambda scene: scene.nbytes)

    def pick(self) -> Example:
        main, *others = self._crops[self.random.integers(len(self._crops))]
        return others[self.random.integers(len(others))] if others and self.random.random() > MAIN_SHARE else main

    def refresh(self, rounds: float) -> None:
        """Adds the crops that so many rounds use up."""
        self._owed += rounds / self.mix.rounds_per_crop
        while self._owed > 0:
            examples = next(filter(None, (list(self._random_crop()) for _ in range(MOST_TRIES))), None)
            if examples is None:
                raise PolysnapError("The objects are too small or too thin to train on.")
            self._crops.append(examples)
            self._owed -= 1

    def plain_example(self, instance: Instance) -> Example:
        """Without augmentation, for validation."""
        scene = scenes.photographed(instance)
        box = annotator.draw_box(scene.target > 0, annotator.CAREFUL, self.random)
        crop = Crop.around(box, (scene.rgb.shape[1], scene.rgb.shape[0]))
        view, truth = self._view(crop.window(scene.rgb).copy()), crop.window(scene.target).copy()
        return Example(view, crop.cut(scene.target, GRID), [], crop.to_unit(box), native_truth=truth)

    def _view(self, native: Image) -> View:
        return View(squared(native, self.side), native)

    def _photo(self) -> Scene:
        instance = self.instances[index := self.random.choice(len(self.instances), p=self.weights)]
        on_image = self._by_image[instance.image, instance.is_uncorrected]
        return self._scenes.get(index, lambda: scenes.photographed(instance, on_image))

    def _random_crop(self) -> Iterator[Example]:
        """The object that it is cut for, then the others that it shows."""
        random, mix = self.random, self.mix
        plain = synthetic.scene(random, lambda: self._photo().rgb) if random.random() < mix.synthetic else self._photo()
        is_wide, is_careless, is_rotated = random.random(3) < (WIDE_SHARE, CARELESS_SHARE, ROTATED_SHARE)
        scene = plain
        if not is_wide and random.random() < mix.unions:
            scene = scenes.union(plain, random) or plain
        elif not is_wide and random.random() < mix.cut_short:
            scene = scenes.cut_short(plain, random)

        motion = augment.Motion.random(scene.target.shape, random)
        target = motion.applied(scene.target) > 127
        if np.count_nonzero(target) < MIN_TRUTH_PIXELS:
            return
        slack = annotator.CARELESS if is_careless else annotator.CAREFUL
        box = annotator.draw_box(target, slack, random, random.uniform(-90, 90) if is_rotated else 0)
        spanned = box + random.uniform(0.3, 5, (4, 1)) * 2 * (box - box.mean(0)) if is_wide else box
        crop = Crop.around(spanned, motion.size)
        native_truth = motion.applied(scene.target, crop)
        truth = squared(native_truth, GRID)
        if np.count_nonzero(truth > 127) < MIN_TRUTH_CELLS:
            return

        others = [squared(motion.applied(levels, crop), GRID) for levels in scene.others]
        view = self._view(augment.recoloured(motion.applied(scene.rgb, crop), random))
        has_boxes = not is_wide or random.random() < BOXED_WIDE_SHARE
        teaches_edge = scene.is_precise or (not scene.is_uncorrected and random.random() < mix.drawn_edges)
        box_in_crop, edge = crop.to_unit(box) if has_boxes else None, native_truth if teaches_edge else None
        yield Example(view, truth, _apart(truth, others), box_in_crop, scene is plain, edge)
        for other in others:
            mask = other > 127
            x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
            is_whole = min(x, y) > 0 and max(x + width, y + height) < GRID
            fills = has_boxes and is_whole and max(width, height) >= (LEAST_WIDE_SPAN if is_wide else LEAST_SPAN) * GRID
            if np.count_nonzero(mask) >= MIN_TRUTH_CELLS and (fills or is_wide):
                own_box = annotator.draw_box(mask, annotator.CAREFUL, random) / GRID if fills else None
                yield Example(view, other, _apart(other, [truth, *others]), own_box)


def _apart(truth: Image, masks: Sequence[Image]) -> list[Image]:
    """Those that neither hold the object nor are a part of it."""
    return [each for each in masks if np.minimum(truth, each).sum() < 0.15 * min(truth.sum(), each.sum())]
