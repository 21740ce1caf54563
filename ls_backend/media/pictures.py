"""Image files to the pixels that the browser shows."""

from contextlib import nullcontext
from io import BytesIO
from threading import Lock

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from ls_backend import limits
from polysnap import PolysnapError

Pixels = NDArray[np.uint8]

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM")
STRIP_ROWS = 512
LARGE_PIXELS = 20_000_000
_large_picture = Lock()  # Decoding takes seven bytes a pixel, so large pictures take turns.
# By EXIF orientation: (transpose, flip rows, flip columns), which in this order take the upright picture to the stored.
_TO_STORED = {
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


def decode_picture(content: bytes) -> Pixels:
    """Upright RGB, (height, width, 3), with transparency shown on white."""
    too_large = f"It is over the limit of {limits.PIXELS // 1_000_000} megapixels."
    try:
        with Image.open(BytesIO(content), formats=FORMATS) as image:
            if image.width * image.height > limits.PIXELS:
                raise PolysnapError(too_large)
            with _large_picture if image.width * image.height > LARGE_PIXELS else nullcontext():
                return _upright_rgb(image, content)
    except PolysnapError:
        raise
    except Image.DecompressionBombError:
        raise PolysnapError(too_large) from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, cv2.error):
        raise PolysnapError("It is damaged, or is not a JPEG, PNG, WebP, AVIF, GIF, BMP or TIFF file.") from None


def _upright_rgb(image: Image.Image, content: bytes) -> Pixels:
    # Pillow turns a TIFF itself, and browsers ignore the orientation of a WebP.
    orientation = 1 if image.format in ("TIFF", "WEBP") else image.getexif().get(ExifTags.Base.Orientation, 1)
    transpose, flip_rows, flip_columns = _TO_STORED.get(orientation, (False, False, False))
    if image.mode.startswith(("I", "F")):
        image = _rescaled(np.asarray(image))
    elif image.format == "PNG" and content[24] == 16:  # Pillow would keep only the high byte of each channel.
        Image.open(BytesIO(content)).verify()  # OpenCV allocates as much as a chunk claims to hold.
        flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
        image = _rescaled(np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), flags), np.uint16))
    image.load()
    width, height = image.size
    upright = np.empty((width, height, 3) if transpose else (height, width, 3), np.uint8)
    stored = (upright.swapaxes(0, 1) if transpose else upright)[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]
    # In strips, because converting and turning a whole 48-megapixel photo would hold four copies of it.
    for top in range(0, height, STRIP_ROWS):
        stored[top : top + STRIP_ROWS] = _on_white(image.crop((0, top, width, min(top + STRIP_ROWS, height))))
    return upright


def _rescaled(values: NDArray[np.generic]) -> Image.Image:
    """Sensors often fill only 10 or 12 of the 16 bits, so the brightest value becomes white."""
    levels = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    darkest = min(levels.min(), 0)
    levels -= darkest
    levels *= 255 / (levels.max() or 1)
    return Image.fromarray(levels.round(out=levels).astype(np.uint8))


def _on_white(image: Image.Image) -> Pixels:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
