"""Depth files, as sensors and data sets save them, to the array that a `Frame` takes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import cv2
import numpy as np
import OpenEXR
from numpy.typing import NDArray
from PIL import Image
from tifffile import TiffFile

from polysnap.errors import PolysnapError
from polysnap.frame import MAX_PIXELS
from polysnap.io import tiff
from polysnap.io.limits import check_limits

ASPECT_TOLERANCE = 0.02
SATURATION = (2047, 4095, 32767, 65504, 65535)
"""The top of 11, 12, 15 and 16 bits and of half floats, which sensors write for "out of range"."""
RENDERED_BACKGROUND = 1e9
SMOOTH_SIDE = 1280
COLOUR_MAPPED = (
    "The depth file is a colour-mapped picture, which does not hold distances. "
    "Export the raw depth, for example as a 16-bit PNG."
)


def read_depth(data: bytes, size: tuple[int, int], disparity: bool = False) -> NDArray[np.float32]:
    """Depth at the photo's `size`, (width, height). Near is small, and NaN is no reading."""
    depth = decode_depth(data, disparity)
    check_aspect(depth, size)
    return _resize(np.reciprocal(depth, out=depth) if disparity else depth, size)


def decode_depth(data: bytes, disparity: bool = False) -> NDArray[np.float32]:
    """The file's own positive values at its own size, with NaN for every kind of hole."""
    try:
        stored = _one_channel(_decode(data))
    except PolysnapError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large() from error
    except Exception as error:  # On a damaged header, these decoders raise anything from TypeError to TokenError.
        raise PolysnapError(
            "The depth file is damaged, holds Python objects, or is not PNG, JPEG, TIFF, PGM, PFM, EXR, npy or npz."
        ) from error
    with np.errstate(over="ignore"):
        values, is_8_bit = np.require(stored, np.float32, ["C", "W"]), stored.dtype == np.uint8
    del stored  # At the limit, each copy is hundreds of megabytes.
    known = values > 0
    known &= values < RENDERED_BACKGROUND
    top = values.max(where=known, initial=0)
    # In 8-bit disparity, 255 is the nearest thing in the picture.
    if top in SATURATION or (top == 255 and is_8_bit and not disparity):
        known &= values < top
    if not known.any() and (values < 0).mean() > 0.5 and len(np.unique(values[values < 0])) > 1:
        raise PolysnapError("The depth values are negative. Save distances from the camera as positive numbers.")
    values[~known] = np.nan
    return values


def check_aspect(depth: NDArray[np.float32], size: tuple[int, int]) -> None:
    rows, columns = depth.shape
    if abs(math.log(columns / rows * size[1] / size[0])) > ASPECT_TOLERANCE:
        raise PolysnapError(
            f"The depth ({columns} x {rows}) has another aspect ratio than the photo ({size[0]} x {size[1]}). "
            "Export depth that is registered to the colour camera and turned the same way."
        )


def _decode(data: bytes) -> NDArray[Any]:
    if data.startswith(b"\x93NUMPY"):
        return np.asarray(np.load(BytesIO(data), allow_pickle=False))
    if data.startswith(b"PK"):
        return _decode_npz(data)
    if data.startswith(b"v/1\x01"):
        return _decode_exr(data)
    if data.startswith(tiff.SIGNATURES):
        return _decode_tiff(data)
    if not data.startswith(b"PF"):  # Pillow knows no three-channel PFM, and that is never compressed.
        picture = Image.open(BytesIO(data))
        _check_size(*picture.size, 2 * len(picture.getbands()))
        picture.verify()  # OpenCV allocates as much as a PNG chunk claims to hold.
    # Not Pillow, which cuts 16-bit RGB down to 8 bits.
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if pixels is None:
        raise ValueError("not an image")
    if data.startswith(b"P5"):  # Kinect recorders write little-endian PGM, against its specification.
        return min(pixels, pixels.byteswap(), key=_roughness)
    return pixels


def _decode_tiff(data: bytes) -> NDArray[Any]:
    page = TiffFile(BytesIO(data)).pages.first
    with _as_depth_file():
        tiff.check_page(page)
    samples = tiff.read_samples(page)
    if not tiff.has_bands(page):
        raise PolysnapError(COLOUR_MAPPED)
    if samples.no_data is not None:
        samples.bands[samples.bands == samples.no_data] = 0
    return samples.bands


def _roughness(pixels: NDArray[Any]) -> float:
    return float(np.log1p(np.abs(np.diff(pixels[::8].astype(np.float32)))).sum())


def _decode_npz(data: bytes) -> NDArray[Any]:
    with ZipFile(BytesIO(data)) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        likely = [name for name in names if name.lower() in ("depth", "disparity")] or names
        if len(likely) != 1:
            raise PolysnapError(f"The npz file needs one array named 'depth'. It has: {', '.join(names)[:200]}.")
        member = archive.getinfo(likely[0] + ".npy")
        _check_pixels(member.file_size // 4)
        return np.asarray(np.load(archive.open(member), allow_pickle=False))


def _decode_exr(data: bytes) -> NDArray[Any]:
    headers = [part.header for part in OpenEXR.File(BytesIO(data), header_only=True).parts]
    for header in headers:
        low, high = header["dataWindow"]
        _check_pixels(math.prod((high - low + 1).tolist()) * math.ceil(len(header["channels"]) / 4) * len(headers))
    channels = OpenEXR.File(BytesIO(data), separate_channels=True).channels()
    named = [name for name in channels if name == "Z" or "depth" in name.lower()]
    return np.dstack([channels[name].pixels for name in named[:1] or channels if name != "A"])


def _one_channel(stored: NDArray[Any]) -> NDArray[Any]:
    pixels = np.squeeze(stored) if stored.ndim > 2 else stored
    is_picture = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if pixels.dtype.kind not in "uif" or not is_picture or not pixels.size:
        raise PolysnapError(f"Depth must be numbers of shape (height, width), not {stored.dtype} of {stored.shape}.")
    _check_size(pixels.shape[1], pixels.shape[0])
    if pixels.ndim == 2:
        return pixels
    sample = np.nan_to_num(pixels[::4, ::4, :3].astype(np.float32), posinf=0, neginf=0)
    if np.ptp(sample, axis=2).mean() > 0.02 * np.abs(sample).mean():
        raise PolysnapError(COLOUR_MAPPED)
    return pixels[..., 0]


@contextmanager
def _as_depth_file() -> Iterator[None]:
    try:
        yield
    except PolysnapError as error:
        raise PolysnapError(f"The depth file is too large. {error}") from None


def _check_size(width: int, height: int, pixel_bytes: int = 1) -> None:
    with _as_depth_file():
        check_limits(width, height, pixel_bytes)


def _check_pixels(count: int) -> None:
    if count > MAX_PIXELS:
        raise _too_large()


def _too_large() -> PolysnapError:
    return PolysnapError(f"The depth file has more than {MAX_PIXELS // 10**6} megapixels.")


def _resize(depth: NDArray[np.float32], size: tuple[int, int]) -> NDArray[np.float32]:
    """Interpolate along surfaces, where steps would look like creases, but never across a jump or a hole."""
    scale = min(1, SMOOTH_SIDE / max(size))
    between = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
    if depth.shape[1] < between[0]:
        spread = cv2.morphologyEx(np.nan_to_num(depth), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        blended = cv2.resize(np.where(spread < 0.05 * depth, depth, np.nan), between, interpolation=cv2.INTER_LINEAR)
        depth = np.where(np.isnan(blended), resize_nearest(depth, between), blended).astype(np.float32)
    return depth if depth.shape == size[::-1] else resize_nearest(depth, size)


def resize_nearest(depth: NDArray[np.float32], size: tuple[int, int]) -> NDArray[np.float32]:
    return np.asarray(cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST_EXACT), np.float32)
