"""A request's JSON, parsed only if that fits in memory: `{}` takes 25 times its length."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import request
from pydantic_core import from_json
from werkzeug.exceptions import RequestEntityTooLarge

from ls_backend import limits
from ls_backend.server.memory import MemoryBudget
from polysnap import PolysnapError

_PARSED_BYTES = {b"{": 200, b"[": 90, b'"': 40, b",": 16, b".": 16}
"""About what CPython needs for each object, list, end of a string, item and fraction."""


@contextmanager
def json_body(budget: MemoryBudget, start: bytes = b"") -> Iterator[Any]:
    """It counts against the budget until the block ends. `start` is what has been read of it already."""
    length = request.content_length or 0  # The server sets it for a chunked request too.
    if length > limits.BODY_BYTES:
        raise too_large()
    with budget.share() as take:
        take(2 * length)  # Its text, and then its strings.
        body = start + request.stream.read()
        parsed_bytes = sum(body.count(mark) * size for mark, size in _PARSED_BYTES.items())
        if 2 * length + parsed_bytes > limits.REQUEST_MEMORY_BYTES:
            most = limits.REQUEST_MEMORY_BYTES // limits.MEGABYTE
            raise RequestEntityTooLarge(f"The request holds too many values to parse in {most} MB. Send fewer tasks.")
        take(parsed_bytes)
        try:
            parsed = from_json(body, allow_inf_nan=False)
        except ValueError as error:
            raise PolysnapError(f"The request is not valid JSON: {error}.") from None
        del body
        yield parsed


def too_large() -> RequestEntityTooLarge:
    return RequestEntityTooLarge(f"The request is over the limit of {limits.BODY_BYTES // limits.MEGABYTE} MB.")
