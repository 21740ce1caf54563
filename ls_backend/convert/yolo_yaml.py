"""Ultralytics' data.yaml: where it leads, and the same file for the twin."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs
import yaml

from ls_backend.convert.twin import Twin
from polysnap import PolysnapError
from polysnap.datasets.json_file import load_json
from polysnap.errors import naming

YAML_ENDINGS = (".yaml", ".yml")
SPLITS = ("train", "val", "validation", "test", "minival")


@dataclass(frozen=True)
class DataYaml:
    """Paths are absolute."""

    file: Path
    content: dict[str, Any]
    root: Path

    @classmethod
    def read(cls, file: Path, is_in_source: bool) -> "DataYaml | None":
        """None for a YAML file of another kind. One that `is_in_source` describes its folder, even a copied one."""
        with naming(file):
            text = file.read_bytes()
        try:
            content = yaml.safe_load(text)
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            if is_in_source and not re.search(rb"(?m)^train *:", text):
                return None
            raise PolysnapError(f"{file} is not valid YAML in UTF-8: {' '.join(str(error).split())}") from None
        if not isinstance(content, dict):
            return None
        if "kpt_shape" in content:
            raise PolysnapError(f"{file} describes poses. YOLO has no rows with both keypoints and a polygon.")
        if not cls(file, content, file.parent).entries():
            return None
        here, path = file.parent, _path(str(content.get("path") or file.parent))
        # Ultralytics takes a relative path from the working folder, or else from the folder that its settings name.
        roots = [here] * is_in_source + [base / path for base in (Path.cwd(), *_datasets_folders(), here)]
        candidates = (cls(file, content, root.resolve()) for root in (*roots, here / "datasets" / path))
        return next((each for each in candidates if any(map(each.follow, each.entries()))), cls(file, content, here))

    def entries(self) -> list[str]:
        values = (self.content.get(split) for split in SPLITS)
        listed = (each for value in values for each in (value if isinstance(value, list) else [value]))
        return [each for each in listed if each and isinstance(each, str)]

    def follow(self, entry: str) -> Path | None:
        """The folder of images, or the list of them, that a split names."""
        return self._first_of(entry, self.root / _path(entry), self.root / _path(entry.removeprefix("../")))

    def lists(self) -> set[Path]:
        return {place for entry in self.entries() if (place := self.follow(entry)) and place.is_file()}

    def image_folders(self) -> set[Path]:
        named = {place for entry in self.entries() if (place := self.follow(entry)) and place.is_dir()}
        return named | {image.parent for file in self.lists() for _, image in self._listed(file) if image}

    def for_twin(self, twin: Twin) -> bytes:
        """With no `path`, which then defaults to the file's own folder, wherever that is moved."""
        folder = twin.claim(self.file).parent

        def moved(entry: Any) -> Any:
            if isinstance(entry, list):
                return [moved(each) for each in entry]
            source = self.follow(entry) if entry and isinstance(entry, str) else None
            place = source and twin.place(source)
            return Path(os.path.relpath(place, folder)).as_posix() if place else entry

        content = {
            key: moved(value) if key in SPLITS else value for key, value in self.content.items() if key != "path"
        }
        if content == self.content:
            return self.file.read_bytes()
        return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, encoding="utf-8")

    def list_for_twin(self, file: Path, twin: Twin) -> bytes:
        """Ultralytics takes a line from the list's folder only if it starts with ./"""
        folder, lines = twin.claim(file).parent, []
        for line, image in self._listed(file):
            place = image and twin.place(image)
            lines.append(f"./{Path(os.path.relpath(place, folder)).as_posix()}\n" if place else f"{line}\n")
        return os.fsencode("".join(lines))

    def _listed(self, file: Path) -> Iterator[tuple[str, Path | None]]:
        with naming(file):
            lines = file.read_text("utf-8-sig", "surrogateescape").splitlines()
        for line in filter(None, map(str.strip, lines)):
            bases = [file.parent] if line.startswith("./") else [self.root, file.parent, Path.cwd()]
            yield line, self._first_of(line, *(base / _path(line) for base in bases))

    def _first_of(self, written: str, *places: Path) -> Path | None:
        """A path from another machine, or with Darknet's data/ in front, is matched by its end."""
        parts = _path(written).parts
        endings = [self.root.joinpath(*parts[start:]) for start in range(1, len(parts))]
        for place in (*places, *(endings if re.match(r"[/\\]|\w:|data/", written) else [])):
            if os.path.exists(place := Path(os.path.normpath(place))):  # noqa: PTH110, which never raises
                return place if place.is_relative_to(self.root) else place.parent.resolve() / place.name
        return None


def _path(written: str) -> Path:
    return Path(written.replace("\\", "/"))


def _datasets_folders() -> list[Path]:
    settings = platformdirs.user_config_path("Ultralytics", appauthor=False, roaming=True) / "settings.json"
    with suppress(PolysnapError, KeyError, TypeError):
        return [Path(load_json(settings)["datasets_dir"])]
    return [Path.cwd() / "datasets"]
