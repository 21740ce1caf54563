"""`make demo`: Label Studio with the plugin, the backend, and projects to try. All of it is kept in .demo/."""

import os
import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.request import getproxies_environment

from ls_backend.demo.projects import DEMO_PROJECTS
from ls_backend.demo.servers import free_port, run_backend, run_label_studio
from ls_backend.plugin import write_plugin
from ls_backend.protocol.ready_configs import ready_config
from ls_backend.studio.api import LabelStudio
from ls_backend.studio.backends import TITLE, attach, backends_of
from ls_backend.studio.projects import create_project
from polysnap import PolysnapError
from polysnap.nn.pretrained import DINO, SAM

FOLDER = Path(".demo").absolute()
LABEL_STUDIO = Path(".venv-label-studio/bin/label-studio")
WELCOME = """
Ready. Log in as {studio.email} with the password {studio.password}

{links}

  1. The plugin turns on Auto-Annotation and Auto-Accept Suggestions, below the image. Without it, both start off.
  2. Press 1 for a label, and draw a box round an object.
  3. Select the polygon and drag a wrong vertex onto the object's edge. The outline follows as you drag.
  4. Hover over the purple tool and pick the smart point. Click for a brush mask, and Alt-click to exclude.
  5. Go on to the third photo, the coins. Box two of them and press F to find the rest. Enter accepts them.

For your own photos, create a project with a polygon or mask template. Then, in another shell in this folder:

  source .demo/env    # Label Studio's address and token, which `prelabel` and `export` need too
  .venv/bin/polysnap connect --update-config --backend-url {backend} --project NUMBER

Ctrl-C stops both servers. Your annotations stay in {folder}."""


def main() -> None:
    # A company proxy cannot reach this machine's loopback, and must not see the token.
    os.environ["no_proxy"] = f"127.0.0.1,{getproxies_environment().get('no', '')}"
    print("Getting the image encoders. The first run downloads 245 MB.", flush=True)
    for encoder in (SAM, DINO):  # Here, where the progress bar shows and no start-up limit runs.
        encoder.load()
    with ExitStack() as servers:
        print("Starting Label Studio. The first run takes a minute to create its database.", flush=True)
        plugin = write_plugin(FOLDER / "plugin")
        studio = servers.enter_context(run_label_studio(LABEL_STUDIO, FOLDER, free_port(8080), plugin))
        print("Starting the backend.", flush=True)
        backend = servers.enter_context(run_backend(studio.api, free_port(9090), FOLDER / "backend.log", {}))
        links = [
            f"  {title}: {studio.url}/projects/{_connected_project(studio.api, title, backend)}/data?labeling=1"
            for title in DEMO_PROJECTS
        ]
        studio.write_variables(FOLDER / "env")
        print(WELCOME.format(studio=studio, links="\n".join(links), backend=backend, folder=FOLDER), flush=True)
        signal.pause()


def _connected_project(api: LabelStudio, title: str, backend_url: str) -> int:
    """Made on the first run. On later ones the backend may have another port."""
    project = api.project_titled(title)
    if not project:
        config, make_tasks = DEMO_PROJECTS[title]
        return create_project(api, title, ready_config(config), make_tasks(), backend_url)[0]
    attach(api, project, backend_url, existing=next((b for b in backends_of(api, project) if b.title == TITLE), None))
    return project


if __name__ == "__main__":
    for name in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            main()
    except PolysnapError as error:
        sys.exit(f"Error: {error}")
