"""A task's picture and depth as files that training programs read as the annotator saw them."""

import re
from io import BytesIO
from pathlib import PurePosixPath

import cv2
import numpy as np

from ls_backend.protocol.regions import Size
from polysnap.datasets.image_files import path_in
from polysnap.io.pictures import decode_picture, encode_picture, read_header

ENDINGS = {"JPEG": ".jpg", "PNG": ".png", "WEBP": ".webp", "BMP": ".bmp", "TIFF": ".tif"}
_TURNED_BY_XMP = re.compile(rb'tiff:Orientation(="|>)[2-8]')


def image_file(content: bytes, for_opencv: bool) -> tuple[bytes, str, Size]:
    """Its content, ending and size. Readers differ on orientation tags, so a picture that has one is saved upright."""
    header, rgb = read_header(BytesIO(content)), decode_picture(content)
    is_plain = header.format in ENDINGS and header.orientation == 1 and not _TURNED_BY_XMP.search(content)
    if is_plain and for_opencv and header.format != "JPEG":  # It would show 12 bits of 16 as black.
        seen = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB)
        is_plain = seen is not None and np.array_equal(seen, rgb)
    if is_plain:
        return content, ENDINGS[header.format], header.size()
    ending = ".jpg" if header.format == "JPEG" else ".png"
    return encode_picture(rgb, ending), ending, header.size()


def depth_ending(content: bytes, reference: str) -> str:
    ending = ".npy" if content.startswith(b"\x93NUMPY") else _name(reference).suffix
    return ending if re.fullmatch(r"\.\w{3,4}", ending) else ".png" * content.startswith(b"\x89PNG")


def stem_of(reference: str) -> str:
    """Fit for any file system."""
    return re.sub(r"[^\w-]+", "_", _name(reference).stem)[:50]


def _name(reference: str) -> PurePosixPath:
    return PurePosixPath("" if reference.startswith("data:") else path_in(reference))
