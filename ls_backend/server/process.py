"""Holds the port, and keeps one worker process serving on it."""

import ipaddress
import logging
import multiprocessing
import os
import signal
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from ls_backend.settings import Settings
from polysnap import PolysnapError

STOP_SECONDS = 10
SPINS = "3000"
"""How long a waiting thread of torch spins before it sleeps.

With OpenMP's 300,000 a box takes 1.6 times as long on busy cores, and with none a fifth longer on idle ones.
"""

log = logging.getLogger("polysnap")


def serve(settings: Settings, host: str, port: int, no_auth: bool) -> None:
    _set_up_process()
    with _bind(host, port) as listener, suppress(KeyboardInterrupt):
        if not (ipaddress.ip_address(listener.getsockname()[0]).is_loopback or settings.basic_auth or no_auth):
            raise PolysnapError(
                f"Anyone who reaches {host} could use the backend. Set BASIC_AUTH_USER and BASIC_AUTH_PASS, "
                "or pass --no-auth on a network that you trust."
            )
        while status := _run_worker(settings, listener, no_auth):
            log.error("The worker ended with status %d. Starting another.", status)


def _run_worker(settings: Settings, listener: socket.socket, no_auth: bool) -> int | None:
    """Its exit status. One that ends before it is ready would do so again, so that ends the server."""
    spawn = multiprocessing.get_context("spawn")  # torch's threads, CUDA and Metal do not survive a fork.
    readiness, tell_ready = spawn.Pipe(duplex=False)
    worker = spawn.Process(target=_work, args=(settings, listener, no_auth, tell_ready))
    with readiness, tell_ready:
        worker.start()
        try:
            worker.join()
        finally:
            worker.terminate()
            worker.join(STOP_SECONDS)
            worker.kill()
        if not readiness.poll():
            raise PolysnapError(_why_not_ready(worker.exitcode))
    return worker.exitcode


def _why_not_ready(status: int | None) -> str:
    if status and status < 0:
        return f"Loading the model was ended by signal {-status}, perhaps for lack of memory."
    return "The backend did not start. The cause is above."


def _work(settings: Settings, listener: socket.socket, no_auth: bool, tell_ready: Connection) -> None:
    _set_up_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent to handle.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", SPINS)  # It is read when torch is imported.
    from ls_backend.server import worker  # Only this process needs the models.

    worker.run(settings, listener, no_auth, lambda: tell_ready.send(True))


def _set_up_process() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False


def _bind(host: str, port: int) -> socket.socket:
    """Bound but not listening. The first worker opens it once it is warm, and it stays open if a worker dies."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise PolysnapError(f"Cannot listen on {host}:{port}: {error.strerror}. Change --host or --port.") from None
    return listener
