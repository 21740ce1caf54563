"""`polysnap connect` and `polysnap doctor` against a real Label Studio."""

import pytest
from typer.testing import CliRunner

from ls_backend.commands.cli import app
from ls_backend.demo.servers import free_port
from ls_backend.plugin.delivery import write_nginx_include
from ls_backend.protocol.config import parse_config
from ls_backend.protocol.ready_configs import FOLDER
from ls_backend.studio import doctor
from ls_backend.studio.backends import attach, backends_of
from ls_backend.studio.tags import completed
from support.configs import ROW_FOR_EACH_TOOL, SHARED_LABELS
from support.file_server import file_server
from support.nginx import run_nginx
from support.wire import RED, box, encoded, iou, picture, shapes, with_options

TASKS = [{"image": ("shapes.png", encoded(picture()))}]
DETECTION = """<View>
  <!-- The team's own. -->
  <Image name="image" value="$image"/>
  <RectangleLabels name="label" toName="image"><Label value="R&amp;D &quot;kit&quot;" hotkey="k"/></RectangleLabels>
</View>"""


@pytest.fixture
def run(label_studio, fake_backend):
    def invoke(command, project, *options, url=fake_backend, **env):
        arguments = [command, "--project", str(getattr(project, "id", project)), "--backend-url", url, *options]
        return CliRunner().invoke(app, arguments, env=label_studio.variables | env, catch_exceptions=False)

    return invoke


@pytest.fixture
def other_backend():
    with file_server() as server:
        server.files = {"/health": b"{}", "/setup": b'{"model_version": "other-1"}'}
        yield server


def failures(result):
    lines = [line for line in result.output.splitlines() if line.startswith("FAIL")]
    assert result.exit_code == bool(lines)
    return "\n".join(lines)


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.xml")), ids=lambda file: file.name)
def test_the_ready_configs_are_complete_and_label_studio_takes_them(label_studio, file):
    assert completed(file.read_text()) == file.read_text()
    label_studio.api.call("POST", "/api/projects/validate/", json={"label_config": file.read_text()})


def test_connecting_a_project_that_is_in_use(label_studio, new_project, run):
    api, project = label_studio.api, new_project(None, DETECTION, TASKS)
    real_box = box(RED, tag="label", label='R&D "kit"', shared=False)
    annotation = api.call("POST", f"/api/tasks/{project.tasks[0]}/annotations", json={"result": real_box})["id"]
    assert "not connected" in failures(run("doctor", project))

    first = run("connect", project)
    assert first.exit_code == 0 and '<PolygonLabels name="polysnap_polygon"' in first.output
    assert api.project(project.id)["label_config"] == DETECTION
    assert "--update-config" in failures(run("doctor", project))

    assert run("connect", project, "--update-config").exit_code == 0
    config = api.project(project.id)["label_config"]
    assert "<!-- The team's own. -->" in config and parse_config(config).tag("label").labels == ('R&D "kit"',)
    assert run("connect", project, "--update-config").exit_code == 0
    assert api.project(project.id)["label_config"] == config
    assert api.call("GET", f"/api/annotations/{annotation}")["result"] == real_box

    (backend,) = backends_of(api, project.id)
    context = {"result": box(RED, tag="polysnap_box", label='R&D "kit"')}
    reply = api.call(
        "POST", f"/api/ml/{backend.id}/interactive-annotating", json={"task": project.tasks[0], "context": context}
    )
    assert iou(shapes(reply["data"])[0], RED) > 0.95

    report = run("doctor", project)
    assert {line.split()[0] for line in report.output.splitlines()} == {"ok"}
    assert all(subject in report.output for subject in ("Token", "Backend", "Plugin", "Config", "Image", "A box took"))


@pytest.mark.parametrize("login", [None, ("someone", "secret")])
def test_another_interactive_backend_is_noticed_and_switched_on_request(
    label_studio, new_project, run, other_backend, login
):
    api, project = label_studio.api, new_project(None, tasks=TASKS)
    attach(api, project.id, other_backend.url, login)
    refused = run("connect", project)
    assert refused.exit_code == 1 and "--switch" in refused.output
    assert [each.url for each in backends_of(api, project.id)] == [other_backend.url]
    assert other_backend.url in failures(run("doctor", project))
    assert run("connect", project, "--switch").exit_code == 0
    assert {each.is_at(other_backend.url): each.is_interactive for each in backends_of(api, project.id)} == {
        True: False,
        False: True,
    }
    assert len({headers["Authorization"] for path, headers in other_backend.seen if path == "/setup"}) == 1
    assert failures(run("doctor", project)) == ""


def test_connecting_with_a_login_and_then_losing_the_backend(label_studio, new_project, run, serve_fake):
    project, login = new_project(None, tasks=TASKS), {"BASIC_AUTH_USER": "studio", "BASIC_AUTH_PASS": "secret"}
    with serve_fake(label_studio.variables | login) as (url, _, _):
        assert "BASIC_AUTH" in run("connect", project, url=url).output
        assert run("connect", project, url=url, **login).exit_code == 0
        assert failures(run("doctor", project, url=url)) == ""
    assert "Start `polysnap serve`" in failures(run("doctor", project, url=url))


def test_doctor_names_interactive_mode_and_connect_mends_it(label_studio, new_project, run, fake_backend):
    project = new_project(None, tasks=TASKS)
    label_studio.api.call("POST", "/api/ml", json={"project": project.id, "url": fake_backend + "/"})
    assert "Interactive mode is off" in failures(run("doctor", project))
    run("connect", project)
    assert [each.is_interactive for each in backends_of(label_studio.api, project.id)] == [True]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (SHARED_LABELS.replace('smart="true"', 'smart="false"'), "no smart Rectangle or KeyPoint"),
        (with_options(detail="9"), "detail must be"),
        (with_options(nearest="Tree"), "no label 'Tree'"),
        (SHARED_LABELS.replace("<Brush", '<Brush model_provider="fcm"'), "Set model_provider on the tag 'brush'"),
    ],
    ids=range(4),
)
def test_doctor_names_what_is_wrong_with_the_config(new_project, run, fake_backend, config, message):
    assert message in failures(run("doctor", new_project(fake_backend, config, TASKS)))


def test_doctor_tries_the_tasks_image_and_depth(label_studio, new_project, run, fake_backend):
    project = new_project(fake_backend, tasks=[TASKS[0] | {"depth": ("depth.png", encoded(picture((50, 50))[..., 0]))}])
    no_image = label_studio.api.add_task(project.id, {"image": "/data/local-files/?d=gone.png"})
    assert "aspect ratio" in failures(run("doctor", project))
    assert "Cannot load the image. Its server answered 404" in failures(run("doctor", project, "--task", str(no_image)))


def test_doctor_names_a_wrong_url_token_or_project(run, uploads):
    assert "does not answer" in failures(run("doctor", 1, LABEL_STUDIO_URL=f"http://127.0.0.1:{free_port()}"))
    assert "LABEL_STUDIO_URL" in failures(run("doctor", 1, LABEL_STUDIO_URL=uploads.url))
    assert "LABEL_STUDIO_API_KEY" in failures(run("doctor", 1, LABEL_STUDIO_API_KEY="wrong"))
    assert "no project 999999" in failures(run("doctor", 999999))


def test_doctor_warns_of_what_may_still_work(new_project, run, fake_backend, monkeypatch):
    monkeypatch.setattr(doctor, "TESTED_VERSIONS", ("1.0.0",))
    config = with_options(ROW_FOR_EACH_TOOL, detial="2").replace('"Object"', '"Tree"', 1)
    config = config.replace("KeypointLabels", "KeyPointLabels")
    report = run("doctor", new_project(fake_backend, config, TASKS))
    assert failures(report) == ""
    assert all(
        text in report.output for text in ("not been tested", "model_detial is ignored", "['Tree'] will fail", "YOLO")
    )


def test_doctor_claims_no_depth_that_the_backend_ignores(new_project, run, fake_backend):
    assert "no depth file" in run("doctor", new_project(fake_backend, with_options(depth=""), TASKS)).output


def test_doctor_warns_of_exports_when_nginx_adds_the_plugin(label_studio, new_project, run, fake_backend, tmp_path):
    project, port = new_project(fake_backend, tasks=TASKS), free_port()
    assert "COCO" not in run("doctor", project).output
    location = f'proxy_pass {label_studio.url}; include "{write_nginx_include(tmp_path / "plugin")}";'
    with run_nginx(tmp_path, f"server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }}"):
        report = run("doctor", project, LABEL_STUDIO_URL=f"http://127.0.0.1:{port}").output
    assert "serves it" in report and "COCO and YOLO exports leave out" in report


@pytest.mark.parametrize("reply", [b'{"results": [{"result": []}]}', b'{"results": [[]]}'])
def test_doctor_notices_another_model_at_our_address(new_project, run, other_backend, reply):
    other_backend.files["/predict"] = reply
    project = new_project(other_backend.url, tasks=TASKS)
    assert "Another model answers" in failures(run("doctor", project, url=other_backend.url))
