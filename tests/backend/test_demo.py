import pytest

from ls_backend.demo import __main__ as demo
from polysnap import PolysnapError


def test_the_encoders_are_fetched_before_any_server_starts(tmp_path, monkeypatch):
    monkeypatch.setenv("POLYSNAP_ENCODER", str(tmp_path))
    monkeypatch.setattr(demo, "FOLDER", tmp_path / "demo")
    monkeypatch.delattr(demo, "run_label_studio")
    with pytest.raises(PolysnapError, match="POLYSNAP_ENCODER"):
        demo.main()
