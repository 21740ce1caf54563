"""Which model a project gets, `polysnap models`, and what damage and `kill -9` do to the folder."""

import itertools
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from skimage import data
from typer.testing import CliRunner

import polysnap
from ls_backend.commands.models import models as command
from ls_backend.model_store import MODEL_VERSION, Scores, Store
from polysnap.geometry.outlines import rasterise
from polysnap.polygon_rnn.networks import load_networks
from support.shapes import overlap
from support.wire import RED, box, predict_body

KEY = "4.1700000000"
SCORES = Scores(before=0.8, after=0.9, taught=80, held_out=20)


def name(number):
    return f"{MODEL_VERSION}-project-4-v{number}"


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "models")


@pytest.fixture
def learn(store, tmp_path):
    def learn(content, key=KEY, trained_from=None):
        models, weights = store.project(key), tmp_path / "trained"
        weights.write_bytes(content or b"")
        trained_from = models.record().serving if trained_from is None else trained_from
        return models.add(SCORES, trained_from, weights if content else None)

    return learn


@pytest.fixture
def served(new_client, provider):
    """`served(key)` is the version and the weights with which one running backend answers a box."""
    loaded = []
    http = new_client(lambda _, weights: loaded.append(weights) or provider).http

    def served(key=KEY):
        (entry,) = http.post("/predict", json=predict_body(box(RED)) | {"project": key}).json["results"]
        assert entry["result"]
        assert http.post("/setup", json={"project": key}).json["model_version"] == entry["model_version"]
        return entry["model_version"], loaded[-1] and loaded[-1].read_bytes()

    return served


@pytest.fixture
def polysnap_models(store):
    env = {"POLYSNAP_MODELS": str(store.folder), "LABEL_STUDIO_URL": ""}
    return lambda *arguments: CliRunner().invoke(command, arguments, env=env, catch_exceptions=False)


def test_a_running_backend_gives_a_new_model_to_its_project_only(served, learn, client):
    assert served() == (MODEL_VERSION, None)
    learn(b"one")
    learn(None)
    assert served() == (name(1), b"one")
    assert client.http.get("/versions", json={"project": KEY}).json["versions"] == [MODEL_VERSION, name(1)]
    for other in ("5.1700000000", "4.1700000001", "4", 4, None, f"../models/{KEY}"):
        assert served(other) == (MODEL_VERSION, None)


def test_listing_and_rolling_back(served, learn, polysnap_models):
    assert "No project has been trained" in polysnap_models().output
    for content in (b"one", None, b"three"):
        learn(content)
    rows = [line.split() for line in polysnap_models("list", "--project", "4").output.splitlines()[3:6]]
    assert [" ".join(row[:1] + row[4:]) for row in rows] == [
        "1 0 80 20 0.800 0.900",
        "2 1 80 20 0.800 0.900 no clear gain, not kept",
        "3 1 80 20 0.800 0.900 serving",
    ]
    for options, expected in [
        ((), (name(1), b"one")),
        ((), (MODEL_VERSION, None)),
        (("--to", "3"), (name(3), b"three")),
    ]:
        assert expected[0] in polysnap_models("rollback", "--project", "4", *options).output
        assert served() == expected
    for options, message in [(("4", "--to", "2"), "no stored version 2"), (("5",), "Project 5 has not been trained")]:
        refused = polysnap_models("rollback", "--project", *options)
        assert (refused.exit_code, message in refused.output) == (1, True)
    assert served() == (name(3), b"three")


def test_a_rollback_during_training_stands(served, learn, store):
    learn(b"one")
    store.project(KEY).roll_back(None)
    assert "not served" in learn(b"two", trained_from=1)
    assert served() == (MODEL_VERSION, None)


def test_rolling_back_does_not_guess_between_two_servers(served, learn, polysnap_models):
    learn(b"one")
    learn(b"other", "4.1800000000")
    assert f"Give --project {KEY} or 4.1800000000" in polysnap_models("rollback", "--project", "4").output
    polysnap_models("rollback", "--project", KEY)
    assert (served()[1], served("4.1800000000")[1]) == (None, b"other")


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("v1-*", lambda file: file.write_bytes(b"on"), "is damaged"),
        ("v1-*", Path.unlink, "cannot be read"),
        ("record.json", lambda file: file.write_bytes(file.read_bytes()[:50]), "is damaged"),
        ("record.json", lambda file: file.write_text('{"format": 1, "serving": 3}'), "is damaged"),
        ("record.json", lambda file: file.write_text('{"format": 2, "serving": {}}'), "has format 2"),
    ],
)
def test_a_damaged_file_is_named_and_annotating_goes_on(
    served, learn, store, polysnap_models, caplog, pattern, damage, message
):
    learn(b"one")
    assert served() == (name(1), b"one")
    (file,) = (store.folder / KEY).glob(pattern)
    damage(file)
    assert served() == (MODEL_VERSION, None)
    (logged,) = caplog.messages
    listing = polysnap_models("list")
    assert f"{file} {message}" in logged and f"{file} {message}" in listing.output
    assert listing.exit_code == 1


def test_a_kill_at_any_line_leaves_a_whole_model_and_no_lock(store, learn, tmp_path):
    learn(b"old")
    shutil.copytree(store.folder, tmp_path / "before")

    def die_after(lines):
        def trace(frame, event, _):
            if event == "line" and next(lines, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace if Path(frame.f_code.co_filename).stem in ("model_store", "locks", "atomic") else None

        return trace

    outcomes = []
    for count in itertools.count():
        shutil.rmtree(store.folder)
        shutil.copytree(tmp_path / "before", store.folder)
        if not (child := os.fork()):
            try:
                sys.settrace(die_after(iter(range(count))))
                learn(b"new", trained_from=1)
            finally:
                os._exit(0)
        was_killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        outcomes.append(store.serving(KEY).weights.read_bytes())
        learn(b"next")
        assert store.serving(KEY).weights.read_bytes() == b"next"
        if not was_killed:
            break
    assert [content for content, _ in itertools.groupby(outcomes)] == [b"old", b"new"]


@pytest.mark.parametrize("is_saved_again", [False, True])
def test_real_weights_of_format_1_answer_as_they_did(store, learn, tmp_path, is_saved_again):
    """`answer.json` is from the release that wrote them. A project that learns further saves them as format 2."""
    frozen = Path(__file__).parent / "format_1"
    weights, then = frozen / "weights.safetensors", json.loads((frozen / "answer.json").read_text())
    if is_saved_again:
        load_networks(weights).save(weights := tmp_path / "again")
    learn(weights.read_bytes())
    frame = polysnap.Frame(data.astronaut())
    parts = polysnap.load(weights=store.serving(KEY).weights).polygons(
        frame, polysnap.Prompt(polysnap.Box(*then["box"]))
    )
    assert overlap(parts, rasterise(np.array(then["outline"]), *frame.size)) > 0.98
    assert parts[0].score == pytest.approx(then["score"], abs=0.02)


def test_a_folder_of_format_1_still_opens(store, polysnap_models):
    """Users have such folders, so `format_1` must never be changed. The weights are its header, and zeros."""
    frozen, folder = Path(__file__).parent / "format_1", store.folder / KEY
    folder.mkdir(parents=True)
    shutil.copy(frozen / "record.json", folder)
    header = (frozen / "weights-header.json").read_bytes().rstrip()
    size = max(tensor["data_offsets"][1] for tensor in json.loads(header).values() if "shape" in tensor)
    (folder / "v1-e6f7813a6787.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(size))

    model = store.serving(KEY)
    assert model.name == name(1)
    assert not load_networks(model.weights).mask_network.from_image.weight.any()
    assert "0.900      0.850  no clear gain" in polysnap_models("list").output


def test_other_base_weights_have_a_version_of_their_own(new_client, tmp_path, monkeypatch):
    monkeypatch.setenv("POLYSNAP_WEIGHTS", str(tmp_path / "weights"))
    versions = []
    for content in (b"one", b"another", b"one"):
        (tmp_path / "weights").write_bytes(content)
        client = new_client()
        versions.append(client.ask(box(RED))["model_version"])
        (tmp_path / "weights").write_bytes(b"replaced, but not read again")
        assert client.http.post("/setup", json={"project": KEY}).json["model_version"] == versions[-1]
        assert client.http.get("/versions", json={"project": KEY}).json["versions"] == versions[-1:]
    assert versions[0] == versions[2] != versions[1]
    assert versions[0].startswith(f"{MODEL_VERSION}-weights-")
