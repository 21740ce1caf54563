import subprocess
from pathlib import Path

MAKEFILE = Path(__file__).parents[2] / "Makefile"


def test_an_environment_that_failed_halfway_is_made_again(tmp_path):
    """As on Debian without python3-venv, which leaves one with no pip."""
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv" / "pyvenv.cfg").touch()
    command = ["make", "--dry-run", "--file", MAKEFILE, "demo"]
    assert "-m venv .venv\n" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
