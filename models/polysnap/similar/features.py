"""What a whole picture looks like: DINOv2's features for each patch, and its colours."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
import torch

from polysnap.cache import BoundedCache
from polysnap.frame import Frame
from polysnap.geometry.crops import Crop
from polysnap.nn import eight_bit
from polysnap.nn.layers import channels_first, channels_last
from polysnap.nn.pretrained import DINO
from polysnap.nn.runtime import best_device, fast_dtype
from polysnap.rgbd.arrays import Floats, unit
from polysnap.segmenter.dino import PATCH_SIDE, WIDTH, Dino
from polysnap.segmenter.image_encoder import IMAGENET_DEVIATION, IMAGENET_MEAN
from polysnap.similar.grid import Grid, resized

CELLS_PER_PATCH, COLOURS_PER_PATCH = 2, 4
PATCHES_PER_OBJECT, FEWEST_PER_OBJECT = 4.5, 1.8
"""Across. The second is for objects so small that the first would take more than the usual patches."""
FEWEST_PATCHES, USUAL_PATCHES, MOST_PATCHES = 24**2, 36**2, 72**2
WIDEST_TILE, MOST_STRETCH, MOST_TILES = 40, 1.8, 8
CACHE_BYTES = 32 << 20


class Tiling(NamedTuple):
    """DINOv2 takes squares, so a picture is cut into tiles that are nearly square, each of `patches` x `patches`."""

    across: int
    down: int
    patches: int

    @staticmethod
    def of(frame_size: tuple[int, int], patches: float) -> "Tiling":
        """The fewest tiles with about this many patches in all."""

        def fault(tiles: tuple[int, ...]) -> tuple[float, int, float]:
            stretch = abs(math.log(frame_size[0] / tiles[0] * tiles[1] / frame_size[1]))
            excess = max(0, stretch - math.log(MOST_STRETCH)) + (patches > math.prod(tiles) * WIDEST_TILE**2) * 100
            return excess, math.prod(tiles), stretch

        across, down = min(product(*(range(1, min(MOST_TILES, side) + 1) for side in frame_size)), key=fault)
        return Tiling(across, down, 2 * max(2, round(math.sqrt(patches / across / down) / 2)))

    @staticmethod
    def for_objects(frame_size: tuple[int, int], side: float) -> "Tiling":
        objects = math.prod(frame_size) / side**2
        patches = max(min(objects * PATCHES_PER_OBJECT**2, USUAL_PATCHES), objects * FEWEST_PER_OBJECT**2)
        return Tiling.of(frame_size, min(max(patches, FEWEST_PATCHES), MOST_PATCHES))


@dataclass(frozen=True, eq=False)
class Features:
    """`patches` is (rows / 2, columns / 2, WIDTH), of unit length. `colours` is (2 rows, 2 columns, 3), in CIELAB."""

    grid: Grid
    patches: Floats
    colours: Floats

    def in_float32(self) -> "Features":
        return Features(self.grid, self.patches.astype(np.float32), self.colours.astype(np.float32))


_cache = BoundedCache[Features](CACHE_BYTES, lambda each: each.patches.nbytes + each.colours.nbytes)


def features_of(frame: Frame, tiling: Tiling) -> Features:
    return _cache.get((frame.key, tiling), lambda: encoded(frame, tiling))


def encoded(frame: Frame, tiling: Tiling) -> Features:
    across, down, side = tiling
    grid = Grid(frame.size, down * side * CELLS_PER_PATCH, across * side * CELLS_PER_PATCH)
    patches = np.empty((down, side, across, side, WIDTH), np.float32)
    colours = np.empty((down, side * COLOURS_PER_PATCH, across, side * COLOURS_PER_PATCH, 3), np.float32)
    for row, column in product(range(down), range(across)):
        corners = np.array([[column, row], [column + 1, row + 1]]) / (across, down) * frame.size
        rgb = Crop.spanning(corners).cut(frame.rgb, side * PATCH_SIDE) / np.float32(255)
        patches[row, :, column] = _patches(rgb)
        colours[row, :, column] = cv2.cvtColor(resized(rgb, (side * COLOURS_PER_PATCH,) * 2), cv2.COLOR_RGB2Lab)
    rows = down * side
    return Features(grid, unit(patches.reshape(rows, -1, WIDTH)), colours.reshape(rows * COLOURS_PER_PATCH, -1, 3))


def _patches(rgb: Floats) -> Floats:
    device = best_device()
    pixels = torch.from_numpy((rgb - IMAGENET_MEAN) / IMAGENET_DEVIATION)[None].to(fast_dtype(device)).to(device)
    with torch.inference_mode():
        return channels_last(_encoder(device)(channels_first(pixels)))[0].float().cpu().numpy()


@cache
def _encoder(device: torch.device) -> Dino:
    """As published, so that classes which were saved stay valid whatever the mask network learns."""
    dino = Dino(DINO.load()).to(device, fast_dtype(device))
    if eight_bit.is_faster(device):
        eight_bit.quantise(dino)
    return dino
