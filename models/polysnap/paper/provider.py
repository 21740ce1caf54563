from pathlib import Path

import numpy as np

from polysnap.cache import BoundedCache
from polysnap.errors import PolysnapError
from polysnap.frame import Frame
from polysnap.geometry.crops import Crop
from polysnap.geometry.outlines import polygon_to_mask
from polysnap.geometry.rings import is_simple
from polysnap.geometry.splicing import is_nudge
from polysnap.nn import runtime
from polysnap.nn.weights_file import read_header, read_into
from polysnap.options import DEFAULTS, Options
from polysnap.paper.decoding import Pen, encode_crop
from polysnap.paper.grid import crop_around, quantised
from polysnap.paper.networks import RECIPE, ObjectFeatures, PaperNetworks
from polysnap.paper.repair import repaired
from polysnap.prompts import Box, Drag, Prompt
from polysnap.shapes import Mask, Points, Polygon, as_ring

FEATURE_CACHE_BYTES = 16 << 20


class PaperProvider:
    """The 2017 model. It takes boxes and drags, and no options. See `polysnap.Provider` for its methods."""

    def __init__(self, weights: Path) -> None:
        if (recipe := read_header(weights).recipe) != RECIPE:
            raise PolysnapError(f"{weights} holds the {recipe} recipe's model. This needs the {RECIPE} recipe's.")
        self.networks = PaperNetworks(runtime.best_device()).requires_grad_(False)
        read_into(self.networks, weights)
        self._features = BoundedCache[ObjectFeatures](
            FEATURE_CACHE_BYTES, lambda features: sum(part.nbytes for part in features)
        )

    def polygons(self, frame: Frame, prompt: Prompt, options: Options = DEFAULTS) -> list[Polygon]:
        if prompt.box is None or prompt.clicks:
            raise PolysnapError("The paper's model takes no clicks. Draw a box, then drag the vertices that are wrong.")
        if not np.ptp(prompt.box.corners.clip(0, frame.size), axis=0).all():
            return []
        crop = crop_around(prompt.box.corners, frame.size)
        polygon = self._pen(frame, crop).draw().polygon(crop)
        return [polygon] if polygon else []

    def mask(self, frame: Frame, prompt: Prompt, options: Options = DEFAULTS) -> Mask | None:
        masks = (polygon_to_mask(polygon, frame.size) for polygon in self.polygons(frame, prompt, options))
        return next((mask for mask in masks if mask.pixels.any()), None)

    def repair(self, frame: Frame, drag: Drag, options: Options = DEFAULTS) -> Polygon:
        if is_nudge(drag) and is_simple(drag.points):
            return drag.unrepaired()
        crop = crop_around(drag.points, frame.size)
        pen = self._pen(frame, crop)
        return Polygon(repaired(drag, pen, crop), pen.confidence)

    def corrected(self, frame: Frame, box: Box, truth_ring: Points, threshold: int) -> tuple[Polygon, int]:
        """The polygon that the paper's simulated annotator ends with, and how many corrections it made.

        `threshold` is in cells of the 28 x 28 grid. An outline too thin to have an area there becomes the box.
        """
        crop = crop_around(box.corners, frame.size)
        pen = self._pen(frame, crop)
        corrections = pen.draw_corrected(quantised(crop.to_unit(as_ring(truth_ring))), threshold)
        return pen.polygon(crop) or Polygon(box.corners.clip(0, frame.size), 0), corrections

    def _pen(self, frame: Frame, crop: Crop) -> Pen:
        return Pen(
            self.networks, self._features.get((frame.key, crop), lambda: encode_crop(self.networks, frame.rgb, crop))
        )
