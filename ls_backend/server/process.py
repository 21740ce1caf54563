"""Runs the app under gunicorn: one worker process with threads, which share one model."""

import ipaddress
import logging
import os
import socket
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from ls_backend.server.app import create_app
from ls_backend.server.predictor import BATCH_REQUESTS, INTERACTIVE_REQUESTS, Predictor
from ls_backend.settings import URL_ADVICE, Settings
from ls_backend.studio.api import TOKEN_ADVICE
from polysnap import PolysnapError

SPARE_THREADS = 8  # For /health, /setup and refusals while both lanes are full.

log = logging.getLogger("polysnap")


def serve(settings: Settings, host: str, port: int, no_auth: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False

    listener = _bind(host, port)
    if not (ipaddress.ip_address(listener.getsockname()[0]).is_loopback or settings.basic_auth or no_auth):
        raise PolysnapError(
            f"Anyone who reaches {host} could use the backend. Set BASIC_AUTH_USER and BASIC_AUTH_PASS, "
            "or pass --no-auth on a network that you trust."
        )
    for warning in start_up_warnings(settings, _in_container()):
        log.warning(warning)
    arbiter = Arbiter(_Application(settings))
    arbiter.LISTENERS = [listener]  # type: ignore[misc,list-item]
    arbiter.run()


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


def _bind(host: str, port: int) -> socket.socket:
    """Bound but not listening. The first worker opens it once it is warm, and it stays open if a worker dies."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setblocking(False)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise PolysnapError(f"Cannot listen on {host}:{port}: {error.strerror}. Change --host or --port.") from None
    return listener


def _open_port(worker: Any) -> None:
    for listener in worker.sockets:
        listener.listen(worker.cfg.backlog)
        log.info("Ready at http://%s:%s", *listener.getsockname()[:2])


class _Application(BaseApplication):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        super().__init__()

    def load_config(self) -> None:
        options = {
            "worker_class": "gthread",
            "threads": INTERACTIVE_REQUESTS + BATCH_REQUESTS + SPARE_THREADS,
            "timeout": 0,  # The first start downloads the encoders, for however long that takes.
            "graceful_timeout": 10,
            "keepalive": 75,
            "loglevel": "warning",
            "control_socket_disable": True,
            "post_worker_init": _open_port,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        """Runs in the worker: torch's threads and CUDA do not survive a fork."""
        log.info("Loading the model in process %d", os.getpid())
        log.info("Projects' models are in %s", self._settings.models)
        predictor = Predictor(self._settings)
        try:
            predictor.warm_up()
        except PolysnapError as error:
            log.error("%s", error)
            sys.exit(Arbiter.APP_LOAD_ERROR)
        return create_app(predictor, self._settings)
