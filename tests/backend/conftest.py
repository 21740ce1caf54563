import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from ls_backend.demo.servers import free_port, serving
from ls_backend.server.app import create_app
from ls_backend.server.predictor import Predictor
from ls_backend.settings import Settings
from support.fake_provider import FakeProvider
from support.file_server import file_server
from support.wire import UPLOAD, encoded, picture, predict_body

LEGACY_TOKEN = "7" * 40


class Client:
    """The app in this process."""

    def __init__(self, settings, load):
        self.settings = settings
        self.app = create_app(Predictor(settings, load), settings)

    @property
    def http(self):
        return self.app.test_client()

    def ask(self, *arguments, **options):
        """The reply's entry for an interactive request. Takes what `predict_body` takes."""
        reply = self.http.post("/predict", json=predict_body(*arguments, **options))
        assert reply.status_code == 200, reply.text
        (entry,) = reply.json["results"]
        return entry


@pytest.fixture
def uploads():
    """Stands in for Label Studio as the source of files."""
    with file_server() as server:
        server.files[UPLOAD] = encoded(picture())
        yield server


@pytest.fixture
def provider():
    return FakeProvider()


@pytest.fixture
def new_client(uploads, provider, tmp_path):
    def make(load=lambda name, weights: provider, **settings):
        usual = {"label_studio_url": uploads.url, "api_key": LEGACY_TOKEN, "models": tmp_path / "models"}
        return Client(Settings(**usual | settings), load)

    return make


@pytest.fixture
def client(new_client):
    return new_client()


@pytest.fixture(scope="session")
def serve_fake(tmp_path_factory):
    """`with serve_fake(env) as (url, process, log)` runs `polysnap serve` with the fake provider."""

    @contextmanager
    def serve(env, port=None):
        port, log = port or free_port(), tmp_path_factory.mktemp("serve") / "backend.log"
        url, command = f"http://127.0.0.1:{port}", [sys.executable, "-m", "support.fake_provider", "serve"]
        env = {"PYTHONPATH": str(Path(__file__).parent.parent), **env}
        with serving([*command, "--port", str(port)], f"{url}/health", log, env) as process:
            yield url, process, log

    return serve


@pytest.fixture(scope="session")
def fake_backend(serve_fake, label_studio):
    """The URL of a backend with the fake provider, set up for the real Label Studio."""
    with serve_fake(label_studio.variables) as (url, _, _):
        yield url
