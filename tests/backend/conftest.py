import pytest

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
