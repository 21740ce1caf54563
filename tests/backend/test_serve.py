"""`polysnap serve` as a process: start-up, a killed worker, and replicas behind nginx."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from ls_backend.demo.servers import free_port
from ls_backend.server.process import start_up_warnings
from ls_backend.settings import Settings
from support.nginx import run_nginx
from support.wire import GREEN, RED, box, iou, point, polygon, predict_body, shapes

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


def test_a_killed_worker_is_replaced_and_the_next_request_waits_for_it(serve_fake, uploads):
    with serve_fake({"LABEL_STUDIO_URL": uploads.url}) as (url, _, log):
        before = ask(url, box(RED))
        for _ in range(3):
            requests.post(f"{url}/setup", json={"project": "2.2"}).raise_for_status()
        (worker,) = re.findall(r"Loading the model in process (\d+)", log.read_text())
        os.kill(int(worker), signal.SIGKILL)
        assert ask(url, box(RED)) == before
        assert iou(shapes(before)[0], RED) > 0.95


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
