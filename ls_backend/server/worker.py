"""The process that serves: one model, shared by the threads of waitress.

Waitress reads a whole request before a thread gets it, so a client that stalls costs only its connection.
"""

import json
import logging
import multiprocessing
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from threading import Thread
from typing import Any
from urllib.parse import urlsplit

from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ErrorTask

from ls_backend import limits
from ls_backend.server.app import create_app
from ls_backend.server.body import too_large
from ls_backend.server.predictor import WAITING_REQUESTS, Predictor
from ls_backend.settings import URL_ADVICE, Settings
from ls_backend.studio.api import TOKEN_ADVICE
from polysnap import PolysnapError

SPARE_THREADS = 8  # For /health, /setup and refusals while every queue is full.
BUFFER_BYTES = 1 << 18  # Of a request, in memory. The rest waits in a temporary file.

log = logging.getLogger("polysnap")


def run(settings: Settings, listener: socket.socket, no_auth: bool, tell_ready: Callable[[], None]) -> None:
    Thread(target=_stop_with_parent, daemon=True).start()
    for warning in start_up_warnings(settings, _in_container()):
        log.warning(warning)
    log.info("Loading the model in process %d", os.getpid())
    log.info("Projects' models are in %s", settings.models)
    predictor = Predictor(settings)
    try:
        predictor.warm_up()
    except PolysnapError as error:
        log.error("%s", error)
        sys.exit(1)
    _allow_open_files(3 * limits.CONNECTIONS)
    server: Any = create_server(
        create_app(predictor, settings, any_host=no_auth),
        sockets=[listener],
        threads=WAITING_REQUESTS + SPARE_THREADS,
        connection_limit=limits.CONNECTIONS,
        channel_timeout=limits.IDLE_SECONDS,
        max_request_body_size=limits.BODY_BYTES + 1,
        inbuf_overflow=BUFFER_BYTES,
        recv_bytes=BUFFER_BYTES,
        channel_request_lookahead=1,  # Or it would not notice that a client has gone.
        asyncore_use_poll=True,
        ident="polysnap",
    )
    server.channel_class = _Channel
    tell_ready()
    log.info("Ready at http://%s:%s", *listener.getsockname()[:2])
    server.run()


def start_up_warnings(settings: Settings, in_container: bool) -> list[str]:
    warnings = []
    if not settings.label_studio_url:
        warnings.append(f"Only public URLs and data URIs will load. {URL_ADVICE}")
    elif in_container and urlsplit(settings.label_studio_url).hostname in ("localhost", "127.0.0.1", "::1"):
        warnings.append(
            "LABEL_STUDIO_URL names localhost, which inside a container is the container itself. If Label Studio "
            "runs elsewhere, use its service name or http://host.docker.internal:8080."
        )
    if not settings.api_key:
        warnings.append(f"Uploads and storage files will not load. {TOKEN_ADVICE}")
    return warnings


def _in_container() -> bool:
    return Path("/.dockerenv").exists() or Path("/run/.containerenv").exists() or "KUBERNETES_PORT" in os.environ


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count if hard < 0 else min(count, hard)), hard))


def _stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


class _JsonError(ErrorTask):
    """What waitress refuses by itself gets the same kind of body as the app's refusals."""

    def execute(self) -> None:
        error = self.request.error  # type: ignore[attr-defined]
        body = json.dumps({"error": too_large().description if error.code == 413 else error.reason}).encode()
        self.status, self.content_length, self.close_on_finish = f"{error.code} {error.reason}", len(body), True
        self.response_headers = [("Content-Type", "application/json"), ("Connection", "close")]
        self.write(body)


class _Channel(HTTPChannel):
    error_task_class = _JsonError
