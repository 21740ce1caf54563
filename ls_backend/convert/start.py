"""From the command's options to a source of boxes and the workers for it."""

import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ls_backend.convert.coco import convert_coco
from ls_backend.convert.local import local_workers
from ls_backend.convert.project import Choices, convert_project
from ls_backend.convert.remote import remote_workers
from ls_backend.convert.report import Report
from ls_backend.convert.work import Method, Workers
from ls_backend.convert.yolo import YAML_ENDINGS, convert_yolo
from ls_backend.model_store import Model, ProjectInfo, Store
from ls_backend.settings import Settings
from ls_backend.studio.api import LabelStudio
from polysnap import Options, PolysnapError
from polysnap.providers.registry import PROVIDERS


@dataclass(frozen=True)
class Where:
    """Where the model runs."""

    settings: Settings
    url: str | None
    count: int | None
    weights: Path | None

    @contextmanager
    def workers(self, project_key: str | None = None) -> Iterator[Workers]:
        if self.url and self.weights:
            raise PolysnapError("The backend at --url has its own weights. Leave out --weights or --url.")
        if self.url:
            workers = remote_workers(self.settings, self.count, self.url, project_key)
        else:
            model = Model(weights=self.weights) if self.weights else Store(self.settings.models).serving(project_key)
            workers = local_workers(self.settings, self.count, model)
        try:
            yield workers
        except BaseException:  # Such as Ctrl+C, which should not wait for answers that nobody will read.
            processes = multiprocessing.active_children()
            for process in processes:
                process.terminate()
            # A pool that has lost a process fails its own futures, and trips over cancelled ones.
            workers.executor.shutdown(cancel_futures=not processes)
            raise
        workers.executor.shutdown()


def check_choices(provider: str | None, detail: float | None) -> Method:
    if provider and provider not in PROVIDERS:
        raise PolysnapError(f"Unknown provider {provider!r}. Choose from {', '.join(PROVIDERS)}.")
    return Method(provider or "auto", Options() if detail is None else Options(detail=detail))


def from_files(
    source: Path, out: Path, images: Path | None, replace: bool, method: Method, where: Where, report: Report
) -> None:
    folder = source.parent if source.suffix.lower() in YAML_ENDINGS and source.is_file() else source
    is_yolo = folder.is_dir() and not (source / "instances.json").exists()
    if is_yolo and images:
        raise PolysnapError("--images is for COCO files. A YOLO folder holds its images, or a link named images.")
    with where.workers() as workers:
        if is_yolo:
            convert_yolo(folder, out, replace, method, workers, report)
        else:
            convert_coco(source, out, images, replace, method, workers, report)


def from_project(number: int, choices: Choices, where: Where, report: Report) -> None:
    api = LabelStudio.from_settings(where.settings)
    project = api.project(number)
    with where.workers(ProjectInfo.model_validate(project).key) as workers:
        convert_project(api, project, choices, workers, report)
