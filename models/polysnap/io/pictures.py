"""Image files to the pixels that the browser shows."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from io import BytesIO
from threading import Lock
from typing import BinaryIO

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from tifffile import TiffFile

from polysnap.errors import PolysnapError
from polysnap.io import tiff
from polysnap.io.limits import TOO_MANY_PIXELS, check_limits
from polysnap.io.samples import Samples, strips

Pixels = NDArray[np.uint8]

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM")
ENDINGS = {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".mpo", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
UNREAD_ENDINGS = {".dcm", ".heic", ".heif", ".j2k", ".jp2", ".jxl", ".psd", ".svg"}
UNREAD_FORMATS = {
    "HEIC": rb"....ftyp(he[iv][cxms]|m[is]f1(?!.{4,24}avif))",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "JPEG XL": rb"\0\0\0\x0cJXL |\xff\x0a",
    "DICOM": rb".{128}DICM",
    "Photoshop": rb"8BPS",
    "PDF": rb"%PDF",
    "SVG": rb"(<\?xml.*)?<svg",
}
"""By how their files start."""
LARGE_PIXELS = 20_000_000
_large_picture = Lock()  # Decoding takes up to seven bytes a pixel, so large pictures take turns.
_JPEG_END = b"\xff\xd9"
_PNG_CHANNELS = {0: 1, 2: 3, 4: 2, 6: 4}  # By the header's colour type.
# By EXIF orientation: a stored picture is upright after `cv2.flip` with this code, and then a transposition.
_FLIP_CODES = {2: 1, 3: -1, 4: 0, 6: 0, 7: -1, 8: 1}
_TRANSPOSED = (5, 6, 7, 8)


@dataclass(frozen=True)
class Header:
    format: str
    stored_size: tuple[int, int]
    orientation: int
    """The file's own EXIF tag. One that only XMP gives does not count, in browsers or in OpenCV."""

    def shown_orientation(self, turn_webp: bool = False) -> int:
        """Browsers ignore the orientation of a WebP. OpenCV 5, and so Ultralytics, do not."""
        return self.orientation if turn_webp or self.format != "WEBP" else 1

    def size(self, turn_webp: bool = False) -> tuple[int, int]:
        """(width, height) as `decode_picture` gives it."""
        return self.stored_size[::-1] if self.shown_orientation(turn_webp) in _TRANSPOSED else self.stored_size


def decode_picture(content: bytes, turn_webp: bool = False) -> Pixels:
    """Upright RGB, (height, width, 3), with transparency shown on white."""
    with _opened(BytesIO(content)) as (header, stored_rgb):
        width, height = header.stored_size
        with _large_picture if width * height > LARGE_PIXELS else nullcontext():
            rgb, orientation = stored_rgb(content), header.shown_orientation(turn_webp)
            if orientation in _FLIP_CODES:
                cv2.flip(rgb, _FLIP_CODES[orientation], dst=rgb)
            return np.asarray(cv2.transpose(rgb), np.uint8) if orientation in _TRANSPOSED else rgb


def read_header(file: BinaryIO) -> Header:
    with _opened(file) as (header, _):
        return header


def encode_picture(rgb: Pixels, ending: str = ".png") -> bytes:
    """With no orientation tag, so that all readers agree on it."""
    return cv2.imencode(ending, rgb[..., ::-1])[1].tobytes()


@contextmanager
def _opened(file: BinaryIO) -> Iterator[tuple[Header, Callable[[bytes], Pixels]]]:
    """The header, and what decodes the file's content without turning it."""
    start = file.read(512)
    file.seek(0)
    if name := next((name for name, mark in UNREAD_FORMATS.items() if re.match(mark, start, re.DOTALL)), None):
        raise PolysnapError(f"Its format is {name}, which Polysnap does not read. Convert it to JPEG or PNG.")
    try:
        yield _open_tiff(file) if start.startswith(tiff.SIGNATURES) else _open_other(file, start)
    except PolysnapError:
        raise
    except Image.DecompressionBombError:
        raise PolysnapError(TOO_MANY_PIXELS) from None
    except Exception as error:  # On a damaged header, these decoders raise anything from TypeError to struct.error.
        raise PolysnapError("It is damaged, or is not a JPEG, PNG, WebP, AVIF, GIF, BMP or TIFF file.") from error


def _open_tiff(file: BinaryIO) -> tuple[Header, Callable[[bytes], Pixels]]:
    page = TiffFile(file).pages.first
    tiff.check_page(page)
    header = Header("TIFF", (page.imagewidth, page.imagelength), int(page.tags.valueof("Orientation", 1)))
    return header, (lambda _: tiff.read_samples(page).rgb()) if tiff.has_bands(page) else _other_tiff


def _other_tiff(content: bytes) -> Pixels:
    file = BytesIO(content)
    tags = TiffFile(file).pages.first.tags
    for name, blank in (("Orientation", 1), ("XMP", b" ")):  # Pillow would turn the picture itself, by either.
        if name in tags:
            tags[name].overwrite(blank)
    return _by_pillow(Image.open(file, formats=["TIFF"]))


def _open_other(file: BinaryIO, start: bytes) -> tuple[Header, Callable[[bytes], Pixels]]:
    image = Image.open(file, formats=FORMATS)
    is_deep_png = image.format == "PNG" and start[24] == 16
    check_limits(*image.size, 2 * _PNG_CHANNELS[start[25]] if is_deep_png else 1)
    header = Header(str(image.format).replace("MPO", "JPEG"), image.size, _exif_orientation(image))
    if is_deep_png:  # Pillow would keep only the high byte of each channel.
        return header, lambda content: Samples.of(imagecodecs.png_decode(content)).rgb()
    return header, _jpeg if header.format == "JPEG" else lambda _: _by_pillow(image)


def _exif_orientation(image: Image.Image) -> int:
    exif = Image.Exif()
    try:
        exif.load(image.info.get("exif", b""))
    except (SyntaxError, ValueError):  # Browsers show a photo whose EXIF is damaged.
        return 1
    return int(exif.get(ExifTags.Base.Orientation, 1))


def _jpeg(content: bytes) -> Pixels:
    if not content.endswith(_JPEG_END):
        content = _with_end_marker(content.removesuffix(_JPEG_END[:1]))
    image = Image.open(BytesIO(content), formats=["JPEG"])
    if image.mode not in ("RGB", "L"):
        return _by_pillow(image)
    # The same pixels as Pillow's, with fewer copies.
    rgb = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    if rgb is None:
        raise ValueError("not an image")
    return np.asarray(rgb, np.uint8)


def _with_end_marker(content: bytes) -> bytes:
    """Some cameras leave it out. If pixels are missing too, the picture depends on what is put before the marker."""
    previews = []
    for filler in (b"", bytes(range(1, 255)) * 16):
        image = Image.open(BytesIO(content + filler + _JPEG_END), formats=["JPEG"])
        image.draft(None, (image.width // 4 or 1, image.height // 4 or 1))
        previews.append(image.tobytes())
    if previews[0] != previews[1]:
        raise ValueError("cut short")
    return content + _JPEG_END


def _by_pillow(image: Image.Image) -> Pixels:
    try:
        if image.mode.startswith(("I", "F")):
            return Samples.of(np.asarray(image)).rgb()
        image.load()
        rgb = np.empty((image.height, image.width, 3), np.uint8)
        for rows in strips(*image.size):
            rgb[rows] = _on_white(image.crop((0, rows.start, image.width, rows.stop)))
        return rgb
    finally:
        image.close()  # Frees Pillow's copy before turning makes another.


def _on_white(image: Image.Image) -> Pixels:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
