"""A YOLO folder's boxes, and a twin of the folder with polygons."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from unicodedata import normalize

from ls_backend.convert.journal import Journal, journal_path, open_journal
from ls_backend.convert.report import Report
from ls_backend.convert.runner import Item, Runner
from ls_backend.convert.work import Method, Outline, Picture, Target, Workers, in_percent
from ls_backend.convert.yolo_rows import Row
from polysnap import PolysnapError
from polysnap.datasets.instance import upright_size
from polysnap.io.atomic import replacing

IMAGE_ENDINGS = {".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".mpo", ".png", ".ppm", ".tif", ".tiff", ".webp"}
YAML_ENDINGS = (".yaml", ".yml")


def convert_yolo(root: Path, out: Path, replace: bool, method: Method, workers: Workers, report: Report) -> None:
    if root.resolve().is_relative_to(out.resolve()) or out.resolve().is_relative_to(root.resolve()):
        raise PolysnapError(f"{out} and {root} lie one inside the other. Give --out a folder beside the input.")
    if out.is_file() or (out.is_dir() and any(out.iterdir()) and not journal_path(out).exists()):
        raise PolysnapError(f"{out} exists. Give --out a new folder's name.")
    folder = _Folder(root)
    total = sum(map(folder.is_label_file, folder.files()))
    if not total:
        raise PolysnapError(f"{root} has no YOLO label files. Give the folder that holds images/ and labels/.")
    with open_journal(out, workers.model) as journal:
        conversion = _Conversion(folder, out, replace, method, journal, report)
        conversion.copy_the_rest()
        with report.showing(total, "label files"):
            Runner(workers, report, journal).run(map(conversion.item, filter(folder.is_label_file, folder.files())))


class _Folder:
    """Paths are relative to `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._images_in = lru_cache(maxsize=2)(self._list_images)

    def files(self) -> Iterator[Path]:
        """Without hidden files, and without Ultralytics' caches of the old labels."""
        for folder, folders, names in os.walk(self.root, onerror=_refuse, followlinks=True):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            inside = Path(folder).relative_to(self.root)
            yield from (inside / name for name in sorted(names) if name[0] != "." and not name.endswith(".cache"))

    def is_label_file(self, file: Path) -> bool:
        if file.suffix.lower() != ".txt":
            return False
        return ("labels" in file.parts and file.name != "classes.txt") or bool(self.images_of(file))

    def images_of(self, labels: Path) -> list[Path]:
        """As Ultralytics pairs them, with the last `labels` of the path as `images`, or else in the same folder."""
        twin = Path(re.sub(r"^(.*/)?labels(/|$)", r"\1images\2", labels.parent.as_posix()))
        stem = normalize("NFC", labels.stem)
        return self._images_in(twin).get(stem) or self._images_in(labels.parent).get(stem, [])

    def _list_images(self, folder: Path) -> dict[str, list[Path]]:
        images: dict[str, list[Path]] = {}
        for file in (self.root / folder).glob("*"):
            if file.suffix.lower() in IMAGE_ENDINGS:
                images.setdefault(normalize("NFC", file.stem), []).append(file)
        return images


def _refuse(error: OSError) -> None:
    raise PolysnapError(f"{error.filename} cannot be read: {error.strerror}.")


@dataclass(frozen=True)
class _Conversion:
    folder: _Folder
    out: Path
    replace: bool
    method: Method
    journal: Journal
    report: Report

    def copy_the_rest(self) -> None:
        for file in self.folder.files():
            source, twin = self.folder.root / file, self.out / file
            is_image = file.suffix.lower() in IMAGE_ENDINGS
            if self.folder.is_label_file(file) or not source.is_file():
                continue
            if twin.exists() and not (is_image and source.stat().st_mtime > twin.stat().st_mtime):
                continue
            if file.suffix.lower() in (*YAML_ENDINGS, ".txt"):
                self.journal.write(twin, [self._pointing_here(source)])
                continue
            with replacing(twin) as new:
                if not (is_image and _link(source, new)):
                    shutil.copyfile(source, new)

    def _pointing_here(self, source: Path) -> bytes:
        """A data.yaml or a list of images that named the old folder would go on training on the boxes."""
        content = source.read_bytes()
        if source.suffix.lower() in YAML_ENDINGS:
            if re.search(rb"(?m)^kpt_shape:", content):
                raise PolysnapError(f"{source} describes poses. YOLO has no rows with both keypoints and a polygon.")
            content = re.sub(rb"(?m)^(\xef\xbb\xbf)?path:.*\n?", b"", content)  # It defaults to the file's folder.
        old, new = (os.fsencode(f"{folder.resolve()}{os.sep}") for folder in (self.folder.root, self.out))
        return content.replace(old, new)

    def item(self, file: Path) -> Item:
        source = self.folder.root / file
        try:
            lines = [line.strip() for line in source.read_text("utf-8-sig").splitlines()]
        except (OSError, UnicodeError) as error:
            self.report.skip(str(source), getattr(error, "strerror", "It is not UTF-8 text. Save it as UTF-8."))
            return Item(str(source), [])
        rows = dict(self._rows(source, lines))
        targets = self._targets(file, rows) if rows else {}
        return Item(str(source), list(targets.values()), partial(self._write, file, lines, rows, list(targets)))

    def _rows(self, source: Path, lines: list[str]) -> Iterator[tuple[int, Row]]:
        for index, line in enumerate(lines):
            try:
                if line:
                    yield index, Row.parse(line)
            except PolysnapError as error:
                self.report.skip(f"line {index + 1} of {source}", error)

    def _targets(self, file: Path, rows: dict[int, Row]) -> dict[int, Target]:
        source, images = self.folder.root / file, self.folder.images_of(file)
        try:
            if len(images) != 1:
                raise PolysnapError(f"{'Several images have' if images else 'No image has'} the name {file.stem}.")
            size = upright_size(images[0])
            boxes = {i: in_percent(box, size) for i, row in rows.items() if (box := row.box(size, self.replace))}
        except PolysnapError as error:
            self.report.skip(str(source), error, len(rows))
            return {}
        self.report.kept += len(rows) - len(boxes)
        picture = Picture(images[0], size)
        return {i: Target(f"line {i + 1} of {source}", picture, box, self.method) for i, box in boxes.items()}

    def _write(
        self, file: Path, lines: list[str], rows: dict[int, Row], asked: list[int], outlines: list[Outline | None]
    ) -> None:
        found = dict(zip(asked, outlines, strict=True))
        changed = {i: row.as_polygon(found.get(i)) for i, row in rows.items() if row.is_box or found.get(i)}
        new_lines = (changed.get(index, line) for index, line in enumerate(lines) if line)
        self.journal.write(self.out / file, [f"{line}\n".encode() for line in new_lines])


def _link(source: Path, new: Path) -> bool:
    """A hard link takes no room, and outlives the input. Not every disk has them."""
    try:
        new.hardlink_to(source.resolve())
    except OSError:
        return False
    return True
