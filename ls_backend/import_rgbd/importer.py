"""Makes the tasks, in a new project or in one that exists."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import typer
from rich.console import Console
from rich.progress import track

from ls_backend.import_rgbd.files import convert
from ls_backend.import_rgbd.pairing import Pair, pair_files
from ls_backend.import_rgbd.realsense import RAW, raw_as_npy
from ls_backend.media.download import Downloader
from ls_backend.media.frames import Frames
from ls_backend.protocol.config import Kind, Routing, parse_config
from ls_backend.protocol.ready_configs import ready_config
from ls_backend.settings import Settings
from ls_backend.studio.api import File, LabelStudio
from ls_backend.studio.projects import create_project
from polysnap import PolysnapError
from polysnap.io.pictures import decode_picture

NAME_KEY, DIGEST_KEY = "rgbd_file", "rgbd_digest"
"""The task's data keys for the photo's path in its folder, and for a hash of both files."""
MAX_TITLE = 50
Task = dict[str, File | str]


def import_folders(settings: Settings, colour: Path, depth: Path, project: int | None, disparity: bool) -> None:
    api, colour, depth = LabelStudio.from_settings(settings), colour.resolve(), depth.resolve()
    pairs, left_over = pair_files(colour, depth)
    for path, reason in left_over.items():
        typer.echo(f"Left over: {path}: {reason}")
    if not pairs:
        raise PolysnapError("No photo and depth file have matching names, such as 0001.jpg and 0001-depth.png.")
    named = {f"{colour.parent.name}/{pair.photo.relative_to(colour.parent).as_posix()}": pair for pair in pairs}
    if project is None:
        wanted = named
        project, made = _fill_new_project(api, f"RGB-D: {colour.parent.name}"[:MAX_TITLE], _tasks(wanted, disparity))
        typer.echo(f"Made project {project}. Next, run: polysnap connect --project {project}")
    else:
        details = api.project(project)
        there = _already_there(api, settings, details, named)
        wanted = {name: pair for name, pair in named.items() if name not in there}
        made = _add_tasks(api, details, _tasks(wanted, disparity))
    typer.echo(f"Imported: {made}. Already there: {len(named) - len(wanted)}. Left over: {len(left_over)}.")
    if made < len(wanted):
        raise PolysnapError(
            f"{len(wanted) - made} could not be read. Mend them, and run again with --project {project}."
        )


def _tasks(pairs: dict[str, Pair], disparity: bool) -> Iterator[Task]:
    console = Console(stderr=True)
    for name, pair in track(pairs.items(), "Importing", console=console, disable=not console.is_terminal):
        try:
            depth = raw_as_npy(pair.depth) if pair.depth.suffix.lower() == RAW else pair.depth.read_bytes()
            files, digest = convert((pair.photo.name, pair.photo.read_bytes()), depth, disparity), _digest(pair)
        except (PolysnapError, OSError) as error:
            typer.echo(f"Skipped {pair.photo} and {pair.depth.name}: {error}", err=True)
        else:
            yield {**vars(files), NAME_KEY: name, DIGEST_KEY: digest}


def _fill_new_project(api: LabelStudio, title: str, tasks: Iterator[Task]) -> tuple[int, int]:
    first = next(tasks, None)
    if first is None:
        raise PolysnapError("No pair could be read, so no project was made.")
    project, task_ids = create_project(api, title, ready_config("rgbd"), chain([first], tasks), None)
    return project, len(task_ids)


def _already_there(api: LabelStudio, settings: Settings, project: dict[str, Any], pairs: dict[str, Pair]) -> set[str]:
    """By content, since cameras number every batch from the start."""
    frames, image_key = Frames(Downloader.from_settings(settings)), _data_keys(project["label_config"])["image"]
    digests, there = set(), set()
    for task in api.tasks(project["id"]):
        name = str(task["data"].get(NAME_KEY))
        if DIGEST_KEY in task["data"]:
            digests.add(str(task["data"][DIGEST_KEY]))
        elif name in pairs:  # Imported with no digest, so its photo has to tell.
            stored = frames.decode(frames.fetch(str(task["data"].get(image_key)), None, False, task["id"])).rgb
            with suppress(PolysnapError, OSError):  # Importing it says what is wrong.
                if np.array_equal(stored, decode_picture(pairs[name].photo.read_bytes())):
                    there.add(name)
    for name, pair in pairs.items():
        with suppress(OSError):
            if _digest(pair) in digests:
                there.add(name)
    return there


def _digest(pair: Pair) -> str:
    return hashlib.sha256(pair.photo.read_bytes() + pair.depth.read_bytes()).hexdigest()[:32]


def _add_tasks(api: LabelStudio, project: dict[str, Any], tasks: Iterable[Task]) -> int:
    keys, made, store = _data_keys(project["label_config"]), 0, 0
    for task in tasks:
        store = store or _file_store(api, project)
        data = {key: entry if isinstance(entry, str) else api.upload(store, *entry) for key, entry in task.items()}
        api.add_task(project["id"], {keys.get(key, key): entry for key, entry in data.items()})
        made += 1
    return made


def _data_keys(xml: str) -> dict[str, str]:
    """The project's own names for the keys `image` and `depth`."""
    config = parse_config(xml)
    for image in config.images():
        for output in config.outputs(image.name, Kind.BRUSH):
            if output.routing.disparity:
                raise PolysnapError("The import stores depth. Remove model_disparity from the config; use --disparity.")
            if image.attributes.get("value", "").startswith("$"):
                return {"image": image.attributes["value"][1:], "depth": output.routing.depth_key or Routing.depth}
    raise PolysnapError("The project's config needs an Image tag with a Brush or Polygon tag, as in rgbd.xml.")


def _file_store(api: LabelStudio, project: dict[str, Any]) -> int:
    """Label Studio takes no file for a project that shows two pictures, so a second project holds them."""
    values = {tag.attributes.get("value", "") for tag in parse_config(project["label_config"]).tags.values()}
    if sum("$" in value for value in values) <= 1:
        return int(project["id"])
    title = f"Files of project {project['id']} (do not delete)"
    typer.echo(f"The files go to the project {title!r}: Label Studio takes none for a config with two pictures.")
    return api.project_titled(title) or api.add_project(title)
