import shlex
from dataclasses import replace
from types import SimpleNamespace

import pytest
import requests
from typer.testing import CliRunner

from ls_backend.commands.cli import app
from ls_backend.demo.projects import sample
from ls_backend.demo.servers import free_port
from ls_backend.plugin import write_plugin
from ls_backend.studio.api import LabelStudio
from ls_backend.studio.projects import create_project
from support.configs import SHARED_LABELS
from support.editor import ANNOTATION
from support.nginx import run_nginx
from support.plugin import answered, box_then_drag, message, open_with_plugin, outline, select_at

pytest_plugins = ["support.plugin_fixtures"]


def proxy(port, upstream, include, path="/"):
    location = f"location {path} {{ proxy_pass {upstream}; proxy_set_header Host $http_host; {include} }}"
    return f"server {{ listen 127.0.0.1:{port}; {location} }}"


def run_command(*arguments):
    return CliRunner().invoke(app, ["plugin", *map(str, arguments)])


def test_the_pip_line_holds_the_variables_that_the_browser_tests_run_with(tmp_path):
    folder = tmp_path / "it's a folder"
    *variables, program, verb = shlex.split(run_command(folder).stdout)
    assert (program, verb) == ("label-studio", "start")
    assert dict(variable.split("=", 1) for variable in variables) == write_plugin(folder)


def test_the_docker_options_mount_the_folder_where_python_looks(tmp_path):
    assert shlex.split(run_command(tmp_path, "--for", "docker").stdout) == [
        *("--volume", f"{tmp_path}:/polysnap-plugin:ro"),
        *("--env", "PYTHONPATH=/polysnap-plugin"),
        *("--env", "DJANGO_SETTINGS_MODULE=polysnap_settings"),
    ]
    assert (tmp_path / "polysnap_settings.py").exists()


@pytest.mark.parametrize(("folder", "prefix"), [("a$b", ""), ('a"b', ""), ("fine", "/a'; b"), ("fine", "no-slash")])
def test_what_nginx_would_misread_is_refused(tmp_path, folder, prefix):
    assert run_command(tmp_path / folder, "--for", "nginx", "--prefix", prefix).exit_code == 2
    assert list(tmp_path.iterdir()) == []


def test_label_studio_serves_the_scripts_and_nothing_else_from_the_folder(label_studio):
    script = requests.get(f"{label_studio.url}/polysnap/main.js")
    assert script.headers["Content-Type"].startswith("text/javascript")
    assert requests.get(f"{label_studio.url}/polysnap/..%2Fpolysnap_settings.py").status_code == 404


def test_nginx_adds_the_plugin_to_a_stock_label_studio(start_label_studio, new_editor, scripted, tmp_path):
    include = run_command(tmp_path / "my plugin", "--for", "nginx").stdout
    port = free_port()
    with start_label_studio({}) as stock, run_nginx(tmp_path, proxy(port, stock.url, include)):
        photos = [{"image": sample("coffee.png")}]
        project, tasks = create_project(stock.api, "Behind nginx", SHARED_LABELS, photos, scripted.url)
        editor = new_editor(replace(stock, api=LabelStudio(f"http://127.0.0.1:{port}", stock.api.token)))
        open_with_plugin(editor, SimpleNamespace(id=project, tasks=tasks))
        box_then_drag(editor)
        assert len(outline(editor)) == 5


def test_nginx_serves_the_plugin_under_a_prefix(tmp_path):
    include = run_command(tmp_path / "plugin", "--for", "nginx", "--prefix", "/labelling/").stdout
    port, upstream = free_port(), free_port()
    html = '<script id="app-settings">'
    page = f"server {{ listen 127.0.0.1:{upstream}; default_type text/html; return 200 '{html}'; }}"
    with run_nginx(tmp_path, page + proxy(port, f"http://127.0.0.1:{upstream}", include, "/labelling/")):
        assert 'src="/labelling/polysnap/main.js"' in requests.get(f"http://127.0.0.1:{port}/labelling/projects").text
        script = requests.get(f"http://127.0.0.1:{port}/labelling/polysnap/main.js")
    assert script.headers["Content-Type"] == "text/javascript"


def test_with_other_internals_it_says_so_once_and_the_stock_editor_works(editor, new_project, scripted):
    editor.page.add_init_script(
        """new MutationObserver((changes) => {
            const added = changes.flatMap((change) => [...change.addedNodes]);
            window.messages = (window.messages ?? 0) + added.filter((node) => node.id === "polysnap-message").length;
        }).observe(document, {childList: true, subtree: true})"""
    )
    open_with_plugin(editor, new_project(scripted.url))
    editor.page.evaluate("delete dataManager.lsf.__proto__.currentAnnotation")
    assert "does not work with this editor" in message(editor).text_content()
    # The stock editor needs it too.
    editor.page.evaluate(f"dataManager.lsf.currentAnnotation = {ANNOTATION}")

    with answered(editor):
        editor.drag((30, 30), (60, 60))
    select_at(editor, (45, 45))
    editor.drag((60, 60), (70, 75))
    assert len(outline(editor)) == 4
    assert len(editor.submit()) == len(scripted.contexts) == editor.page.evaluate("messages") == 1


def paste_url(editor, project, url, **settings):
    """As in Settings > Model."""
    return editor.studio.api.call(
        "POST", "/api/ml", json={"project": project.id, "url": url, "title": "Mine", **settings}
    )


def test_a_project_with_another_backend_is_left_alone_even_if_that_gives_no_version(editor, new_project, scripted):
    scripted.version = None
    project = new_project(None)
    paste_url(editor, project, scripted.url, is_interactive=True)
    editor.open(project)
    # One look-up is the editor's, and one the plugin's.
    editor.wait_for("performance.getEntriesByType('resource').filter(({name}) => name.includes('api/ml?')).length >= 2")
    editor.wait_until_ready()
    assert not editor.page.evaluate("Htx.autoAnnotation || document.documentElement.hasAttribute('data-polysnap')")
    assert message(editor).count() == 0


def test_after_only_pasting_the_url_the_editor_says_what_is_missing(editor, new_project, scripted):
    config = """<View><Image name="image" value="$image"/>
        <PolygonLabels name="label" toName="image"><Label value="Object"/></PolygonLabels></View>"""
    project = new_project(None, config)
    backend = paste_url(editor, project, scripted.url)
    address = f"{editor.studio.url}/projects/{project.id}/data?task={project.tasks[0]}"
    editor.page.goto(address)
    assert 'turn on "Interactive preannotations"' in message(editor).text_content()

    editor.studio.api.call(
        "PATCH", f"/api/ml/{backend['id']}", json={"url": scripted.url, "project": project.id, "is_interactive": True}
    )
    scripted.is_down = True  # It keeps its version, which is all that tells whose it is.
    editor.page.goto(address)
    assert "has no smart Rectangle or KeyPoint tag." in message(editor).text_content()

    editor.page.add_init_script("addEventListener('DOMContentLoaded', () => (APP_SETTINGS.version.release = '1.9.2'))")
    editor.page.goto(address)
    assert "needs Label Studio 1.18 or later" in message(editor).text_content()
