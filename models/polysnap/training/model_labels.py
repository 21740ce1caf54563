"""Model-labelled masks of parts, unions and things of no class, from SAM 2.1 large. It needs `transformers`.

python -m polysnap.training.model_labels PHOTOS... --out labelled/instances.json --minutes 20

A photo takes several seconds on a CPU, so the masks are stored as a COCO file, and a second run adds to it.
"""

import argparse
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from pycocotools import mask as coco_masks
from skimage.morphology import remove_small_holes, remove_small_objects
from torch.nn import functional as F
from transformers import Sam2Model

from polysnap.io.pictures import decode_picture

TEACHER, SIDE = "facebook/sam2.1-hiera-large", 1024
POINTS, POINTS_PER_PASS = 40, 8
LEAST_SCORE, LEAST_STABILITY, DUPLICATE_IOU = 0.8, 0.9, 0.8
"""As in SAM's automatic mask generator, or a little looser."""
LEAST_PIXELS, LARGEST_SHARE, SPECK_SHARE = 400, 0.6, 0.02


@torch.inference_mode()
def candidates(teacher: Any, rgb: NDArray[np.uint8], seed: int) -> Iterator[tuple[float, NDArray[np.bool_]]]:
    """The confident masks of random clicks, most of them near the middle, where photos have their subjects."""
    pixels = (cv2.resize(rgb, (SIDE, SIDE)) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    embeddings = teacher.get_image_embeddings(torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None])
    clicks = torch.tensor(np.random.default_rng(seed).beta(2, 2, (1, POINTS, 1, 2)) * SIDE, dtype=torch.float32)
    for points in clicks.split(POINTS_PER_PASS, dim=1):
        labels = torch.ones(points.shape[:3], dtype=torch.long)
        output = teacher(image_embeddings=embeddings, input_points=points, input_labels=labels, multimask_output=True)
        for logits, score in zip(output.pred_masks[0].flatten(0, 1).float(), output.iou_scores.flatten(), strict=True):
            if score >= LEAST_SCORE and (logits > 1).sum() >= LEAST_STABILITY * (logits > -1).sum():
                yield float(score), (F.interpolate(logits[None, None], rgb.shape[:2], mode="bicubic") > 0)[0, 0].numpy()


def distinct_masks(teacher: Any, rgb: NDArray[np.uint8], seed: int) -> list[Any]:
    """In COCO's run-length form."""
    kept: list[Any] = []
    for _, mask in sorted(candidates(teacher, rgb, seed), key=lambda candidate: -candidate[0]):
        if not LEAST_PIXELS <= mask.sum() <= LARGEST_SHARE * mask.size:
            continue
        speck = int(SPECK_SHARE * mask.sum())
        clean = remove_small_holes(remove_small_objects(mask, max_size=speck), max_size=speck // 4)
        rle = coco_masks.encode(np.asfortranarray(clean, np.uint8))
        if not kept or coco_masks.iou([rle], kept, [0] * len(kept)).max() < DUPLICATE_IOU:
            kept.append(rle)
    return kept


def label(photos: list[Path], out: Path, minutes: float) -> None:
    teacher, deadline = Sam2Model.from_pretrained(TEACHER), time.monotonic() + 60 * minutes
    empty = {"info": {"description": f"Model-labelled by {TEACHER}"}, "categories": [{"id": 1, "name": "anything"}]}
    coco: Any = json.loads(out.read_text()) if out.exists() else empty | {"images": [], "annotations": []}
    done = {image["file_name"] for image in coco["images"]}
    for index in np.random.default_rng(0).permutation(len(photos)).tolist():
        name = os.path.relpath(photos[index], out.parent)
        if name in done or time.monotonic() > deadline:
            continue
        rgb, image_id = decode_picture(photos[index].read_bytes()), len(coco["images"]) + 1
        with torch.autocast("cpu", torch.bfloat16):
            masks = distinct_masks(teacher, rgb, index)
        coco["images"].append({"id": image_id, "file_name": name, "width": rgb.shape[1], "height": rgb.shape[0]})
        for rle in masks:
            ids = {"id": len(coco["annotations"]) + 1, "image_id": image_id, "category_id": 1}
            coco["annotations"].append(ids | {"segmentation": rle | {"counts": rle["counts"].decode()}})
        out.write_text(json.dumps(coco))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=20)
    label(**vars(parser.parse_args()))
