"""`polysnap serve` as a process: start-up, a killed worker, and replicas behind nginx."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from http.client import HTTPResponse
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from ls_backend import limits
from ls_backend.demo.servers import answers, free_port, serving
from ls_backend.server.worker import start_up_warnings
from ls_backend.settings import Settings
from support.file_server import file_server
from support.hold import Hold, wait_until
from support.nginx import run_nginx
from support.wire import (
    GREEN,
    RED,
    UPLOAD,
    box,
    encoded,
    iou,
    picture,
    point,
    polygon,
    predict_body,
    shapes,
    with_options,
)

REPLICAS_CONFIG = Path(__file__).parents[2] / "docker" / "replicas.nginx.conf"


def polysnap(*arguments, **env):
    command = [sys.executable, "-X", "importtime", "-m", "ls_backend", *arguments]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=300)


def ask(url, *arguments, **options):
    return requests.post(f"{url}/predict", json=predict_body(*arguments, **options), timeout=120).json()["results"][0]


def test_help_imports_nothing_heavy():
    run = polysnap("--help")
    assert "serve" in run.stdout
    assert not re.search(r"\| +(numpy|torch|flask|pydantic|requests|rich)$", run.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        ([], {"LABEL_STUDIO_URL": "localhost:8080"}, "LABEL_STUDIO_URL needs http://"),
        ([], {"BASIC_AUTH_USER": "studio"}, "Set both BASIC_AUTH_USER and BASIC_AUTH_PASS"),
        ([], {"LABEL_STUDIO_API_KEY": "Token abc"}, "the token alone"),
        ([], {"POLYSNAP_ENCODER": "no-such-folder"}, "POLYSNAP_ENCODER is no-such-folder"),
        ([], {"POLYSNAP_WEIGHTS": "no-such-file"}, "POLYSNAP_WEIGHTS is no-such-file"),
        (["--host", "0.0.0.0"], {}, "--no-auth"),
    ],
)
def test_a_bad_setting_stops_it_with_advice(arguments, env, message):
    run = polysnap("serve", "--port", str(free_port()), *arguments, **env)
    assert run.returncode != 0
    assert message in run.stderr
    assert "Traceback" not in run.stderr


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Change --host or --port" in polysnap("serve", "--port", str(taken.getsockname()[1])).stderr


def test_localhost_in_a_container_is_warned_of():
    settings = Settings("http://localhost:8080", "token")
    assert start_up_warnings(settings, in_container=False) == []
    assert "host.docker.internal" in start_up_warnings(settings, in_container=True)[0]


@pytest.fixture(scope="module")
def served(serve_fake):
    """(URL, log, the server of its uploads)"""
    with file_server() as uploads, serve_fake({"LABEL_STUDIO_URL": uploads.url}) as (url, _, log):
        uploads.files[UPLOAD] = encoded(picture())
        yield url, log, uploads


def sent(url, content):
    connection = socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=120)
    connection.sendall(content)
    return connection


def head(length, path="/predict"):
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


def test_uploads_that_stall_hold_up_nobody(served):
    url, _, _ = served
    with ExitStack() as stalled:
        for start in [head(999, "/webhook") + b"{", head(999) + b"{", b"P"] * 70:
            stalled.enter_context(sent(url, start))
        assert requests.get(f"{url}/health", timeout=120).ok
        assert iou(shapes(ask(url, box(RED)))[0], RED) > 0.95


def test_a_body_over_the_limit_is_refused_before_it_is_sent(served):
    with sent(served[0], head(limits.BODY_BYTES + 1)) as connection:
        reply = HTTPResponse(connection)
        reply.begin()
        assert (reply.status, json.load(reply)) == (413, {"error": "The request is over the limit of 64 MB."})


def test_a_request_whose_client_has_gone_is_dropped(served):
    url, log, uploads = served
    body = json.dumps(predict_body(box(RED), data={"image": "/data/upload/1/slow.png"})).encode()
    with Hold() as hold:
        uploads.files["/data/upload/1/slow.png"] = lambda handler: hold() or handler.reply(200, uploads.files[UPLOAD])
        with sent(url, head(len(body)) + body):
            hold.wait_for_call()
        requests.get(f"{url}/health", timeout=120)  # By now it has seen the connection close.
    wait_until(lambda: "POST /predict 499" in log.read_text())


def test_a_killed_worker_is_replaced_and_the_next_request_waits_for_it(served):
    url, log, _ = served
    before = ask(url, box(RED))
    (worker,) = re.findall(r"Loading the model in process (\d+)", log.read_text())
    os.kill(int(worker), signal.SIGKILL)
    wait_until(lambda: "Starting another" in log.read_text())
    assert ask(url, box(RED)) == before
    assert iou(shapes(before)[0], RED) > 0.95


def test_fcm_eccl_alone_needs_no_encoders_and_the_worker_ends_with_its_parent(tmp_path, uploads):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [sys.executable, "-m", "ls_backend", "serve", "--port", str(port)]
    env = {"LABEL_STUDIO_URL": uploads.url, "POLYSNAP_ENCODER": "no-such-folder", "POLYSNAP_PROVIDER": "fcm-eccl"}
    with serving(command, f"{url}/health", tmp_path / "log", env) as process:
        assert iou(shapes(ask(url, point(RED)))[0], RED) > 0.8
        assert "POLYSNAP_PROVIDER limits" in ask(url, box(RED), with_options(provider="polygon-rnn"))["error"]
        process.kill()
        wait_until(lambda: not answers(url))


def test_two_replicas_behind_nginx_serve_one_annotator(serve_fake, uploads, tmp_path):
    env, port = {"LABEL_STUDIO_URL": uploads.url}, free_port()
    with serve_fake(env) as (first, first_process, first_log), serve_fake(env) as (second, _, second_log):
        config = REPLICAS_CONFIG.read_text().replace("listen 9090", f"listen 127.0.0.1:{port}")
        for name, url in (("polysnap-1:9090", first), ("polysnap-2:9090", second)):
            config = config.replace(name, url.removeprefix("http://"))

        def session(url):
            accepted = ask(url, box(RED))["result"]
            edit = {"region_id": "outline", "index": 1, "from": [1, 1]}
            dragged = ask(url, polygon(accepted[0]["value"]["points"]), vertex_edit=edit)
            return accepted, dragged, ask(url, box(RED) + point(GREEN), draft=accepted)

        with run_nginx(tmp_path, config):
            balanced = session(f"http://127.0.0.1:{port}")
            assert all("POST /predict 200" in log.read_text() for log in (first_log, second_log))
            assert balanced == session(first)
            first_process.terminate()
            first_process.wait()
            assert session(f"http://127.0.0.1:{port}") == balanced
