import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from polysnap import PolysnapError
from polysnap.io.pictures import decode_picture
from support.wire import encoded, picture

RGB = picture((60, 1100))  # Taller than two strips.
PHOTO = Image.fromarray(RGB)
GREY = np.asarray(PHOTO.convert("L").convert("RGB"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    tagged = PHOTO.copy()
    tagged.info["exif"] = exif.tobytes()
    upright = np.asarray(ImageOps.exif_transpose(tagged))
    assert np.array_equal(decode_picture(encoded(PHOTO, exif=exif)), upright)
    assert np.abs(decode_picture(encoded(PHOTO, "JPEG", exif=exif)) - upright.astype(int)).mean() < 5


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (encoded(PHOTO.convert("RGBA")), RGB),
        (encoded(PHOTO.convert("L")), GREY),
        (encoded(PHOTO.convert("LA")), GREY),
        (encoded(PHOTO.quantize(4)), RGB),
        (encoded(PHOTO.quantize(4), "GIF"), RGB),
        (encoded(PHOTO.convert("CMYK"), "JPEG", quality=98), RGB),
        (encoded(PHOTO, "WEBP", lossless=True), RGB),
        (encoded(PHOTO, "BMP"), RGB),
        (encoded(GREY[..., 0].astype(np.uint16) * 18), GREY / 225 * 255),
        (encoded(GREY[..., 0].astype(np.float32) / 1000, "TIFF"), GREY / 225 * 255),
        (cv2.imencode(".png", RGB[..., ::-1].astype(np.uint16) * 18)[1].tobytes(), RGB / 225 * 255),
    ],
    ids=range(11),
)
def test_pixel_formats(content, expected):
    assert np.abs(decode_picture(content) - expected.astype(float)).mean() < 1


def test_transparency_shows_as_white():
    assert decode_picture(encoded(np.array([[[9, 9, 9, 0], [9, 9, 9, 255]]], np.uint8))).tolist() == [
        [[255] * 3, [9] * 3]
    ]


@pytest.mark.parametrize("content", [b"", b"<html>", encoded(PHOTO)[:150], b"%!PS-Adobe-3.0 EPSF-3.0\n"], ids=range(4))
def test_what_is_no_picture_is_refused(content):
    with pytest.raises(PolysnapError, match="damaged"):
        decode_picture(content)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [10_001, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    png = encoded(PHOTO)
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(PolysnapError, match="100 megapixels"):
        decode_picture(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


def test_a_png_chunk_that_claims_gigabytes_never_reaches_opencv(monkeypatch):
    exif = Image.Exif()
    exif[0x0112] = 1
    png = cv2.imencode(".png", RGB.astype(np.uint16))[1].tobytes()
    chunk = b"eXIf" + exif.tobytes()[6:]  # With EXIF ahead of the pixels, Pillow need not read on.
    ahead = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(PolysnapError, match="damaged"):
        decode_picture(png[:33] + ahead + b"\x7f" + png[34:])
