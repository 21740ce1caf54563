"""The wheel, and the extra `ml`, each with the real weights and outside the checkout."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import ZipFile

import requests

from ls_backend.demo.servers import free_port, serving
from ls_backend.model_store import MODEL_VERSION, ProjectInfo, Scores, Store
from ls_backend.protocol.ready_configs import ready_config
from ls_backend.studio.projects import create_project
from polysnap.nn.weights_file import SHIPPED
from support.configs import SHARED_LABELS
from support.wire import GREEN, RED, box, data_uri, encoded, iou, picture, predict_body, shapes

ROOT = Path(__file__).parents[2]
WSGI = """
from label_studio_ml.api import init_app
from ls_backend.ml import PolysnapModel

app = init_app(PolysnapModel, model_dir=".")
"""


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def test_the_wheel_serves_a_polygon(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    names = ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if "dist-info" not in name} == {
        "polysnap",
        "ls_backend",
    }
    assert not [name for name in names if "node_modules" in name]

    python = tmp_path / "env" / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel)
    # The dependencies are borrowed. A plain path does not bring along the link to the checkout.
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "borrowed.pth").write_text(str(Path(requests.__file__).parents[1]))
    probe = (
        "import polysnap, ls_backend.protocol.ready_configs as ready; print(polysnap.__file__, ready.ready_config())"
    )
    assert run(python, "-c", probe, cwd=tmp_path).strip() == f"{site}/polysnap/__init__.py {ready_config()}".strip()
    run(python.with_name("polysnap"), "plugin", "plugin", cwd=tmp_path)
    assert list(tmp_path.glob("plugin/*/main.js"))

    url = f"http://127.0.0.1:{(port := free_port())}"
    with serving([python.with_name("polysnap"), "serve", "--port", str(port)], f"{url}/health", tmp_path / "log", {}):
        body = predict_body(box(RED), data={"image": data_uri(encoded(picture()))})
        (entry,) = requests.post(f"{url}/predict", json=body, timeout=120).json()["results"]
    assert iou(shapes(entry)[0], RED) > 0.8


def test_the_upstream_server_keeps_two_projects_apart(label_studio, tmp_path):
    api, port = label_studio.api, free_port()
    url = f"http://127.0.0.1:{port}"
    (tmp_path / "wsgi.py").write_text(WSGI)
    command = [ROOT / ".venv-ml/bin/python", "-m", "gunicorn", "--no-control-socket", "--preload", "--threads", "4"]
    command += ["--timeout", "0", "--bind", f"127.0.0.1:{port}", "wsgi:app"]

    store = Store(tmp_path / "models")
    env = label_studio.variables | {"POLYSNAP_MODELS": str(store.folder)}

    def prompt(config, results, has_learned=False):
        project, (task,) = create_project(api, "Upstream", config, [{"image": ("a.png", encoded(picture()))}], url)
        if has_learned:
            models = store.project(ProjectInfo.model_validate(api.project(project)).key)
            models.add(Scores(before=0, after=1, taught=1, held_out=1), 0, shutil.copy(SHIPPED, tmp_path / "learned"))
        (backend,) = api.call("GET", "/api/ml", params={"project": project})
        path, body = f"/api/ml/{backend['id']}/interactive-annotating", {"task": task, "context": {"result": results}}
        return lambda: api.call("POST", path, json=body, timeout=120)["data"]

    with serving(command, f"{url}/health", tmp_path / "log", env), ThreadPoolExecutor(2) as pool:
        shared = prompt(SHARED_LABELS, box(RED))
        per_shape = prompt(ready_config("per-shape-labels"), box(GREEN, shared=False), has_learned=True)
        entries = list(pool.map(lambda ask: ask(), [shared, per_shape]))
    assert entries[0]["model_version"] == MODEL_VERSION and entries[1]["model_version"].endswith("-v1")
    first, second = (shapes(entry)[0] for entry in entries)
    assert (first["type"], second["type"]) == ("polygon", "polygonlabels")
    assert min(iou(first, RED), iou(second, GREEN)) > 0.8
