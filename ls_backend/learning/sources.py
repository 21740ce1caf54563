"""Where tasks come from: a project, or a JSON export, which holds neither the images nor the labelling config."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ijson

from ls_backend.learning.outlines import References
from ls_backend.media.download import Login
from ls_backend.protocol.config import Routing, parse_config, references_at
from ls_backend.protocol.regions import Place
from ls_backend.protocol.wire import Json, Params
from ls_backend.settings import Settings
from ls_backend.studio.api import LabelStudio
from polysnap import PolysnapError
from polysnap.datasets.image_files import ImageFinder, path_in
from polysnap.io.pictures import ENDINGS

_LINK = re.compile(rf"\s*(/|upload/|data:|[\w-]+://|.*({'|'.join(map(re.escape, ENDINGS))})\s*$)", re.IGNORECASE)


@dataclass(frozen=True)
class Project:
    studio: LabelStudio
    details: Json

    @classmethod
    def read(cls, settings: Settings, number: int) -> "Project":
        studio = LabelStudio.from_settings(settings)
        return cls(studio, studio.project(number))

    @property
    def name(self) -> str:
        return f"project {self.details['id']}"

    @property
    def login(self) -> Login | None:
        details = self.details
        return Params(login=details.get("task_data_login"), password=details.get("task_data_password")).data_login

    def tasks(self) -> Iterator[Any]:
        return self.studio.tasks(self.details["id"])

    def annotated_tasks(self) -> Iterator[Any]:
        """The newest first."""
        return self.studio.tasks(self.details["id"], annotated_only=True, newest_first=True)

    def references(self, place: Place, data: Json) -> References | None:
        config = parse_config(self.details["label_config"], data)
        if place.image not in config.tags:
            return None
        routing = next((tag.routing for tag in config.outputs(place.image)), Routing())
        image, depth = config.references(place.image, place.item_index or 0, routing, data)
        return References(image, depth, routing.disparity) if image else None

    def files_at_hand(self, links: Iterable[str]) -> dict[str, Path]:
        return {}


@dataclass(frozen=True)
class ExportFile:
    path: Path
    login = None

    @property
    def name(self) -> str:
        return str(self.path)

    def tasks(self) -> Iterator[Any]:
        """One at a time, as an export with masks can be gigabytes."""
        has_data = False
        try:
            with self.path.open("rb") as file:
                text = TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]))  # As `json.loads` reads bytes.
                as_utf8 = SimpleNamespace(read=lambda size: text.read(size).encode())
                for task in ijson.items(as_utf8, "item", use_float=True):
                    has_data = has_data or (isinstance(task, dict) and "data" in task)
                    yield task
        except OSError as error:
            raise PolysnapError(f"{self.path} cannot be read: {error.strerror}.") from None
        except UnicodeError:
            raise PolysnapError(f"{self.path} is not UTF-8 text. Export it as JSON, and save it as UTF-8.") from None
        except ijson.JSONError as error:
            raise PolysnapError(f"{self.path} is not valid JSON: {str(error).splitlines()[0]}") from None
        if not has_data:
            problem = f'{self.path} is not a list of tasks with "data".'
            raise PolysnapError(f"{problem} In Label Studio, export JSON, not JSON-MIN.")

    annotated_tasks = tasks

    def references(self, place: Place, data: Json) -> References | None:
        image, depth = references_at(_image_source(place.image, data), place.item_index or 0, Routing(), data)
        return References(image, depth) if image else None

    def files_at_hand(self, links: Iterable[str]) -> dict[str, Path]:
        """Those that lie beside the export."""
        finder = ImageFinder([self.path.parent, self.path.parent / "images"])
        names = {link: path_in(link) for link in links}
        files = {name: file for name in set(names.values()) if (file := finder.find(name))}
        # One 0001.png cannot stand for both a/0001.png and b/0001.png.
        claims = Counter(files.values())
        return {link: files[name] for link, name in names.items() if name in files and claims[files[name]] == 1}


Source = Project | ExportFile


def _image_source(tag: str, data: Json) -> Any:
    """The data key that is named as the Image tag is, or else the only one that looks like a picture's.

    A Repeater's tags end in their item's number, and its items are records in a list.
    """
    repeated = re.fullmatch(r"(.*?)_?(\d+)", tag)
    lists = [value for value in data.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    keys = [key for key, value in data.items() if _is_link(value)]
    if repeated and len(lists) == 1 and tag not in keys:
        item = dict(enumerate(lists[0])).get(int(repeated[2]))
        if found := isinstance(item, dict) and _image_source(repeated[1], item):
            return found
    keys = [tag] if tag in keys else [key for key in keys if not key.startswith(("depth", "rgbd_"))]
    if len(keys) > 1:
        raise PolysnapError(
            f"An export does not say which of {', '.join(keys)[:200]} the tag {tag[:60]!r} shows. "
            "Give that key the tag's name, or use --project."
        )
    return data[keys[0]] if keys else None


def _is_link(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, str) and bool(_LINK.match(first))
