"""Image files to the pixels that the browser shows."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BytesIO
from threading import Lock
from typing import BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from polysnap.errors import PolysnapError
from polysnap.frame import MAX_PIXELS

Pixels = NDArray[np.uint8]

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM")
STRIP_ROWS = 512
LARGE_PIXELS = 20_000_000
_large_picture = Lock()  # Decoding takes up to seven bytes a pixel, so large pictures take turns.
_OPENCV_RGB = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
# By EXIF orientation: a stored picture is upright after `cv2.flip` with this code, and then a transposition.
_FLIP_CODES = {2: 1, 3: -1, 4: 0, 6: 0, 7: -1, 8: 1}
_TRANSPOSED = (5, 6, 7, 8)


def decode_picture(content: bytes) -> Pixels:
    """Upright RGB, (height, width, 3), with transparency shown on white."""
    with _opened(BytesIO(content)) as image:
        is_large = image.width * image.height > LARGE_PIXELS
        with _large_picture if is_large else nullcontext():
            return _upright_rgb(image, content)


def upright_size(file: BinaryIO) -> tuple[int, int]:
    """(width, height) as `decode_picture` gives it, from the header alone."""
    with _opened(file) as image:
        # Asked for EXIF that its header lacks, Pillow would decode a whole PNG.
        is_turned = "exif" in image.info and _orientation(image) in _TRANSPOSED
        return (image.height, image.width) if is_turned else image.size


@contextmanager
def _opened(file: BinaryIO) -> Iterator[Image.Image]:
    too_large = f"It is over the limit of {MAX_PIXELS // 1_000_000} megapixels."
    try:
        with Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise PolysnapError(too_large)
            yield image
    except PolysnapError:
        raise
    except Image.DecompressionBombError:
        raise PolysnapError(too_large) from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, cv2.error):
        raise PolysnapError("It is damaged, or is not a JPEG, PNG, WebP, AVIF, GIF, BMP or TIFF file.") from None


def _orientation(image: Image.Image) -> int:
    # Pillow turns a TIFF itself, and browsers ignore the orientation of a WebP.
    return 1 if image.format in ("TIFF", "WEBP") else image.getexif().get(ExifTags.Base.Orientation, 1)


def _upright_rgb(image: Image.Image, content: bytes) -> Pixels:
    orientation = _orientation(image)
    rgb = _stored_rgb(image, content)
    image.close()  # Frees Pillow's copy before turning makes another.
    if orientation in _FLIP_CODES:
        cv2.flip(rgb, _FLIP_CODES[orientation], dst=rgb)
    return np.asarray(cv2.transpose(rgb), np.uint8) if orientation in _TRANSPOSED else rgb


def _stored_rgb(image: Image.Image, content: bytes) -> Pixels:
    if image.format in ("JPEG", "MPO") and image.mode in ("RGB", "L"):  # The same pixels as Pillow's, with no copies.
        return np.asarray(_decoded_by_opencv(content, _OPENCV_RGB), np.uint8)
    if image.mode.startswith(("I", "F")):
        image = _rescaled(np.asarray(image))
    elif image.format == "PNG" and content[24] == 16:  # Pillow would keep only the high byte of each channel.
        Image.open(BytesIO(content)).verify()  # OpenCV allocates as much as a chunk claims to hold.
        image = _rescaled(_decoded_by_opencv(content, _OPENCV_RGB | cv2.IMREAD_ANYDEPTH))
    image.load()
    width, height = image.size
    rgb = np.empty((height, width, 3), np.uint8)
    # In strips, because converting a whole 48-megapixel photo would hold several copies of it.
    for top in range(0, height, STRIP_ROWS):
        rgb[top : top + STRIP_ROWS] = _on_white(image.crop((0, top, width, min(top + STRIP_ROWS, height))))
    return rgb


def _decoded_by_opencv(content: bytes, flags: int) -> NDArray[np.generic]:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if pixels is None:
        raise ValueError("not an image")
    return pixels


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
