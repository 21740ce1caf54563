"""What a box gives with no learning."""

import cv2
import numpy as np

from polysnap.evaluation.subjects import Subject
from polysnap.prompts import Box
from polysnap.shapes import Mask, Points

SQUARE_BOX_SCALE = 0.8
GRABCUT_CONTEXT, GRABCUT_SIDE, GRABCUT_ROUNDS = 0.075, 448, 2


def square_box(box: Box) -> Points:
    """The paper's SquareBox: the box at 80% of its width and height."""
    centre = box.corners.mean(0)
    ring: Points = centre + SQUARE_BOX_SCALE * (box.corners - centre)
    return ring


def grabcut(subject: Subject) -> Mask:
    """OpenCV's GrabCut from the exact box alone, on the paper's crop round it."""
    corner, size = np.reshape(subject.bounds, (2, 2))
    margin = np.ceil(GRABCUT_CONTEXT * size).astype(int)
    (left, top), (right, bottom) = np.clip([corner - margin, corner + size + margin], 0, subject.frame.size).tolist()
    window = subject.frame.rgb[top:bottom, left:right]
    in_box = np.zeros(window.shape[:2], np.uint8)
    in_box[corner[1] - top :, corner[0] - left :][: size[1], : size[0]] = 1

    # Small windows are enlarged, because GrabCut's price on an outline's length erases an object of few pixels.
    scale = GRABCUT_SIDE / max(in_box.shape)
    seen = np.ceil(np.array(in_box.shape[::-1]) * scale).astype(int).tolist()
    labels = cv2.resize(in_box, seen, interpolation=cv2.INTER_NEAREST_EXACT) * np.uint8(cv2.GC_PR_FGD)
    if labels.all() or not labels.any():  # It needs pixels of both kinds to learn their colours from.
        return Mask(in_box.view(np.bool_), left, top)
    cv2.setRNGSeed(0)
    colours = cv2.resize(window, seen, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    models = np.zeros((2, 1, 65))
    cv2.grabCut(colours, labels, (0, 0, 0, 0), models[0], models[1], GRABCUT_ROUNDS, cv2.GC_INIT_WITH_MASK)
    found = cv2.resize((labels == cv2.GC_PR_FGD).astype(np.float32), in_box.shape[::-1])
    return Mask(np.asarray(found > 0.5), left, top)
