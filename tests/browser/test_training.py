"""From the Start Training button to better outlines, with the real networks."""

import time

import cv2
import numpy as np

from ls_backend.demo.servers import free_port, run_backend
from ls_backend.locks import lock_holder
from ls_backend.model_store import MODEL_VERSION, Store
from ls_backend.studio.backends import attach, backends_of
from support.wire import box, encoded, iou, outline, shapes

SIZE, LOGIN = (200, 200), ("studio", "secret")
TILES = [(10, 10, 40, 40), (55, 50, 90, 85)]
# So that the outcome does not depend on the machine's speed: each step counts as a second, and takes its full stride.
STEADY_STEPS = """
import itertools, sys, types
if "ls_backend.learning.worker" in sys.orig_argv:
    from polysnap.training import loop, optimiser
    loop.time, optimiser.WARM_UP_STEPS = types.SimpleNamespace(monotonic=itertools.count().__next__), 1
"""


def discs(seed):
    """The team outlines the square round each disc, which no general model would."""
    random = np.random.default_rng(seed)
    rgb = random.integers(20, 60, (*SIZE, 3), np.uint8)
    for left, top, right, bottom in TILES:
        cv2.circle(rgb, (left + right, top + bottom), right - left, random.integers(150, 255, 3).tolist(), -1)
    return f"{seed}.png", encoded(rgb)


def test_start_training_gives_the_project_a_better_model(label_studio, new_project, stock_editor, tmp_path):
    api, store, log = label_studio.api, Store(tmp_path / "models"), tmp_path / "backend.log"
    env = {"BASIC_AUTH_USER": LOGIN[0], "BASIC_AUTH_PASS": LOGIN[1], "POLYSNAP_MODELS": str(store.folder)}
    env |= {"POLYSNAP_TRAINING_MINUTES": "0.15", "POLYSNAP_TRAINING_NICE": "0", "PYTHONPATH": str(tmp_path)}
    (tmp_path / "sitecustomize.py").write_text(STEADY_STEPS)
    project = new_project(None, tasks=[{"image": discs(seed)} for seed in range(4)])
    for task in project.tasks[1:]:
        results = [result for tile in TILES for result in outline(tile, str(tile), size=SIZE)]
        api.call("POST", f"/api/tasks/{task}/annotations/", json={"result": results})

    def answer_to_a_box():
        (backend,) = backends_of(api, project.id)
        request = {"task": project.tasks[0], "context": {"result": box(TILES[0], size=SIZE)}}
        entry = api.call("POST", f"/api/ml/{backend.id}/interactive-annotating", json=request, timeout=120)["data"]
        assert entry["model_version"] == backend.model_version
        return backend.model_version, iou(shapes(entry)[0], TILES[0])

    with run_backend(api, free_port(), log, env) as url:
        attach(api, project.id, url, LOGIN)
        old_version, old_iou = answer_to_a_box()
        page = stock_editor.page
        page.goto(f"{label_studio.url}/projects/{project.id}/settings/ml")
        page.get_by_label("Machine learning model options").click()
        page.get_by_text("Start Training", exact=True).click()
        page.get_by_role("button", name="Start Training").click()
        page.get_by_text("Request Sent!").wait_for()
        page.close()
        while lock_holder(store.training_lock):
            time.sleep(0.1)
        new_version, new_iou = answer_to_a_box()

    assert (old_version, new_version) == (MODEL_VERSION, f"{MODEL_VERSION}-project-{project.id}-v1"), log.read_text()
    assert new_iou > old_iou
    assert f"now uses {new_version}" in log.read_text()
