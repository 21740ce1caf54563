"""What a click settles, whatever the network thinks."""

from dataclasses import replace

import cv2
import numpy as np

from polysnap.geometry.crops import cells_at
from polysnap.geometry.specks import specks
from polysnap.segmenter.prediction import Logits, MaskPrediction
from polysnap.segmenter.prompt_encoder import spots
from polysnap.shapes import Points

CLICKED_LOGIT, CLICK_RADIUS = 2, 0.04
WIDEST_GAP = 0.3
"""Between the parts of one object, as a share of the square root of the clicked area."""


def obeying_clicks(prediction: MaskPrediction) -> MaskPrediction:
    """The network can outvote a click, but to the annotator that is a click that did nothing."""
    logits, prompt = prediction.logits, prediction.prompt
    clicked = np.zeros(logits.shape, np.bool_)
    for points, sign in ((prompt.positives, 1), (prompt.negatives, -1)):
        clicked[cells_at(points)] = True
        for point in points:
            if (lack := CLICKED_LOGIT - sign * logits[cells_at(point)]) > 0:
                logits = logits + spots(point[None], CLICK_RADIUS) * np.float32(sign * lack / 2)
    if len(prompt.positives) and prompt.box is None and prompt.previous is None:
        logits = _without_lookalikes(logits, prompt.positives)
    return replace(prediction, logits=np.where(specks(logits > 0, clicked), -logits, logits))


def _without_lookalikes(logits: Logits, clicks: Points) -> Logits:
    """With no box to bound the object, a part far from every clicked one is likelier another of its kind."""
    _, parts = cv2.connectedComponents((logits > 0).view(np.uint8))
    clicked = np.isin(parts, parts[cells_at(clicks)]) & (parts > 0)
    gaps = cv2.distanceTransform((~clicked).view(np.uint8), cv2.DIST_L2, 3)
    near = np.isin(parts, parts[gaps <= WIDEST_GAP * np.sqrt(clicked.sum())])
    return np.where(near, logits, -np.abs(logits))
