"""`polysnap connect` and `polysnap doctor` against a real Label Studio."""

import json

import pytest
from typer.testing import CliRunner

from ls_backend.commands.cli import app
from ls_backend.demo.servers import free_port
from ls_backend.plugin.delivery import write_nginx_include
from ls_backend.protocol.config import parse_config
from ls_backend.protocol.ready_configs import FOLDER
from ls_backend.settings import Settings
from ls_backend.studio import doctor
from ls_backend.studio.api import ApiError, LabelStudio
from ls_backend.studio.backends import attach, backends_of, refuses_address, stray_webhooks
from ls_backend.studio.tags import completed
from support.configs import REPEATER, ROW_FOR_EACH_TOOL, SHARED_LABELS
from support.file_server import file_server
from support.nginx import run_nginx
from support.wire import RED, UPLOAD, batch_body, box, data_uri, encoded, iou, picture, shapes, with_options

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


def test_after_a_switch_prompts_and_batches_come_to_us_and_old_predictions_stay(
    label_studio, new_project, run, other_backend, fake_backend
):
    api, project = label_studio.api, new_project(None, with_options(nearest="Object"), TASKS * 2)
    other_backend.files["/predict"] = b'{"results": [{"result": []}]}'
    api.call("POST", "/api/ml", json={"project": project.id, "url": other_backend.url, "title": "Old"})
    assert other_backend.url in run("doctor", project).output.partition("Batch predictions may go to")[2]
    attach(api, project.id, other_backend.url, existing=backends_of(api, project.id)[0])
    assert len(api.call("GET", f"/api/tasks/{project.tasks[0]}")["predictions"]) == 1

    refused = run("connect", project)
    assert refused.exit_code == 1 and "--switch" in refused.output
    assert [each.url for each in backends_of(api, project.id)] == [other_backend.url]
    assert other_backend.url in failures(run("doctor", project))
    assert run("connect", project, "--switch").exit_code == 0
    assert [each.url for each in backends_of(api, project.id)] == [fake_backend]
    assert api.project(project.id)["model_version"] == "Polysnap"
    other_backend.seen.clear()
    api.call("GET", f"/api/tasks/{project.tasks[1]}")
    assert not other_backend.seen
    assert len(api.task(project.id, project.tasks[0])["predictions"]) == 1
    assert failures(run("doctor", project)) == ""


def test_doctor_stores_no_prediction(label_studio, new_project, run, other_backend):
    other_backend.files["/predict"] = b'{"results": [{"result": []}]}'
    api, project = label_studio.api, new_project(other_backend.url, tasks=TASKS)
    api.call("PATCH", f"/api/projects/{project.id}", json={"evaluate_predictions_automatically": True})
    run("doctor", project, url=other_backend.url)
    assert api.call("GET", "/api/predictions/", params={"project": project.id}) == []


def test_the_address_check_sends_only_forms_that_no_version_could_store(label_studio, fake_backend, monkeypatch):
    """Up to 1.19, Label Studio stores any webhook whose form is valid. Later ones answer 404 to that."""
    api, statuses = LabelStudio(label_studio.url, label_studio.api.token), []

    def call(*arguments, **options):
        with pytest.raises(ApiError, match="project") as refusal:
            label_studio.api.call(*arguments, **options)
        statuses.append(refusal.value.status)

    monkeypatch.setattr(api, "call", call)
    assert not refuses_address(api, fake_backend)
    assert statuses == [400, 400]


def test_only_a_webhook_for_all_projects_at_the_bare_address_is_stray(other_backend):
    url = "http://backend:9090"
    hooks = [(None, url), (1, url), (None, f"{url}/webhook"), (None, "http://other")]
    listed = [{"id": id, "project": project, "url": to} for id, (project, to) in enumerate(hooks, 1)]
    other_backend.files["/api/webhooks/"] = json.dumps(listed).encode()
    assert stray_webhooks(LabelStudio(other_backend.url, "token"), url) == [1]


@pytest.mark.parametrize(
    ("release", "verdict"),
    [("1.17.0", "FAIL"), ("1.9.2", "FAIL"), ("1.18.0", "ok"), ("1.24", "warn"), (None, "warn")],
)
def test_doctor_checks_the_version(other_backend, release, verdict):
    other_backend.files["/api/version/"] = json.dumps({"release": release}).encode()
    assert next(doctor.examine(Settings(other_backend.url), 1, "", None)).verdict == verdict


def test_send_test_request_says_what_a_pasted_url_still_lacks(label_studio, new_project, run, fake_backend):
    api, project = label_studio.api, new_project(None, DETECTION, TASKS)
    backend = api.call("POST", "/api/ml", json={"project": project.id, "url": fake_backend, "title": "Pasted"})["id"]

    def shown():
        return api.call("POST", f"/api/ml/{backend}/predict/test", params={"random": True})["response"]

    assert all(text in shown()[0]["error"] for text in ("no Polygon or Brush tag", "Interactive preannotations"))
    assert api.call("GET", f"/api/tasks/{project.tasks[0]}")["predictions"] == []
    run("connect", project, "--update-config")
    assert shown() == [[]]


@pytest.mark.parametrize(("url", "variable"), [("", "LABEL_STUDIO_URL"), (None, "LABEL_STUDIO_API_KEY")])
def test_send_test_request_names_the_variable_that_uploads_need(label_studio, new_client, url, variable):
    client = new_client(label_studio_url=label_studio.url if url is None else url, api_key="")

    def reply(image):
        return client.http.post("/predict", json=batch_body(SHARED_LABELS, [{"image": image}])).json["results"][0]

    assert variable in reply(UPLOAD)["error"]
    assert reply("https://example.com/a.png") == []


@pytest.mark.parametrize("row", ["EllipseLabels", "VectorLabels", "BitmaskLabels", "Repeater"])
def test_projects_with_other_tags_are_connected_and_pass(label_studio, new_project, run, row):
    project = new_project(None, REPEATER if row == "Repeater" else DETECTION.replace("RectangleLabels", row), [])
    image = data_uri(TASKS[0]["image"][1])
    label_studio.api.add_task(project.id, {"image": image, "pages": [{"url": image}]})
    assert run("connect", project, "--update-config").exit_code == 0
    assert {line.split()[0] for line in run("doctor", project).output.splitlines()} == {"ok"}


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


def test_doctor_warns_of_what_may_still_work(new_project, run, fake_backend):
    config = with_options(ROW_FOR_EACH_TOOL, detial="2").replace('"Object"', '"Tree"', 1)
    config = config.replace("KeypointLabels", "KeyPointLabels")
    report = run("doctor", new_project(fake_backend, config, TASKS))
    assert failures(report) == ""
    assert all(text in report.output for text in ("model_detial is ignored", "['Tree'] will fail", "YOLO"))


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
