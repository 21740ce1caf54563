"""One time limit for a whole download. The timeout of `requests` starts afresh with every byte that arrives."""

import time
from http.client import HTTPResponse
from io import BufferedReader, RawIOBase
from socket import socket
from typing import Any

from requests.adapters import HTTPAdapter


def seconds_until(deadline: float) -> float:
    """`deadline` is a `time.monotonic()`. Raises `TimeoutError` once it has passed."""
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


class DeadlineAdapter(HTTPAdapter):
    """For one request. No read of its reply, headers or body, waits beyond the deadline."""

    def __init__(self, deadline: float) -> None:
        super().__init__()
        self.deadline = deadline

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        pool.ConnectionCls = type("Connection", (pool.ConnectionCls,), {"response_class": self._response})
        return pool

    def _response(self, connection: socket, *arguments: Any, **options: Any) -> HTTPResponse:
        response = HTTPResponse(connection, *arguments, **options)
        response.fp = BufferedReader(_Reader(response.fp.detach(), connection, self.deadline))
        return response


class _Reader(RawIOBase):
    def __init__(self, stream: Any, connection: socket, deadline: float) -> None:
        self._stream, self._connection, self._deadline = stream, connection, deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        self._connection.settimeout(seconds_until(self._deadline))
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()
