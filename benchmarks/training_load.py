"""An annotator's waits while a project trains. Starts Label Studio and `polysnap serve`, and prints one JSON line.

python benchmarks/training_load.py                             # a box, a drag and a click a second, on new photos
POLYSNAP_TRAINING_NICE=0 python benchmarks/training_load.py    # the same, if training did not give way
python benchmarks/training_load.py --prelabel                  # the same, during Retrieve Predictions
"""

import json
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import requests
from backend_load import CUP, TESTS, Bench

from ls_backend.demo.projects import photo_tasks
from ls_backend.demo.servers import free_port, run_backend, run_label_studio
from ls_backend.locks import lock_holder
from ls_backend.model_store import Store
from ls_backend.protocol.ready_configs import ready_config
from ls_backend.studio.backends import backends_of
from ls_backend.studio.projects import create_project
from support.wire import RED, outline

LABEL_STUDIO = TESTS.parent / ".venv-label-studio"
ROUNDS = 30


def waits(bench, photos):
    seconds = []
    for _ in range(ROUNDS):
        seconds.append(bench.annotate(next(photos), rounds=1))
        time.sleep(1)
    median, p95 = np.percentile(seconds, (50, 95), axis=0) * 1000
    return {kind: f"{median[n]:.0f} / {p95[n]:.0f}" for n, kind in enumerate(("box", "drag", "click"))}


def measure(api, bench, store):
    project, tasks = create_project(api, "Training", ready_config(), photo_tasks(), bench.url)
    results = outline(CUP, "a", size=(None, None)) + outline(RED, "b", size=(None, None))
    for task in tasks:
        api.call("POST", f"/api/tasks/{task}/annotations/", json={"result": results})
    bench.add_photos(2 * ROUNDS)
    uploads = [api.upload(project, "photo.jpg", each) for each in bench.uploads.files.values()]
    photos = (Path(each).stem for each in uploads)
    alone = waits(bench, photos)
    if "--prelabel" in sys.argv:
        for image in uploads[:ROUNDS] * 6:
            api.add_task(project, {"image": image})
        action, every_task = f"id=retrieve_tasks_predictions&project={project}", {"all": True, "excluded": []}
        requests.post(
            f"{api.url}/api/dm/actions?{action}", json={"selectedItems": every_task}, headers=api.authorization()
        )
        prelabelling = waits(bench, photos)
        assert re.search("Learning from", log := bench.log.read_text()) and not re.search("Proposed|failed", log), log
        return {"unit": "median / p95 ms", "alone": alone, "prelabelling": prelabelling}
    requests.post(f"{api.url}/api/ml/{backends_of(api, project)[0].id}/train", headers=api.authorization())
    while lock_holder(store.training_lock) and not re.search(r"Found \d+ objects", bench.log.read_text()):
        time.sleep(1)
    time.sleep(10)  # For the networks to load.
    training = waits(bench, photos)
    assert lock_holder(store.training_lock), bench.log.read_text()
    return {"unit": "median / p95 ms", "alone": alone, "training": training}


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    if (LABEL_STUDIO / "migrated").exists():
        shutil.copytree(LABEL_STUDIO / "migrated", folder / "studio")
    store, log = Store(folder / "models"), folder / "backend.log"
    env = {"POLYSNAP_MODELS": str(store.folder)}
    with (
        run_label_studio(LABEL_STUDIO / "bin" / "label-studio", folder / "studio", free_port(), {}) as studio,
        run_backend(studio.api, free_port(), log, env) as url,
    ):
        print(json.dumps(measure(studio.api, Bench(url, SimpleNamespace(files={}), log), store)))
