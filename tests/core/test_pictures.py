import struct
import tracemalloc
import zlib
from io import BytesIO

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from polysnap import PolysnapError
from polysnap.io.pictures import decode_picture, read_header
from support.wire import encoded, picture

RGB = picture((60, 1100))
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
@pytest.mark.parametrize(
    ("width", "height", "bits", "limit"),
    [
        (10_001, 10_001, 8, "100 megapixels"),
        (60_000, 60_000, 8, "100 megapixels"),
        (10_000, 10_000, 16, "66 megapixels"),
        (1, 20_000_000, 8, "65,535 on a side"),
    ],
)
def test_too_large_a_picture_is_refused_from_the_header(width, height, bits, limit):
    png = encoded(PHOTO)
    header = b"IHDR" + struct.pack(">IIB", width, height, bits) + png[25:29]
    with pytest.raises(PolysnapError, match=limit):
        decode_picture(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


def test_a_png_chunk_that_claims_gigabytes_is_refused():
    exif = Image.Exif()
    exif[0x0112] = 1
    png = cv2.imencode(".png", RGB.astype(np.uint16))[1].tobytes()
    chunk = b"eXIf" + exif.tobytes()[6:]  # With EXIF ahead of the pixels, Pillow need not read on.
    ahead = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    with pytest.raises(PolysnapError, match="damaged"):
        decode_picture(png[:33] + ahead + b"\x7f" + png[34:])


def test_a_16_bit_picture_takes_little_more_memory_than_its_samples():
    content = imagecodecs.png_encode(np.full((3000, 4000, 3), 900, np.uint16), level=1)
    tracemalloc.start()
    assert decode_picture(content).min() == 255
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 4000 * (6 + 3) + 100e6


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "TIFF"])
@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_an_orientation_that_only_xmp_gives_does_not_count(format, mode):
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    content = encoded(PHOTO.convert(mode), format, xmp=xmp, tiffinfo={700: xmp})
    assert xmp in content and read_header(BytesIO(content)).size() == PHOTO.size
    assert np.abs(decode_picture(content, turn_webp=True) - RGB.astype(int)).mean() < 5


def test_a_webp_is_turned_only_on_request():
    exif = Image.Exif()
    exif[0x0112] = 6
    content = encoded(PHOTO, "WEBP", lossless=True, exif=exif)
    assert np.array_equal(decode_picture(content), RGB)
    assert np.array_equal(decode_picture(content, turn_webp=True), np.rot90(RGB, -1))


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize("mode", ["RGB", "P", "CMYK"])
def test_a_tiff_is_turned_once(mode, compression):
    stored = PHOTO.quantize(4) if mode == "P" else PHOTO.convert(mode)
    content = encoded(stored, "TIFF", tiffinfo={0x0112: 6}, compression=compression)
    assert np.array_equal(decode_picture(content), np.rot90(RGB, -1))
    assert read_header(BytesIO(content)).size() == PHOTO.size[::-1]


def as_tiff(samples, **options):
    file = BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


@given(
    channels=st.integers(1, 4),
    top=st.sampled_from([255, 4095, 65535]),
    planar=st.booleans(),
    compression=st.sampled_from([None, "lzw", "zlib", "zstd"]),
    byteorder=st.sampled_from("<>"),
    tile=st.sampled_from([None, (16, 16)]),
)
def test_a_tiff_gives_what_its_pixels_give_as_png(channels, top, planar, **options):
    samples = np.random.default_rng(top).integers(0, top + 1, (20, 30, channels), np.uint8 if top == 255 else np.uint16)
    options |= {"photometric": "rgb" if channels > 2 else "minisblack", "extrasamples": [2] * (1 - channels % 2)}
    if channels > 1:
        options["planarconfig"] = "separate" if planar else "contig"
    content = as_tiff(np.squeeze(np.moveaxis(samples, 2, 0) if planar else samples), **options)
    as_png = decode_picture(imagecodecs.png_encode(np.squeeze(samples)))
    assert np.abs(decode_picture(content) - as_png.astype(int)).max() <= 1


@pytest.mark.parametrize("bands", [3, 4, 5])
@pytest.mark.parametrize("dtype", ["uint16", "int32", "float16", "float64"])
def test_the_first_three_bands_are_read(bands, dtype):
    samples = np.dstack([RGB, np.full((*RGB.shape[:2], 2), 9999)])[..., :bands].astype(dtype)
    content = as_tiff(samples, photometric="minisblack", planarconfig="contig", compression="lzw")
    assert np.abs(decode_picture(content) - RGB / 225 * 255).max() < 1


@pytest.mark.parametrize(
    ("dtype", "value", "declared"),
    [("f4", -9999, "-9999"), ("f4", -99.9, "-99.9"), ("u2", 65535, "65535"), ("f4", np.nan, "nan"), ("f4", -3e38, "")],
)
def test_no_data_is_left_out_of_the_scaling(dtype, value, declared):
    samples = GREY[..., 0].astype(dtype)
    samples[:9] = value
    rgb = decode_picture(as_tiff(samples, extratags=[(42113, "s", 0, declared)] * bool(declared)))
    assert not rgb[:9].any() and np.abs(rgb[9:] - GREY[9:] / 225 * 255).max() < 1


def test_a_tiff_in_which_0_is_white():
    assert np.array_equal(decode_picture(as_tiff(255 - GREY[..., 0], photometric="miniswhite")), GREY)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_jpeg_may_lack_its_end_marker_but_not_its_pixels(mode, progressive):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8))
    content = encoded(noise.convert(mode), "JPEG", progressive=progressive)
    for sound in (content[:-2], content[:-1], content + b"a motion photo's video"):
        assert np.array_equal(decode_picture(sound), decode_picture(content))
    with pytest.raises(PolysnapError, match="damaged"):
        decode_picture(content[: len(content) // 3])


@pytest.mark.parametrize("samples", [RGB, RGB.astype(np.uint16)], ids=["8", "16"])
def test_a_png_may_lack_its_end_chunk_but_not_its_pixels(samples):
    content = imagecodecs.png_encode(samples)
    assert np.array_equal(decode_picture(content[:-12]), decode_picture(content))
    with pytest.raises(PolysnapError, match="damaged"):
        decode_picture(content[: len(content) // 2])


@pytest.mark.parametrize(
    ("content", "name"),
    [(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"), (encoded(PHOTO, "JPEG2000"), "JPEG 2000")],
    ids=range(2),
)
def test_a_format_that_is_not_read_is_named(content, name):
    with pytest.raises(PolysnapError, match=f"Its format is {name},"):
        decode_picture(content)
