"""Outlined objects from any of the formats that `train` and `evaluate` take."""

import atexit
import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from ls_backend.learning.images import Fetcher, ImageFolder
from ls_backend.learning.outlines import outlined_pictures
from ls_backend.learning.sources import ExportFile, Source
from ls_backend.settings import Settings
from polysnap import PolysnapError
from polysnap.datasets import Instance, is_cityscapes, read_cityscapes, read_coco
from polysnap.datasets.json_file import load_json

log = logging.getLogger("polysnap")


def read_instances(path: Path, side: Literal["train", "test"] = "train", with_depth: bool = False) -> list[Instance]:
    """A COCO file or folder, a Label Studio JSON export or a Cityscapes folder.

    Only Cityscapes has sides. Its "train" side includes the validation cities, whose objects are `is_held_out`.
    An export's depth files are fetched only `with_depth`.
    """
    if is_cityscapes(path):
        is_test = side == "test"
        found = read_cityscapes(path, side) + ([] if is_test else read_cityscapes(path, "val"))
    elif path.is_dir() and not (path / "instances.json").exists():
        raise PolysnapError(f"{path} holds no instances.json and no gtFine folder. Name the annotation file itself.")
    elif not path.is_dir() and isinstance(load_json(path), list):
        return read_tasks(ExportFile(path), with_depth)
    else:
        found = read_coco(path)
    if not found:
        raise _nothing_outlined(str(path))
    return found


def read_tasks(source: Source, with_depth: bool = False) -> list[Instance]:
    """The files that have to be fetched are kept until the process ends."""
    problems = []

    def report(problem: str) -> None:
        problems.append(problem)
        log.warning("%s: %s", source.name, problem)

    pictures = list(outlined_pictures(source.annotated_tasks(), source.references, report))
    at_hand = source.files_at_hand(link for picture in pictures for link in picture.references.links)
    fetched = TemporaryDirectory(prefix="polysnap-")
    atexit.register(fetched.cleanup)
    folder = ImageFolder(Path(fetched.name), Fetcher(Settings.from_environment(), at_hand, source.login), with_depth)
    if instances := folder.instances(pictures, report):
        return instances
    if not problems:
        raise _nothing_outlined(source.name)
    advice = " Put its images beside it if you can." * isinstance(source, ExportFile)
    raise PolysnapError(f"No object of {source.name} could be read.{advice} {problems[0]}")


def _nothing_outlined(name: str) -> PolysnapError:
    return PolysnapError(f"{name} has no object with a polygon or a mask. For boxes, see `polysnap convert`.")
