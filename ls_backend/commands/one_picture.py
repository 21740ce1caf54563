"""What `polysnap predict` does: typed-in prompts to shapes, and shapes to JSON and to an overlay."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as coco_masks

import polysnap
from polysnap import Box, Click, Frame, Mask, Options, Polygon, PolysnapError, Prompt
from polysnap.geometry.outlines import mask_to_polygons
from polysnap.io.overlay import overlay
from polysnap.rgbd.nearest import nearest_object

Parts = Sequence[Polygon | Mask]
"""One object: its polygons, or its one mask. Empty if nothing was found."""


def parse_prompts(boxes: list[str], points: list[str], negatives: list[str], frame: Frame) -> list[Prompt]:
    """One for each object. None at all asks for the nearest object."""
    clicks = (*(_click(text, True, frame) for text in points), *(_click(text, False, frame) for text in negatives))
    if len(boxes) > 1 and clicks:
        raise PolysnapError("Points describe one object, so give at most one --box with them.")
    if not (boxes or points) and (negatives or frame.depth is None):
        raise PolysnapError("Say what to outline, with --box X,Y,WIDTH,HEIGHT or --point X,Y.")
    return [Prompt(_box(text, frame), clicks) for text in boxes] or ([Prompt(None, clicks)] if clicks else [])


def _box(text: str, frame: Frame) -> Box:
    box = Box(*_numbers(text, "X,Y,WIDTH,HEIGHT"))
    if not np.ptp(box.corners.clip(0, frame.size), axis=0).all():
        raise PolysnapError(f"The box {text} covers nothing of the {frame.size[0]} x {frame.size[1]} image.")
    return box


def _click(text: str, positive: bool, frame: Frame) -> Click:
    (x, y), (width, height) = _numbers(text, "X,Y"), frame.size
    if not (0 <= x <= width and 0 <= y <= height):
        raise PolysnapError(f"The point {text} is outside the {width} x {height} image.")
    return Click(x, y, positive)


def _numbers(text: str, form: str) -> list[float]:
    try:
        return [float(word) for word, _ in zip(text.replace(",", " ").split(), form.split(","), strict=True)]
    except ValueError:
        raise PolysnapError(f"{text!r} is not {form} in pixels.") from None


def find_objects(
    frame: Frame, prompts: list[Prompt], provider: str, weights: Path | None, options: Options, as_mask: bool
) -> list[Parts]:
    if not prompts:
        nearest = nearest_object(frame, options)
        return [[] if nearest is None else [nearest] if as_mask else mask_to_polygons(nearest, options.detail)]
    model = polysnap.load(provider, weights)
    polysnap.tune_process()
    if as_mask:
        return [[mask] if (mask := model.mask(frame, prompt, options)) else [] for prompt in prompts]
    return [model.polygons(frame, prompt, options) for prompt in prompts]


def as_json(objects: list[Parts], size: tuple[int, int], as_mask: bool) -> dict[str, Any]:
    def described(parts: Parts) -> dict[str, Any]:
        score = round(float(parts[0].score), 4) if parts else None
        if as_mask:
            return {"score": score, "mask": next((_rle(part, size) for part in parts if isinstance(part, Mask)), None)}
        rings = [part.points.round(2).tolist() for part in parts if isinstance(part, Polygon)]
        return {"score": score, "polygons": rings}

    return {"width": size[0], "height": size[1], "objects": [described(parts) for parts in objects]}


def _rle(mask: Mask, size: tuple[int, int]) -> dict[str, Any]:
    encoded = coco_masks.encode(np.asfortranarray(mask.in_frame(*size), np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def check_overlay_path(path: Path, inputs: list[Path]) -> None:
    if path.exists() and any(map(path.samefile, inputs)):
        raise PolysnapError(f"{path} is an input. Choose another --overlay.")
    if Image.registered_extensions().get(path.suffix.lower()) not in Image.SAVE:
        raise PolysnapError(f"The overlay {path} needs a picture's ending, such as .png or .jpg.")


def save_overlay(path: Path, frame: Frame, objects: list[Parts]) -> None:
    rings = [part.points for parts in objects for part in parts if isinstance(part, Polygon)]
    masks = [part.in_frame(*frame.size) for parts in objects for part in parts if isinstance(part, Mask)]
    try:
        Image.fromarray(overlay(frame.rgb, rings, masks)).save(path)
    except OSError as error:
        raise PolysnapError(f"{path} cannot be written: {error.strerror or error}.") from None
