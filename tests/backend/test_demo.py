import subprocess

import pytest

from ls_backend.demo import __main__ as demo
from ls_backend.demo.servers import Studio, answers, free_port
from ls_backend.studio.api import LabelStudio
from polysnap import PolysnapError


@pytest.fixture
def start_without_encoders(tmp_path, monkeypatch):
    monkeypatch.setenv("POLYSNAP_ENCODER", str(tmp_path))
    monkeypatch.setenv("no_proxy", "files.example")
    monkeypatch.setattr(demo, "FOLDER", tmp_path / "demo")
    monkeypatch.delattr(demo, "run_label_studio")
    with pytest.raises(PolysnapError) as failure:
        demo.main()
    return str(failure.value)


def test_the_encoders_are_fetched_before_any_server_starts(start_without_encoders):
    assert "POLYSNAP_ENCODER" in start_without_encoders


def test_its_servers_are_reached_past_a_proxy(start_without_encoders, uploads, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    assert answers(uploads.url)


def test_a_shell_gets_the_address_and_the_token_from_a_private_file(tmp_path):
    file = tmp_path / "env"
    Studio(LabelStudio("http://127.0.0.1:8081", "a$token"), "demo@example.com", "secret").write_variables(file)
    script = ". ./env; printenv LABEL_STUDIO_URL; printenv LABEL_STUDIO_API_KEY"
    printed = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == ["http://127.0.0.1:8081", "a$token"]
    assert file.stat().st_mode & 0o777 == 0o600
