import pytest

from support.plugin import open_with_plugin
from support.scripted_backend import ScriptedBackend


@pytest.fixture
def scripted():
    backend = ScriptedBackend()
    yield backend
    backend.stop()


@pytest.fixture
def start(editor, new_project, scripted):
    """Opens a new project of the scripted backend, and picks a label."""

    def start(label="Object", **project_options):
        project = new_project(scripted.url, **project_options)
        open_with_plugin(editor, project)
        if label:
            editor.pick_label(label)
        return project

    return start
