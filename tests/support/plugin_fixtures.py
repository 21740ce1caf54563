import pytest

from support.plugin import SQUARE, annotate, open_with_plugin, polygon_results, select_at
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


@pytest.fixture
def open_square(editor, new_project, scripted):
    """Opens a task whose saved annotation is a square, and selects that."""

    def start(results=None, **project_options):
        project = new_project(scripted.url, **project_options)
        annotate(editor, project.tasks[0], results or polygon_results(SQUARE))
        open_with_plugin(editor, project)
        select_at(editor, (45, 45))
        return project

    return start
