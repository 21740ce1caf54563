from collections.abc import Iterable, Mapping
from importlib.resources import files

from ls_backend.api import LabelStudio

File = tuple[str, bytes]
"""Name and content."""


def sample(name: str) -> File:
    """One of the pictures that scikit-image ships."""
    return name, (files("skimage") / "data" / name).read_bytes()


def create_project(
    api: LabelStudio, title: str, config: str, tasks: Iterable[Mapping[str, File | list[File]]], backend_url: str | None
) -> tuple[int, list[int]]:
    """The ids of a new project and of its tasks. Each task maps its data keys to files to upload."""
    project = api.call("POST", "/api/projects", json={"title": title})["id"]

    def upload(entry: File | list[File]) -> str | list[str]:
        return (
            [api.upload(project, *file) for file in entry] if isinstance(entry, list) else api.upload(project, *entry)
        )

    uploaded = [{key: upload(entry) for key, entry in task.items()} for task in tasks]
    # Only now, because Label Studio takes no bare file for a config with several data keys.
    api.call("PATCH", f"/api/projects/{project}", json={"label_config": config})
    task_ids = [api.add_task(project, data) for data in uploaded]
    if backend_url:
        backend = {"project": project, "url": backend_url, "title": "Polysnap", "is_interactive": True}
        api.call("POST", "/api/ml", json=backend)
    return project, task_ids
