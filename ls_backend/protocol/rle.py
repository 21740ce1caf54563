"""Label Studio's brush encoding, in time that grows with the mask's window and not with the frame.

The stream is a header, then tokens, over four bytes for each pixel of the frame in row order. A token is a flag, the
index of a length width, a length less one, and then one value to repeat (flag 1) or that many values (flag 0).
The SDK's codec builds the whole frame, which takes hundreds of milliseconds on a large photo.
"""

import numpy as np

from polysnap import Mask, PolysnapError

CHANNELS = 4
_LONGEST_RUN = 1 << 16
_TOKEN_BITS = 1 + 2 + 16 + 8
_REPEAT_WITH_16_BIT_LENGTH = 0b111 << 24
_WIDTHS = f"{8 - 1:05b}" + "".join(f"{bits - 1:04b}" for bits in (3, 4, 8, 16))


def encode(mask: Mask, size: tuple[int, int]) -> list[int]:
    width, height = size
    changes = np.diff(mask.pixels, axis=1, prepend=False, append=False)
    rows, columns = np.divmod(np.flatnonzero(changes), changes.shape[1])
    edges = (rows + mask.top) * width + columns + mask.left
    runs = np.diff(edges, prepend=0, append=width * height) * CHANNELS  # Off and on by turns.

    pieces = -(-runs // _LONGEST_RUN)
    lengths = np.full(pieces.sum(), _LONGEST_RUN)
    lengths[np.cumsum(pieces)[runs > 0] - 1] = (runs[runs > 0] - 1) % _LONGEST_RUN + 1
    values = np.repeat(np.arange(len(runs)) % 2 * 255, pieces)
    tokens = (_REPEAT_WITH_16_BIT_LENGTH | (lengths - 1) << 8 | values).astype(">u4")

    header = np.array([bit == "1" for bit in f"{width * height * CHANNELS:032b}{_WIDTHS}"])
    body = np.unpackbits(tokens.view(np.uint8)).reshape(-1, 32)[:, -_TOKEN_BITS:]
    encoded: list[int] = np.packbits(np.concatenate([header, body.ravel()])).tolist()
    return encoded


def decode(rle: list[int], size: tuple[int, int]) -> Mask | None:
    """The tightest window round the pixels that are more than half opaque, or None if there are none."""
    width, height = size
    edges = np.array(_opaque_edges(bytes(rle), width * height * CHANNELS), dtype=np.int64)
    if not len(edges):
        return None
    top, bottom = int(edges[0] // width), int(-(-edges[-1] // width))
    runs = np.diff(edges, prepend=top * width, append=bottom * width)
    band = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, width)
    columns = np.flatnonzero(band.any(axis=0))
    return Mask(band[:, columns[0] : columns[-1] + 1].copy(), left=int(columns[0]), top=top)


def _opaque_edges(data: bytes, expected: int) -> list[int]:
    """Start, stop, start, stop: the pixel indices of the runs whose last channel has its top bit set."""
    bits = f"{int.from_bytes(data):0{8 * len(data)}b}"
    at = 32 + len(_WIDTHS)
    if len(bits) < at or int(bits[:32], 2) != expected or bits[32:37] != _WIDTHS[:5]:
        raise PolysnapError("The brush mask is not an RLE of this image's size.")
    widths = {f"{index:02b}": int(bits[37 + 4 * index : 41 + 4 * index], 2) + 1 for index in range(4)}
    edges: list[int] = []
    done = 0
    while done < expected:
        values_at = at + 3 + widths.get(bits[at + 1 : at + 3], 0)
        if values_at + 8 > len(bits):
            raise PolysnapError("The brush mask's RLE is cut short.")
        count = int(bits[at + 3 : values_at], 2) + 1
        first, stop = done // CHANNELS, min(done + count, expected) // CHANNELS
        if bits[at] == "1":
            at = values_at + 8
            if bits[values_at] == "1" and first < stop:
                edges += (first, stop)
        else:
            at = values_at + 8 * count
            top_bits = bits[values_at + 8 * ((CHANNELS - 1 - done) % CHANNELS) : at : 8 * CHANNELS]
            for pixel, bit in zip(range(first, stop), top_bits, strict=False):
                if bit == "1":
                    edges += (pixel, pixel + 1)
        done += count
    if at > len(bits):
        raise PolysnapError("The brush mask's RLE is cut short.")
    return edges
