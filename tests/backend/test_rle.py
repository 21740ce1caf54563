import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from label_studio_sdk.converter.brush import decode_rle, encode_rle

from ls_backend.protocol import rle
from polysnap import Mask, PolysnapError

windows = array_shapes(min_dims=2, max_dims=2, max_side=12)
margins = st.sampled_from([0, 1, 7, 300])


def as_frame(mask, size):
    return mask.in_frame(*size) if mask else np.zeros(size[::-1], bool)


@given(arrays(bool, windows), margins, margins, margins, margins)
def test_the_sdk_and_we_decode_what_we_encode(pixels, left, top, right, bottom):
    mask, size = Mask(pixels, left, top), (left + pixels.shape[1] + right, top + pixels.shape[0] + bottom)
    encoded, whole = rle.encode(mask, size), mask.in_frame(*size)
    assert np.array_equal(decode_rle(encoded), np.repeat(whole.ravel() * 255, 4))
    assert np.array_equal(as_frame(rle.decode(encoded, size), size), whole)


@pytest.mark.parametrize("width", [16383, 16384, 16385, 32768])
def test_runs_at_the_longest_that_a_token_holds(width):
    encoded = rle.encode(Mask(np.ones((1, width), bool), top=1), (width, 3))
    assert np.array_equal(decode_rle(encoded), np.repeat([0, 255, 0], 4 * width))


@given(arrays(np.uint8, windows.map(lambda shape: (*shape, 4)), elements=st.sampled_from([0, 127, 128, 255])))
def test_we_decode_the_alpha_that_the_sdk_encodes(rgba):
    size = rgba.shape[1::-1]
    assert np.array_equal(as_frame(rle.decode(encode_rle(rgba.ravel()), size), size), rgba[..., 3] > 127)


@given(arrays(np.uint8, 24), st.integers(1, 23))
def test_literal_tokens_as_the_editor_writes_them(values, split):
    bits = f"{24:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    for chunk in np.split(values, [split]):
        bits += f"010{len(chunk) - 1:08b}" + "".join(f"{value:08b}" for value in chunk)
    encoded = np.packbits([bit == "1" for bit in bits]).tolist()
    assert np.array_equal(decode_rle(encoded), values)
    assert np.array_equal(as_frame(rle.decode(encoded, (3, 2)), (3, 2)).ravel(), values[3::4] > 127)


def test_a_small_mask_comes_back_as_a_small_window_of_a_large_frame():
    mask = rle.decode(rle.encode(Mask(np.ones((30, 40), bool), 5000, 4000), (8000, 6000)), (8000, 6000))
    assert (mask.left, mask.top, mask.pixels.shape) == (5000, 4000, (30, 40))


@given(st.binary(max_size=60), st.integers(0, 8))
def test_a_damaged_stream_is_refused_or_stays_inside_the_frame(tail, kept):
    try:
        mask = rle.decode(rle.encode(Mask(np.ones((1, 1), bool)), (9, 7))[:kept] + list(tail), (9, 7))
    except PolysnapError as error:
        assert "RLE" in str(error)
    else:
        assert mask is None or mask.in_frame(9, 7).sum() == mask.pixels.sum()
