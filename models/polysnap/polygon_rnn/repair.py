"""A drag as the mask network's prompt, and its answer as the repaired ring."""

from functools import partial

import numpy as np

from polysnap.geometry.crops import Crop
from polysnap.geometry.rings import pairwise_distances
from polysnap.geometry.splicing import drag_length, nearest_part, one_way, spliced, through, undragged
from polysnap.polygon_rnn.decoding import Decoder
from polysnap.prompts import Drag
from polysnap.segmenter.prediction import MaskPrediction
from polysnap.segmenter.prompt_encoder import CropPrompt, coverage
from polysnap.shapes import Points

MISS = 0.04
"""Of the diagonal. A mask that is this much further from the vertex than it was dragged says nothing of that place."""
SURE_DOUBT, POINTS_BESIDE = 0.006, 60
"""Of the diagonal. Beside a less sure edge, a repair only adds or only cuts, as the drag does.

On held-out COCO photos that rule doubles a repair's gain, and halves the share that do harm.
"""
VISIBLE_DOUBT, LEAST_FAVOUR, HARMLESS_SHARE = 0.012, 0.6, 0.006
"""Beside a less visible edge, the mask must vouch for a repair. On those photos that halves the harm again."""


def drag_prompt(drag: Drag, crop: Crop) -> CropPrompt:
    pins = [*(index for index in drag.pinned if index != drag.index), drag.index]
    return CropPrompt(
        pins=crop.to_unit(drag.points[pins]),
        previous=coverage(crop.to_unit(drag.points)),
        undragged=coverage(crop.to_unit(undragged(drag))),
    )


def repaired(drag: Drag, decoder: Decoder) -> Points:
    part, pin = nearest_part(decoder.parts, drag.points) if decoder.parts else None, drag.points[drag.index]
    if part is not None and pairwise_distances(pin[None], part).min() <= drag_length(drag) + MISS * decoder.diagonal:
        edge = decoder.edge(through(part, pin))
        beside = pairwise_distances(pin[None], edge.points)[0].argsort()[:POINTS_BESIDE]
        doubt = edge.doubts[beside].mean() / decoder.diagonal
        boundary = edge.points if doubt < SURE_DOUBT else one_way(drag, edge.points)
        ring = spliced(drag, boundary, partial(decoder.stretch, edge))
        if doubt < VISIBLE_DOUBT or _is_favoured(ring, drag.points, decoder.prediction):
            return ring
    return spliced(drag, None, lambda path: path)


def _is_favoured(ring: Points, old_ring: Points, prediction: MaskPrediction) -> bool:
    """Whether the mask is fairly sure of the area that changes hands, or that area is small."""
    new, old = (coverage(prediction.crop.to_unit(each)) for each in (ring, old_ring))
    gain = ((new - old) * np.tanh(prediction.logits / 2)).sum()
    return bool(gain > LEAST_FAVOUR * np.abs(new - old).sum() - HARMLESS_SHARE * old.sum())
