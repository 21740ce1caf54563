"""Model-labelled masks of parts, unions and things of no class, from SAM 2.1. It needs `transformers`.

python -m polysnap.training.model_labels PHOTOS... --out labelled/instances.json --minutes 20

A photo takes several seconds on a CPU, so the masks are stored as a COCO file, and a second run adds to it.
"""

import argparse
import json
import os
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from pycocotools import mask as coco_masks
from torch.nn import functional as F
from transformers import Sam2Model

from polysnap.geometry.specks import specks
from polysnap.io.pictures import decode_picture
from polysnap.nn.runtime import best_device, mixed_precision
from polysnap.segmenter.image_encoder import IMAGENET_DEVIATION, IMAGENET_MEAN

TEACHER, SIDE = "facebook/sam2.1-hiera-large", 1024
POINTS, MOST_MASKS = 32, 16
LEAST_SCORE, LEAST_STABILITY, DUPLICATE_IOU = 0.8, 0.9, 0.8
"""As in SAM's automatic mask generator, or a little looser."""
LEAST_PIXELS, LARGEST_SHARE = 400, 0.6


@torch.inference_mode()
def candidates(teacher: Any, rgb: NDArray[np.uint8], seed: int) -> NDArray[np.bool_]:
    """The confident, distinct masks of random clicks. Most are near the middle, where photos have their subjects."""
    pixels = torch.from_numpy(cv2.resize(rgb, (SIDE, SIDE))).to(teacher.device) / 255
    pixels = (pixels - pixels.new_tensor(IMAGENET_MEAN)) / pixels.new_tensor(IMAGENET_DEVIATION)
    clicks = pixels.new_tensor(np.random.default_rng(seed).beta(2, 2, (1, POINTS, 1, 2)) * SIDE)
    labels = torch.ones_like(clicks[..., 0], dtype=torch.long)
    with mixed_precision(teacher.device):
        output = teacher(pixels.permute(2, 0, 1)[None], clicks, labels, multimask_output=True)
    scores, order = output.iou_scores.flatten().sort(descending=True)
    logits = output.pred_masks[0].flatten(0, 1)[order].float()
    is_stable = (logits > 1).sum((1, 2)) >= LEAST_STABILITY * (logits > -1).sum((1, 2))
    masks = (logits > 0).flatten(1).float()
    shared, areas = masks @ masks.T, masks.sum(1)
    is_good = (scores >= LEAST_SCORE) & is_stable & (masks.mean(1) <= LARGEST_SHARE)
    is_good &= masks.mean(1) * rgb[..., 0].size >= LEAST_PIXELS
    repeats = (shared > DUPLICATE_IOU * (areas + areas[:, None] - shared)) & is_good
    kept = logits[is_good & ~repeats.tril(-1).any(1)][:MOST_MASKS]
    masks_in_photo: NDArray[np.bool_] = (F.interpolate(kept[:, None], rgb.shape[:2], mode="bicubic") > 0).cpu().numpy()
    return masks_in_photo[:, 0]


def cleaned(mask: NDArray[np.bool_]) -> Any:
    """In COCO's run-length form."""
    rle = coco_masks.encode(np.asfortranarray(mask ^ specks(mask, np.zeros_like(mask)), np.uint8))
    return rle | {"counts": rle["counts"].decode()}


def label(photos: list[Path], out: Path, minutes: float, teacher: str) -> None:
    model: Any = Sam2Model.from_pretrained(teacher)
    model, deadline = model.to(best_device()), time.monotonic() + 60 * minutes
    empty = {"info": {"description": f"Model-labelled by {teacher}"}, "categories": [{"id": 1, "name": "anything"}]}
    coco: Any = json.loads(out.read_text()) if out.exists() else empty | {"images": [], "annotations": []}
    done = {image["file_name"] for image in coco["images"]}
    for index in np.random.default_rng(0).permutation(len(photos)).tolist():
        name = os.path.relpath(photos[index], out.parent)
        if name in done or time.monotonic() > deadline:
            continue
        rgb, image_id = decode_picture(photos[index].read_bytes()), len(coco["images"]) + 1
        coco["images"].append({"id": image_id, "file_name": name, "width": rgb.shape[1], "height": rgb.shape[0]})
        for mask in candidates(model, rgb, index):
            ids = {"id": len(coco["annotations"]) + 1, "image_id": image_id, "category_id": 1}
            coco["annotations"].append(ids | {"segmentation": cleaned(mask), "uncorrected": True})
        out.write_text(json.dumps(coco))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--teacher", default=TEACHER)
    label(**vars(parser.parse_args()))
