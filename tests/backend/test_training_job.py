"""The training process, with the real Label Studio and a stand-in for `fine_tune`."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from ls_backend import training_job as job
from ls_backend.learning.versions import show
from ls_backend.locks import lock_holder
from ls_backend.model_store import MODEL_VERSION, ProjectInfo, Store
from ls_backend.settings import Settings
from ls_backend.studio import api as api_module
from ls_backend.studio.projects import create_project
from polysnap import PolysnapError
from support.configs import SHARED_LABELS
from support.hold import wait_until
from support.wire import BLUE, GREEN, RED, box, brush, encoded, mask_of, outline, picture

FAKE_WORKER = "support.fake_trainer"


@pytest.fixture(scope="module")
def project(label_studio):
    """As Label Studio's API and its Start Training button describe it."""
    api, file = label_studio.api, ("a.png", encoded(picture()))
    images = [file, file, ("broken.png", b"no picture"), file, file]
    number, tasks = create_project(api, "Learning", SHARED_LABELS, [{"image": each} for each in images], None)
    annotations = [
        {"result": outline(RED) + box(BLUE)},
        {"result": outline(BLUE), "was_cancelled": True},
        {"result": outline(BLUE)},
        {"result": brush(GREEN)},
    ]
    for task, annotation in zip(tasks, annotations, strict=False):
        api.call("POST", f"/api/tasks/{task}/annotations/", json=annotation)
    api.call("POST", "/api/predictions/", json={"task": tasks[-1], "result": outline(BLUE)})
    return api.project(number) | {"tasks": tasks}


@dataclass
class Trainer:
    folder: Path
    settings: Settings
    key: str

    @property
    def store(self):
        return Store(self.settings.models)

    def seen(self):
        wait_until((self.folder / "seen.json").exists)
        return json.loads((self.folder / "seen.json").read_text())

    def wait(self):
        wait_until(lambda: lock_holder(self.store.training_lock) is None)
        return self.store.project(self.key).record()


@pytest.fixture
def trainer(label_studio, project, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "WORKER", FAKE_WORKER)
    env = {"PYTHONPATH": Path(__file__).parents[1], "FAKE_TRAINER": tmp_path, "POLYSNAP_MODELS": tmp_path / "models"}
    for name, value in (label_studio.variables | env | {"POLYSNAP_TRAINING_NICE": 1}).items():
        monkeypatch.setenv(name, str(value))
    (tmp_path / "outcome").write_text("better")
    yield Trainer(tmp_path, Settings.from_environment(), ProjectInfo.model_validate(project).key)
    (tmp_path / "hold").unlink(missing_ok=True)


@pytest.fixture
def press(new_client, trainer):
    """Each press goes to a replica of its own."""
    return lambda project: new_client(**vars(trainer.settings)).http.post(
        "/webhook", json={"action": "START_TRAINING", "project": project}
    )


def test_tasks_come_whole_and_in_order_over_several_pages(label_studio, project, monkeypatch):
    monkeypatch.setattr(api_module, "TASKS_A_PAGE", 3)
    tasks = list(label_studio.api.tasks(project["id"]))
    assert [task["id"] for task in tasks] == project["tasks"]
    assert (tasks[0]["annotations"][0]["result"], tasks[4]["predictions"][0]["result"]) == (
        outline(RED) + box(BLUE),
        outline(BLUE),
    )
    monkeypatch.setattr(api_module, "TASKS_A_PAGE", 2)
    annotated = label_studio.api.tasks(project["id"], annotated_only=True, newest_first=True)
    assert [project["tasks"].index(task["id"]) for task in annotated] == [3, 2, 0]


def test_it_learns_from_what_was_submitted_and_keeps_only_a_gain(trainer, project, capsys):
    job.train_project(trainer.settings, project["id"], 1)
    assert trainer.seen()["objects"] == [["Object", mask_of(each).sum(), 200] for each in (RED, GREEN)]
    first, printed = trainer.store.serving(trainer.key), capsys.readouterr().out
    assert f"Left out task {project['tasks'][2]}: Cannot load the image. It is damaged" in printed
    assert f"from 0.800 to 0.900. Project {project['id']} now uses {first.name}." in printed

    (trainer.folder / "outcome").write_text("worse")
    job.train_project(trainer.settings, project["id"], 1)
    assert trainer.seen()["base"] == str(first.weights)
    assert "keeps its model" in capsys.readouterr().out
    assert trainer.store.serving(trainer.key) == first
    assert list(trainer.store.folder.rglob("*.safetensors")) == [first.weights]


def test_one_job_runs_at_a_time_at_low_priority_and_its_death_is_told(label_studio, trainer, project, press, caplog):
    (trainer.folder / "hold").touch()
    assert press(project).status_code == 202
    worker = trainer.seen()["pid"]
    assert os.getsid(worker) == worker and os.getpriority(os.PRIO_PROCESS, worker) >= 1
    if (autogroup := Path(f"/proc/{worker}/autogroup")).exists():
        assert autogroup.read_text().split()[-1] == "1"

    second = press(project)
    assert second.status_code == 409
    assert f"Project {project['id']} is being trained" in second.json["error"]
    assert trainer.store.project(trainer.key).record().last_run.state == "running"
    other, _ = create_project(label_studio.api, "Passed over", SHARED_LABELS, [], None)
    assert press({"id": 999, "created_at": "1970-01-01T00:00:01Z"}).status_code == 409
    assert press(label_studio.api.project(other)).status_code == 409
    passed_over = trainer.store.project(ProjectInfo.model_validate(label_studio.api.project(other)).key)
    wait_until(lambda: passed_over.record().last_run)
    assert "It did not start" in passed_over.record().last_run.message

    os.kill(worker, signal.SIGKILL)
    record = trainer.wait()
    assert (record.serving, record.last_run.state) == (0, "failed")
    assert "signal 9" in record.last_run.message
    wait_until(lambda: "signal 9" in caplog.text)
    assert not trainer.store.scratch.exists() and len(trainer.store.projects()) == 2


def test_killing_the_command_ends_the_training_and_frees_the_lock(trainer, project, press, capsys):
    (trainer.folder / "hold").touch()
    script = f"from ls_backend import training_job as job; job.WORKER = {FAKE_WORKER!r}; "
    script += f"job.train_project(job.Settings.from_environment(), {project['id']})"
    with subprocess.Popen([sys.executable, "-c", script]) as command:
        trainer.seen()
        command.kill()
    trainer.wait()
    assert show(trainer.settings, None)
    assert f"interrupted. Nothing was changed.\n  Serving {MODEL_VERSION}\n" in capsys.readouterr().out

    (trainer.folder / "hold").unlink()
    assert press(project).status_code == 202
    assert trainer.wait().serving == 1


def test_a_project_that_label_studio_does_not_have_leaves_nothing(trainer, project, press, caplog):
    for invented, cause in [
        ({"created_at": "2020-01-01T00:00:00Z"}, "is another project"),
        ({"id": 999}, "no project 999"),
    ]:
        press(project | invented)
        wait_until(lambda cause=cause: cause in caplog.text)
        trainer.wait()
    assert "Bad request at project.created_at" in press({"id": project["id"]}).json["error"]
    assert trainer.store.projects() == []


@pytest.mark.parametrize("outcome", ["no room for images", "no room for weights"])
def test_a_full_disk_is_named_as_the_cause(trainer, project, outcome):
    (trainer.folder / "outcome").write_text(outcome)
    with pytest.raises(PolysnapError, match=r"^Cannot .*models.*: No space left on device"):
        job.train_project(trainer.settings, project["id"], 1)
    assert "No space left" in trainer.wait().last_run.message


def test_a_project_with_nothing_to_learn_says_so(trainer, label_studio):
    number, _ = create_project(label_studio.api, "Empty", SHARED_LABELS, [], None)
    with pytest.raises(PolysnapError, match="has no submitted polygons or brush masks"):
        job.train_project(trainer.settings, number)
    (models,) = trainer.store.projects()
    assert "has no submitted polygons" in models.record().last_run.message
