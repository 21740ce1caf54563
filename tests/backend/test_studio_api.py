"""What the client does when a gateway in front of Label Studio limits or fails requests."""

import json
import subprocess
import sys

import pytest

from ls_backend.studio.api import RETRIES, ApiError, LabelStudio
from support.file_server import file_server

BUSY = 429, b"<html>Too many requests</html>", {"Retry-After": "7"}


def ok(body):
    return 200, json.dumps(body).encode(), {"Content-Type": "application/json"}


def in_turn(*replies):
    """The last reply is repeated."""
    left = list(replies)

    def answer(handler):
        status, content, headers = left.pop(0) if len(left) > 1 else left[0]
        handler.reply(status, content, **headers)

    return answer


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr("label_studio_sdk.core.http_client.time", type("Clock", (), {"sleep": seconds.append}))
    return seconds


@pytest.fixture
def gateway():
    with file_server() as server:
        yield server


def test_the_token_exchange_and_calls_keep_the_prefix_and_wait_out_a_429(gateway, waits):
    gateway.files = {
        "/team/a/api/token/refresh/": in_turn(BUSY, ok({"access": "fresh"})),
        "/team/a/api/tasks/": in_turn(BUSY, BUSY, ok({"id": 5})),
        "/team/a/api/other": in_turn(BUSY, ok([1])),
    }
    api = LabelStudio(f"{gateway.url}/team/a/", "a.personal.token")
    assert api.add_task(1, {"image": "a.png"}) == 5
    assert api.call("GET", "/api/other") == [1]
    assert waits == [7] * 4
    assert [headers["Authorization"] for _, headers in gateway.seen] == [None] * 2 + ["Bearer fresh"] * 5


@pytest.mark.parametrize("ask", [lambda api: api.add_task(1, {}), lambda api: api.call("POST", "/api/tasks/")])
def test_a_limit_that_never_lifts_is_named(gateway, waits, ask):
    gateway.files = {"/api/tasks/": in_turn(BUSY)}
    with pytest.raises(ApiError, match=r"429.*rate limit"):
        ask(LabelStudio(gateway.url, "legacy"))
    assert len(gateway.seen) == 1 + RETRIES


def test_a_task_that_may_have_been_made_is_not_sent_again(gateway, waits):
    gateway.files = {"/api/tasks/": in_turn((504, b"Gateway timeout", {}), ok({"id": 5}))}
    with pytest.raises(ApiError, match="504"):
        LabelStudio(gateway.url, "legacy").add_task(1, {})
    assert len(gateway.seen) == 1


def test_a_missing_ca_bundle_is_named(gateway, monkeypatch, tmp_path):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "gone.pem"))
    with pytest.raises(ApiError, match="REQUESTS_CA_BUNDLE must name a file"):
        LabelStudio(gateway.url, "legacy").project(1)


def test_starting_imports_no_sdk():
    program = """
import sys, ls_backend.commands.cli, ls_backend.studio.api as api
api.LabelStudio("http://127.0.0.1:8080", "a.personal.token")
print([name for name in sys.modules if name.startswith(("label_studio_sdk", "pandas"))])"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
