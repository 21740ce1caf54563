"""A real Label Studio and a real backend, started once for the tests that ask for them."""

import math
import os
import shutil
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from ls_backend.demo.projects import sample
from ls_backend.demo.servers import free_port, run_backend, run_label_studio, serving
from ls_backend.locks import try_lock
from ls_backend.plugin import write_plugin
from ls_backend.studio.projects import create_project
from support.configs import LABEL_STUDIO, SHARED_LABELS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def start_label_studio(tmp_path_factory):
    """`with start_label_studio(env) as studio` runs a Label Studio. Give `folder` and `port` again to restart one."""
    program = LABEL_STUDIO / "bin" / "label-studio"
    migrated = LABEL_STUDIO / "migrated"  # Migrating takes far longer than starting, so it is done once and copied.
    with try_lock(LABEL_STUDIO / "migrating.lock", math.inf):  # `make test` runs two sessions at once.
        if not migrated.exists():
            fresh = tmp_path_factory.mktemp("migrating")
            with run_label_studio(program, fresh, free_port(), {}):
                pass
            shutil.copytree(fresh, migrated, dirs_exist_ok=True)

    def start(env, folder=None, port=None):
        folder = folder or tmp_path_factory.mktemp("label-studio")
        if not (folder / "account.json").exists():
            shutil.copytree(migrated, folder, dirs_exist_ok=True)
        return run_label_studio(program, folder, port or free_port(), env)

    return start


@pytest.fixture(scope="session")
def local_files(tmp_path_factory):
    """The folder that `label_studio` may serve as local files."""
    return tmp_path_factory.mktemp("local-files")


@pytest.fixture(scope="session")
def label_studio(start_label_studio, local_files, tmp_path_factory):
    """Serves the plugin."""
    env = {"LOCAL_FILES_SERVING_ENABLED": "true", "LOCAL_FILES_DOCUMENT_ROOT": str(local_files)}
    with start_label_studio(env | write_plugin(tmp_path_factory.mktemp("plugin"))) as studio:
        yield studio


@pytest.fixture(scope="session")
def backend(label_studio, tmp_path_factory):
    """The URL of `polysnap serve` with the real weights."""
    with run_backend(label_studio.api, free_port(), tmp_path_factory.mktemp("backend") / "backend.log", {}) as url:
        yield url


@pytest.fixture(scope="session")
def serve_fake(tmp_path_factory):
    """`with serve_fake(env) as (url, process, log)` runs `polysnap serve` with the fake provider."""

    @contextmanager
    def serve(env, port=None):
        port, log = port or free_port(), tmp_path_factory.mktemp("serve") / "backend.log"
        url, command = f"http://127.0.0.1:{port}", [sys.executable, "-m", "support.fake_provider", "serve"]
        env = {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", ".")]), **env}
        with serving([*command, "--port", str(port)], f"{url}/health", log, env) as process:
            yield url, process, log

    return serve


@pytest.fixture(scope="session")
def fake_backend(serve_fake, label_studio):
    """The URL of a backend with the fake provider, set up for the real Label Studio."""
    with serve_fake(label_studio.variables) as (url, _, _):
        yield url


@dataclass(frozen=True)
class Project:
    id: int
    tasks: list[int]


@pytest.fixture
def new_project(label_studio):
    """`new_project(backend_url)` makes a connected project, by default with one task, the photo of a cup."""

    def make(backend_url, config=None, tasks=None):
        tasks = [{"image": sample("coffee.png")}] if tasks is None else tasks
        return Project(*create_project(label_studio.api, "Test", config or SHARED_LABELS, tasks, backend_url))

    return make
