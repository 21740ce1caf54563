"""A labelled picture, reduced to what `Classes` learns from."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
import shapely
from safetensors import SafetensorError

from polysnap.errors import PolysnapError
from polysnap.frame import Frame
from polysnap.shapes import Mask, Polygon, Shape
from polysnap.similar.features import CELLS_PER_PATCH, Features, Tiling, encoded
from polysnap.similar.grid import Area, Grid, area_of, typical_side

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class LabelledPicture:
    """About 1 MB. It depends on its picture and outlines alone, and not on any provider, so it can be stored."""

    features: Features
    objects: dict[str, list[Area]]

    @staticmethod
    def of(frame: Frame, objects: Iterable[tuple[str, Shape]]) -> "LabelledPicture":
        """`objects` are (label, shape), and all that the picture has: the rest of it is background."""
        areas: dict[str, list[Area]] = {}
        for pair in objects:
            match pair:
                case (str(label), Polygon() | Mask() as shape):
                    area = area_of(shape, frame.size)
                case _:
                    raise PolysnapError("objects must be pairs of a label and a Polygon or Mask.")
            if not area.is_empty:
                areas.setdefault(label, []).append(area)
        side = min(map(typical_side, areas.values()), default=max(frame.size) / 8)
        return LabelledPicture.halved(encoded(frame, Tiling.for_objects(frame.size, side)), areas)

    @staticmethod
    def halved(features: Features, objects: dict[str, list[Area]]) -> "LabelledPicture":
        patches, colours = features.patches.astype(np.float16), features.colours.astype(np.float16)
        return LabelledPicture(Features(features.grid, patches, colours), objects)

    def to_bytes(self) -> bytes:
        outlines = {label: shapely.to_wkb(areas, hex=True).tolist() for label, areas in self.objects.items()}
        facts = json.dumps({"format": FORMAT_VERSION, "size": self.features.grid.frame_size, "objects": outlines})
        arrays = {"patches": self.features.patches, "colours": self.features.colours}
        return safetensors.numpy.save({**arrays, "facts": np.frombuffer(facts.encode(), np.uint8)})

    @staticmethod
    def from_bytes(stored: bytes) -> "LabelledPicture":
        """Raises `PolysnapError` if they are damaged or of another format. Then make it again from the picture."""
        try:
            arrays = safetensors.numpy.load(stored)
            facts, (rows, columns, _) = json.loads(arrays["facts"].tobytes()), arrays["patches"].shape
            if facts["format"] != FORMAT_VERSION:
                raise ValueError(f"it has format {facts['format']}, not {FORMAT_VERSION}")
            grid = Grid(tuple(facts["size"]), rows * CELLS_PER_PATCH, columns * CELLS_PER_PATCH)
            objects = {label: list(shapely.from_wkb(each)) for label, each in facts["objects"].items()}
            return LabelledPicture(Features(grid, arrays["patches"], arrays["colours"]), objects)
        except (SafetensorError, shapely.errors.ShapelyError, KeyError, TypeError, ValueError) as error:
            raise PolysnapError(f"A stored picture's features cannot be read: {error}.") from None
