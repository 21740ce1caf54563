"""From the command's options to a source of boxes and the workers for it."""

from pathlib import Path

from ls_backend.bulk.folders import files_in
from ls_backend.bulk.method import Method
from ls_backend.bulk.report import Report
from ls_backend.bulk.where import Where
from ls_backend.convert.coco import convert_coco, convert_coco_folder
from ls_backend.convert.formats import coco_files
from ls_backend.convert.local import answer_here
from ls_backend.convert.project import Choices, convert_project
from ls_backend.convert.remote import answer_there
from ls_backend.convert.yolo import convert_yolo
from ls_backend.convert.yolo_folder import Folder
from ls_backend.convert.yolo_yaml import YAML_ENDINGS
from ls_backend.model_store import ProjectInfo
from ls_backend.studio.api import LabelStudio
from polysnap import PolysnapError
from polysnap.datasets import load_coco


def from_files(
    source: Path, out: Path, images: Path | None, replace: bool, method: Method, where: Where, report: Report
) -> None:
    if file := _one_coco_file(source, out):
        coco = load_coco(file, images)
        with where.workers(answer_here, answer_there) as workers:
            return convert_coco(coco, out, replace, method, workers, report)
    if images:
        raise PolysnapError("--images is for a COCO file. A folder holds its images, or a link named images.")
    folder = Folder.of(source, out)
    folder.twin.check()
    is_yolo = any(map(folder.is_label_file, folder.twin.files()))
    files = [] if is_yolo else coco_files(folder.twin.files())
    if not (is_yolo or files):
        raise PolysnapError(f"{source} has no YOLO label files and no COCO file. Give the folder that holds them all.")
    with where.workers(answer_here, answer_there) as workers:
        if is_yolo:
            return convert_yolo(folder, replace, method, workers, report)
        return convert_coco_folder(files, folder.twin, replace, method, workers, report)


def _one_coco_file(source: Path, out: Path) -> Path | None:
    """None where the output is a folder."""
    if not source.is_dir():
        coco_files([source])  # To name another format.
        return None if source.suffix.lower() in YAML_ENDINGS else source
    if (source / "instances.json").exists():
        return source / "instances.json"
    inside = files_in(source) if out.suffix.lower() == ".json" else ()
    files = coco_files(file for file in inside if file.resolve() != out.resolve())
    if len(files) > 1:
        raise PolysnapError(f"{source} has {len(files)} COCO files. Name one, or give --out a folder's name.")
    return files[0] if files else None


def from_project(number: int, choices: Choices, where: Where, report: Report) -> None:
    api = LabelStudio.from_settings(where.settings)
    project = api.project(number)
    with where.workers(answer_here, answer_there, ProjectInfo.model_validate(project).key) as workers:
        convert_project(api, project, choices, workers, report)
