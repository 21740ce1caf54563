"""From the mask's outline to the object's own edge, and from that to vertices or pixels."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from polysnap.abandoning import check_wanted
from polysnap.frame import Frame
from polysnap.geometry.fitting import Track
from polysnap.geometry.outlines import contours, largest_piece, ring_track, rings_to_mask, sharpness, simple_ring, trace
from polysnap.geometry.rings import diagonal, pairwise_distances, signed_area
from polysnap.nn.runtime import mixed_precision
from polysnap.polygon_rnn.ribbon import FINEST_SPACING, Ribbon, spacing_for
from polysnap.polygon_rnn.rnn import PolygonRnn, quantile
from polysnap.segmenter.prediction import ExactPrediction, MaskPrediction
from polysnap.shapes import Points

RUN_UP = 16
"""Rows that the network walks before a ring's start and after its end, so that there is no seam."""
CLOSER_LOOK = 2.0
"""From this detail on, a large object is traced a second time, at half the spacing."""
HALF_TRUSTED_DOUBT, HALF_TRUSTED_PIXELS = 0.01, 0.5
"""A share of the diagonal and pixels, added up. Beyond it the mask's outline counts more. Set on held-out photos."""
LEAST_TRACED = 0.02
"""A hole or part of a mask with a shorter diagonal, as a share of the object's, keeps its outline."""


@dataclass(frozen=True)
class Edge:
    """A dense ring, and for each of its points the pixels between the quartiles of where the edge may be."""

    points: Points
    doubts: NDArray[np.float64]

    def doubts_along(self, path: Points) -> NDArray[np.float64]:
        step = 1 + len(self.points) // 250
        return np.asarray(self.doubts[::step][pairwise_distances(path, self.points[::step]).argmin(1)])


class Decoder:
    """The recurrent network, looking at one object."""

    def __init__(self, network: PolygonRnn, frame: Frame, prediction: MaskPrediction, detail: float = 1) -> None:
        self.network, self.prediction, self.detail, crop = network, prediction, detail, prediction.crop
        self.view = crop.window(frame.rgb)
        self.parts = [prediction.to_pixels(part) for part in trace(prediction.logits)]
        self.diagonal = diagonal(np.vstack(self.parts)) if self.parts else 0.0
        self.bounds = crop.corners

    def rings(self) -> list[Points]:
        """A simple clockwise ring for each part."""
        rings = (self.fitted(self.edge(part)) for part in self.parts)
        return [ring for ring in rings if ring is not None]

    def fitted(self, edge: Edge) -> Points | None:
        track = ring_track(edge.points, int(sharpness(edge.points).argmax()), self.diagonal, self.detail)
        track.allow_for(edge.doubts_along(track.points))
        return simple_ring(track, track.cheapest(), *self.bounds)

    def stretch(self, edge: Edge, path: Points) -> Points:
        """The vertices of a path along the edge, both ends included."""
        track = Track(path, self.diagonal, self.detail)
        track.allow_for(edge.doubts_along(track.points))
        vertices: Points = track.settled(track.cheapest()).clip(*self.bounds)
        return vertices

    def edge(self, guide: Points) -> Edge:
        """Where the object ends, near a dense ring that has it on its right."""
        spacing = spacing_for(self.diagonal)
        edge = self._traced(guide, spacing)
        if self.detail >= CLOSER_LOOK and spacing >= 2 * FINEST_SPACING:
            edge = self._traced(edge.points, spacing / 2)
        return edge

    def _traced(self, guide: Points, spacing: float) -> Edge:
        check_wanted()
        (corner, far_corner), prediction, device = self.bounds, self.prediction, self.network.prior.device
        ribbon = Ribbon.along(guide - corner, spacing)
        size, prompt = far_corner - corner, prediction.prompt
        pins, clicks = prompt.pins * size, np.vstack([prompt.positives, prompt.negatives]) * size
        cues = ribbon.rows(-RUN_UP, len(ribbon) + 2 * RUN_UP).cues(self.view, prediction.logits, pins, self.diagonal)
        with torch.inference_mode(), mixed_precision(device):
            logits = self.network(torch.from_numpy(cues[None]).to(device))[0, RUN_UP:-RUN_UP]
            inner, middle, outer = (quantile(logits, share).double().cpu().numpy() for share in (0.25, 0.5, 0.75))
        # The edge passes over no click, and where the picture's border cuts the object off, that is its edge.
        is_cut = (np.minimum(ribbon.centres, size - ribbon.centres) < 1e-3).any(1)
        room = (pairwise_distances(ribbon.centres, clicks).min(1, initial=size.sum()) - 1).clip(0) * ~is_cut / spacing
        doubts = gaussian_filter1d(np.where(is_cut, 0, outer - inner), 3, mode="wrap") * spacing
        trust = 1 / (1 + (doubts / (HALF_TRUSTED_DOUBT * self.diagonal + HALF_TRUSTED_PIXELS)) ** 4)
        points = ribbon.at((trust * middle).clip(-room, room)).clip(0, size) + corner
        if (piece := largest_piece(points)) is None:
            return Edge(ribbon.centres + corner, doubts)
        # Normals cross in a tight bend, and the loop that this makes is cut off.
        untangled = piece[:: 1 if signed_area(guide) > 0 else -1]
        return Edge(untangled, Edge(points, doubts).doubts_along(untangled))

    def sharpened(self) -> ExactPrediction:
        """With its mask in pixels, holes and all."""
        prediction = self.prediction
        rings = [prediction.to_pixels(each) for each in contours(prediction.logits)] if self.parts else []
        edges = [self.edge(each).points if diagonal(each) > LEAST_TRACED * self.diagonal else each for each in rings]
        mask = rings_to_mask(edges, prediction.score) or prediction.mask()
        return ExactPrediction(prediction.crop, prediction.prompt, prediction.logits, prediction.score, mask)
