"""What a click settles, whatever the network thinks."""

import cv2
import numpy as np
from numpy.typing import NDArray

from polysnap.geometry.crops import cells_at
from polysnap.segmenter.prompt_encoder import CropPrompt, spots
from polysnap.shapes import Points

Logits = NDArray[np.float32]

CLICKED_LOGIT, CLICK_RADIUS = 2, 4
WIDEST_GAP = 0.3
"""Between the parts of one object, as a share of the square root of the clicked area."""


def obeying_clicks(logits: Logits, hints: CropPrompt) -> Logits:
    """The network can outvote a click, but to the annotator that is a click that did nothing."""
    for points, sign in ((hints.positives, 1), (hints.negatives, -1)):
        for point in points:
            if (lack := CLICKED_LOGIT - sign * logits[cells_at(point)]) > 0:
                logits = logits + spots(point[None], CLICK_RADIUS) * np.float32(sign * lack / 2)
    is_clicked_afresh = len(hints.positives) and hints.box is None and hints.previous is None
    return _without_lookalikes(logits, hints.positives) if is_clicked_afresh else logits


def _without_lookalikes(logits: Logits, clicks: Points) -> Logits:
    """With no box to bound the object, a part far from every clicked one is likelier another of its kind."""
    _, parts = cv2.connectedComponents((logits > 0).view(np.uint8))
    clicked = np.isin(parts, parts[cells_at(clicks)]) & (parts > 0)
    gaps = cv2.distanceTransform((~clicked).view(np.uint8), cv2.DIST_L2, 3)
    near = np.isin(parts, parts[gaps <= WIDEST_GAP * np.sqrt(clicked.sum())])
    return np.where(near, logits, -np.abs(logits))
