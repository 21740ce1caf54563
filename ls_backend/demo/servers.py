"""Starts Label Studio and the backend as child processes."""

import json
import os
import secrets
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import requests

from ls_backend.studio.api import LabelStudio
from polysnap import PolysnapError

START_SECONDS = 900  # The first start migrates a database.
LABEL_STUDIO_SETTINGS = {
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "DISABLE_SIGNUP_WITHOUT_LINK": "true",
    # Label Studio refuses a backend on loopback unless both are off.
    "ML_BLOCK_LOCAL_IP": "false",
    "SSRF_PROTECTION_ENABLED": "false",
}


@dataclass(frozen=True)
class Studio:
    """A running Label Studio and its one account."""

    api: LabelStudio
    email: str
    password: str

    @property
    def url(self) -> str:
        return self.api.url

    @property
    def variables(self) -> dict[str, str]:
        """What a `polysnap` command needs in its environment to use this Label Studio."""
        return {"LABEL_STUDIO_URL": self.url, "LABEL_STUDIO_API_KEY": self.api.token}

    def write_variables(self, file: Path) -> None:
        """For a shell to source. Label Studio gives an account one token, and never shows it again in full."""
        file.touch(mode=0o600)
        file.write_text("".join(f"export {name}={shlex.quote(value)}\n" for name, value in self.variables.items()))


def free_port(preferred: int = 0) -> int:
    with suppress(OSError), socket.create_server(("127.0.0.1", preferred)) as probe:
        return int(probe.getsockname()[1])
    return free_port()


@contextmanager
def serving(
    command: Sequence[str | Path], health_url: str, log: Path, env: Mapping[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command` in the log's folder, from when `health_url` answers until the block ends."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, cwd=log.parent, env={**os.environ, **env}, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not answers(health_url):
            if process.poll() is not None or time.monotonic() > deadline:
                last_lines = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
                raise PolysnapError(f"The server for {health_url} did not start. The end of {log}:\n{last_lines}")
            time.sleep(0.2)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def answers(url: str) -> bool:
    with suppress(requests.RequestException):
        return requests.get(url, timeout=5).status_code < 500
    return False


def log_in(url: str, email: str, password: str) -> requests.Session:
    session = requests.Session()
    session.get(f"{url}/user/login/")
    form = {"email": email, "password": password, "persist_session": "on"}
    session.post(f"{url}/user/login/", {**form, "csrfmiddlewaretoken": session.cookies["csrftoken"]}).raise_for_status()
    return session


@contextmanager
def run_label_studio(program: Path, folder: Path, port: int, env: Mapping[str, str]) -> Iterator[Studio]:
    """Keeps its database and a generated account in `folder`, and reuses them on the next run."""
    folder.mkdir(parents=True, exist_ok=True)
    account_file = folder / "account.json"
    if not account_file.exists():
        account_file.touch(mode=0o600)
        account_file.write_text(json.dumps({"email": "demo@example.com", "password": secrets.token_urlsafe(9)}))
    account = json.loads(account_file.read_text())
    url = f"http://127.0.0.1:{port}"
    command = [str(program.absolute()), "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
    own_settings = {
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder.absolute()),
        "LABEL_STUDIO_USERNAME": account["email"],
        "LABEL_STUDIO_PASSWORD": account["password"],
    }
    with serving(
        command, f"{url}/health", folder / "label-studio.log", {**LABEL_STUDIO_SETTINGS, **own_settings, **env}
    ):
        if "token" not in account:
            account["token"] = (
                log_in(url, account["email"], account["password"]).post(f"{url}/api/token/").json()["token"]
            )
            account_file.write_text(json.dumps(account))
        yield Studio(LabelStudio(url, account["token"]), account["email"], account["password"])


@contextmanager
def run_backend(api: LabelStudio, port: int, log: Path, env: Mapping[str, str]) -> Iterator[str]:
    """Yields the URL of `polysnap serve`."""
    url = f"http://127.0.0.1:{port}"
    settings = {
        "LABEL_STUDIO_URL": api.url,
        "LABEL_STUDIO_API_KEY": api.token,
        "BASIC_AUTH_USER": "",
        "BASIC_AUTH_PASS": "",
    }
    command = [sys.executable, "-m", "ls_backend", "serve", "--port", str(port)]
    with serving(command, f"{url}/health", log, {**settings, **env}):
        yield url
