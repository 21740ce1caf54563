"""The Bitmask tag's encoding: a data URL of a PNG of the whole frame, black on the object and transparent elsewhere."""

import base64
from io import BytesIO

import cv2
import numpy as np
from PIL import Image

from polysnap import Mask, PolysnapError

_START = "data:image/png;base64,"


def encode(mask: Mask, size: tuple[int, int]) -> str:
    rgba = np.zeros((size[1], size[0], 4), np.uint8)
    rows, columns = mask.pixels.shape
    rgba[mask.top : mask.top + rows, mask.left : mask.left + columns, 3] = mask.pixels * np.uint8(255)
    return _START + base64.b64encode(cv2.imencode(".png", rgba)[1].tobytes()).decode()


def decode(url: str, size: tuple[int, int]) -> Mask | None:
    """The tightest window round the pixels that are more than half opaque, or None if there are none."""
    try:
        with Image.open(BytesIO(base64.b64decode(url.removeprefix(_START))), formats=["PNG"]) as image:
            if image.size != size:
                raise ValueError("another size")
            alpha = (image if image.mode == "RGBA" else image.convert("RGBA")).getchannel("A")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise PolysnapError("The bitmask is not a PNG of this image's size.") from None
    opaque = np.asarray(alpha) > 127
    left, top, width, height = cv2.boundingRect(opaque.view(np.uint8))
    return Mask(opaque[top : top + height, left : left + width].copy(), left, top) if width else None
