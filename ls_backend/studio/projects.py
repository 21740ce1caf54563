from collections.abc import Iterable, Mapping

from ls_backend.studio.api import File, LabelStudio
from ls_backend.studio.backends import attach


def create_project(
    api: LabelStudio,
    title: str,
    config: str,
    tasks: Iterable[Mapping[str, File | list[File] | str]],
    backend_url: str | None,
) -> tuple[int, list[int]]:
    """The ids of a new project and of its tasks. Each task maps its data keys to files, or to text."""
    project = api.add_project(title)

    def upload(entry: File | list[File] | str) -> str | list[str]:
        if isinstance(entry, str):
            return entry
        return (
            [api.upload(project, *file) for file in entry] if isinstance(entry, list) else api.upload(project, *entry)
        )

    uploaded = [{key: upload(entry) for key, entry in task.items()} for task in tasks]
    # Only now, because Label Studio takes no bare file for a config with several data keys.
    api.set_config(project, config)
    task_ids = [api.add_task(project, data) for data in uploaded]
    if backend_url:
        attach(api, project, backend_url)
    return project, task_ids
