"""Outlined objects from a Label Studio JSON export, which holds neither the images nor the labelling config."""

import atexit
import logging
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ls_backend.learning.images import ImageFolder
from ls_backend.learning.outlines import outlined_pictures
from ls_backend.protocol.wire import Json
from ls_backend.settings import Settings
from polysnap import PolysnapError
from polysnap.datasets import Instance
from polysnap.datasets.image_files import ImageFinder, path_in
from polysnap.datasets.json_file import load_json

_LINK = re.compile(r"\s*(/|upload/|data:image|[\w-]+://|.*\.(jpe?g|png|webp|avif|gif|bmp|tiff?)\s*$)", re.IGNORECASE)

log = logging.getLogger("polysnap")


def read_export(path: Path) -> list[Instance]:
    """Images that are not beside the file are fetched as the backend would, and kept until the process ends."""
    tasks = load_json(path)
    if not isinstance(tasks, list) or (tasks and not any(isinstance(task, dict) and "data" in task for task in tasks)):
        raise PolysnapError(f'{path} is not a list of tasks with "data". In Label Studio, export JSON, not JSON-MIN.')
    problems = []

    def report(problem: str) -> None:
        problems.append(problem)
        log.warning("%s: %s", path, problem)

    pictures = list(outlined_pictures(tasks, _image_source, report))
    fetched = TemporaryDirectory(prefix="polysnap-")
    atexit.register(fetched.cleanup)
    beside = _files_beside(path, (picture.reference for picture in pictures))
    instances = ImageFolder(Path(fetched.name), Settings.from_environment(), beside).instances(pictures, report)
    if problems and not instances:
        raise PolysnapError(f"No object of {path} could be read. Put its images beside it if you can. {problems[0]}")
    return instances


def _image_source(tag: str, data: Json) -> Any:
    """The data key that is named as the Image tag is, or else the only one that looks like a picture's."""
    keys = [key for key, value in data.items() if _is_link(value)]
    keys = [tag] if tag in keys else [key for key in keys if not key.startswith("depth")]
    if len(keys) > 1:
        raise PolysnapError(
            f"An export does not say which of {', '.join(keys)[:200]} the tag {tag[:60]!r} shows. "
            "Give that key the tag's name."
        )
    return data[keys[0]] if keys else None


def _is_link(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, str) and bool(_LINK.match(first))


def _files_beside(export: Path, references: Iterable[str]) -> dict[str, Path]:
    finder = ImageFinder([export.parent, export.parent / "images"])
    names = {reference: path_in(reference) for reference in references if not reference.startswith("data:")}
    files = {name: file for name in set(names.values()) if (file := finder.find(name))}
    # One 0001.png cannot stand for both a/0001.png and b/0001.png.
    claims = Counter(files.values())
    return {reference: files[name] for reference, name in names.items() if name in files and claims[files[name]] == 1}
