import pytest

from ls_backend.demo import __main__ as demo
from ls_backend.demo.servers import answers, free_port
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
