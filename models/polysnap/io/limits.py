"""The largest picture or depth file that is decoded. Each is checked from the file's header."""

from polysnap.errors import PolysnapError
from polysnap.frame import MAX_PIXELS

MAX_SIDE = 65_535
"""As in JPEG. Decoders keep tables for each row, so a picture one pixel wide costs far more than its pixels."""
MAX_SAMPLE_BYTES = 4 * MAX_PIXELS
"""What the largest picture takes at 8 bits, with transparency."""
TOO_MANY_PIXELS = f"It is over the limit of {MAX_PIXELS // 1_000_000} megapixels."


def check_limits(width: int, height: int, pixel_bytes: int = 1) -> None:
    if width * height > MAX_PIXELS:
        raise PolysnapError(TOO_MANY_PIXELS)
    if max(width, height) > MAX_SIDE:
        raise PolysnapError(f"It is {width} x {height} pixels, over the limit of {MAX_SIDE:,} on a side.")
    if width * height * pixel_bytes > MAX_SAMPLE_BYTES:
        raise PolysnapError(
            f"With {pixel_bytes} bytes to a pixel, it is over the limit of "
            f"{MAX_SAMPLE_BYTES // pixel_bytes // 1_000_000} megapixels. Save it with fewer bits or channels."
        )
