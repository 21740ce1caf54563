import pytest

from support.scripted_backend import ScriptedBackend


@pytest.fixture
def scripted():
    backend = ScriptedBackend()
    yield backend
    backend.stop()
