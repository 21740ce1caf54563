"""Vertex by vertex: unaided, or with the paper's simulated annotator."""

from statistics import fmean

import numpy as np
import shapely
import torch
from numpy.typing import NDArray

from polysnap.geometry.crops import Crop
from polysnap.nn.runtime import mixed_precision
from polysnap.paper.grid import CELLS, END, MAX_STEPS, NEAR, SIDE, Cells, chessboard, places
from polysnap.paper.networks import ObjectFeatures, PaperNetworks, fed_after
from polysnap.shapes import Polygon


def encode_crop(networks: PaperNetworks, rgb: NDArray[np.uint8], crop: Crop) -> ObjectFeatures:
    with torch.inference_mode(), mixed_precision(networks.device):
        features: ObjectFeatures = networks(crop.cut(rgb, SIDE)[None])
    return features


class Pen:
    """One polygon being drawn. `choice` is the model's next cell or END; `add` takes that or a correction."""

    def __init__(self, networks: PaperNetworks, features: ObjectFeatures) -> None:
        self.cells: list[int] = []
        self.choice = int(features.vertices.argmax())
        self._networks, self._gates = networks, features.gates
        self._state = networks.recurrent.start(features.gates)
        self._confidences: list[float] = []

    def add(self, cell: int) -> None:
        self.cells.append(cell)
        with torch.inference_mode(), mixed_precision(self._networks.device):
            fed = torch.tensor([fed_after(self.cells)], device=self._networks.device)
            logits, self._state = self._networks.recurrent.step(self._gates, fed, self._state)
        chances = logits[0].softmax(0).cpu().numpy()
        # A vertex is taught spread over the cells near it and the end token is not, so it is their sum that competes.
        likeliest = int(chances[:END].argmax())
        near = chances[:END][chessboard(np.arange(END), likeliest) <= NEAR].sum()
        self.choice = END if chances[END] > near else likeliest
        self._confidences.append(min(1.0, float(max(near, chances[END]))))

    @property
    def confidence(self) -> float:
        """The mean probability that a step gave to its choice and the cells near it."""
        return fmean(self._confidences)

    def draw(self) -> "Pen":
        while self.choice != END and len(self.cells) < MAX_STEPS:
            self.add(self.choice)
        return self

    def draw_corrected(self, truth: Cells, threshold: int) -> int:
        """Follows the true vertices from the one nearest the first choice, and returns the count of corrections.

        A choice further than `threshold` from the true vertex of its step is replaced by it. Ending too early and
        failing to end are corrected too.
        """
        corrections = 0
        for wanted in np.roll(truth, -int(chessboard(truth, self.choice).argmin())).tolist():
            is_wrong = self.choice == END or bool(chessboard(self.choice, wanted) > threshold)
            corrections += is_wrong
            self.add(wanted if is_wrong else self.choice)
        return corrections + (self.choice != END)

    def polygon(self, crop: Crop) -> Polygon | None:
        """The largest simple piece of what was drawn, in the frame's pixels, or None if it has no area."""
        if len(self.cells) < 3:
            return None
        # Whole numbers keep vertices on a line exactly so.
        drawn = shapely.make_valid(shapely.Polygon(places(self.cells)), method="structure", keep_collapsed=False)
        largest = max(shapely.get_parts(drawn), key=shapely.area, default=None)
        if largest is None or largest.is_empty:
            return None
        outline = shapely.orient_polygons(shapely.simplify(shapely.Polygon(largest.exterior), 1e-9))
        ring = crop.to_pixels((shapely.get_coordinates(outline)[:-1] + 0.5) / CELLS)
        return Polygon(ring, self.confidence)
