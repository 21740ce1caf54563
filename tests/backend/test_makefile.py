"""Set-up on a new machine, with stand-ins for the programs and the packages that it installs."""

import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from support.file_server import file_server

ROOT = Path(__file__).parents[2]


@pytest.fixture
def machine(tmp_path):
    """`machine(name=script)` is a PATH with only the basics and those programs."""
    shutil.copy(ROOT / "Makefile", tmp_path)
    shutil.copytree(ROOT / ".ci", tmp_path / ".ci")
    (tmp_path / "pyproject.toml").touch()
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("make", "touch", "echo"):
        (folder / name).symlink_to(shutil.which(name))

    def with_programs(**scripts):
        for name, script in {"uname": "echo Linux", "nginx": "", **scripts}.items():
            (program := folder / name.replace("_", "-")).write_text(f"#!/bin/sh\n{script}\n")
            program.chmod(0o755)
        return {"PATH": str(folder), "PYTHON": sys.executable}

    return with_programs


def make(folder, env, *arguments):
    return subprocess.run(["make", *arguments], cwd=folder, env=env, capture_output=True, text=True)


def test_an_environment_that_failed_halfway_is_made_again(tmp_path, machine):
    """As on Debian without python3-venv, which leaves one with no pip."""
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv" / "pyvenv.cfg").touch()
    assert "-m venv .venv\n" in make(tmp_path, machine(), "--dry-run", "demo").stdout


@pytest.mark.parametrize(
    ("programs", "takes_cpu_build"), [({}, True), ({"nvidia_smi": ""}, False), ({"uname": "echo Darwin"}, False)]
)
def test_only_linux_without_an_nvidia_card_asks_for_the_cpu_build(tmp_path, machine, programs, takes_cpu_build):
    assert ("/whl/cpu" in make(tmp_path, machine(**programs), "--dry-run", "demo").stdout) == takes_cpu_build


def test_torch_comes_from_the_cpu_index_and_set_up_goes_on_without_it(tmp_path, machine):
    env = machine(pip=f'exec "{sys.executable}" -m pip "$@" --target site --root-user-action ignore')
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/bin").symlink_to(tmp_path / "bin")
    with file_server() as index:
        for name in ("torch", "torchvision"):
            wheel, info = f"{name}-9+cpu-py3-none-any.whl", f"{name}-9+cpu.dist-info"
            with ZipFile(tmp_path / wheel, "w") as archive:
                archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 9+cpu\n")
                archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
                archive.writestr(f"{info}/RECORD", "")
            page = f'<!DOCTYPE html><a href="{wheel}">{wheel}</a>'
            index.files[f"/{name}/"] = lambda h, page=page: h.reply(200, page.encode(), **{"Content-Type": "text/html"})
            index.files[f"/{name}/{wheel.replace('+', '%2B')}"] = (tmp_path / wheel).read_bytes()
        with_it = make(tmp_path, env, ".venv/.torch", f"TORCH_INDEX={index.url}")
    assert with_it.stdout + with_it.stderr == "Installing PyTorch for the CPU.\n"
    assert len(list(tmp_path.glob("site/torch*+cpu.dist-info"))) == 2

    (tmp_path / ".venv/.torch").unlink()
    # The index is now down, and pip's other sources must not stand in for it.
    without = make(tmp_path, env | {"PIP_FIND_LINKS": str(tmp_path)}, ".venv/.torch", f"TORCH_INDEX={index.url}")
    assert without.returncode == 0 and "PyPI's larger build" in without.stdout


@pytest.mark.parametrize(
    ("programs", "command"),
    [
        ({"apt_get": "exit 9", "id": "echo 1000"}, "sudo apt-get install --no-install-recommends chromium npm\n"),
        ({"brew": "exit 9"}, "brew install chromium node\n"),
    ],
)
def test_tests_stop_at_once_with_the_command_that_installs_what_they_lack(tmp_path, machine, programs, command):
    run = make(tmp_path, machine(**programs), "test")
    assert run.returncode and command in run.stderr
    assert not (tmp_path / ".venv").exists()


def test_root_installs_what_the_tests_lack(tmp_path, machine):
    env = machine(apt_get='echo "$@" >> asked', id="echo 0", npm="")
    assert make(tmp_path, env, "system-packages").returncode == 0
    assert (tmp_path / "asked").read_text() == "update -qq\ninstall -qq --no-install-recommends chromium\n"
