"""The TIFFs of microscopes and satellites. Pillow cuts those to 8 bits, or cannot open them."""

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPage

from polysnap.io.limits import check_limits
from polysnap.io.samples import Samples

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def has_bands(page: TiffPage) -> bool:
    """As against a palette, inks, luma and chroma, or pixels of less than a byte."""
    plain = PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB
    is_numbers = page.dtype is not None and page.dtype.kind in "uif"
    return page.photometric in plain and is_numbers and isinstance(page.bitspersample, int) and page.bitspersample >= 8


def check_page(page: TiffPage) -> None:
    pixel_bytes = page.samplesperpixel * page.imagedepth * np.dtype(page.dtype).itemsize
    check_limits(page.imagewidth, page.imagelength, pixel_bytes)
    if page.is_tiled:  # A tile is decoded whole, however little of it the picture covers.
        check_limits(page.tilewidth, page.tilelength * page.tiledepth, pixel_bytes)


def read_samples(page: TiffPage) -> Samples:
    """The first three bands as RGB, or the first of fewer as grey."""
    planes = page.asarray(squeeze=False, maxworkers=1, buffersize=1 << 24)[:, 0]  # (planes, height, width, interleaved)
    stored = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    extras = dict(enumerate(page.extrasamples, stored.shape[2] - len(page.extrasamples)))
    alpha = next((band for band, kind in extras.items() if kind != EXTRASAMPLE.UNSPECIFIED), None)
    return Samples(
        stored[..., : 3 if (alpha or stored.shape[2]) >= 3 else 1],
        stored[..., alpha : alpha + 1] if alpha else None,
        is_premultiplied=extras.get(alpha or 0) == EXTRASAMPLE.ASSOCALPHA,
        is_inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
        no_data=no_data(page),
    )


def no_data(page: TiffPage) -> float | None:
    return float(page.nodata) if "GDAL_NODATA" in page.tags else None
