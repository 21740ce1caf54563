"""A YOLO folder's boxes, and a twin of the folder with polygons."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ls_backend.bulk.journal import Journal, open_journal
from ls_backend.bulk.method import Method
from ls_backend.bulk.pictures import Picture
from ls_backend.bulk.report import Report
from ls_backend.convert.batches import Runner
from ls_backend.convert.item import Item
from ls_backend.convert.work import Outline, Target, Workers, in_percent
from ls_backend.convert.yolo_folder import Folder, images_of
from ls_backend.convert.yolo_rows import Row, boxes_of, parse_rows
from polysnap import PolysnapError
from polysnap.datasets.instance import picture_header


def convert_yolo(folder: Folder, replace: bool, method: Method, workers: Workers, report: Report) -> None:
    twin = folder.twin
    for data in folder.yamls.values():
        for entry in data.entries():
            if not data.follow(entry):
                report.say(f"{data.file} names {entry}, which does not exist.")
    with open_journal(twin.out, workers.model) as journal:
        conversion = _Conversion(folder, replace, method, journal, report)
        label_files = conversion.copy_the_rest()
        twin.remove_stale(journal, report)
        with report.showing(len(label_files), "label files"):
            Runner(workers, report, journal).run(map(conversion.item, label_files))


@dataclass(frozen=True)
class _Conversion:
    folder: Folder
    replace: bool
    method: Method
    journal: Journal
    report: Report

    def copy_the_rest(self) -> list[Path]:
        """Returns the label files."""
        twin, label_files = self.folder.twin, []
        lists = {file: data for data in self.folder.yamls.values() for file in data.lists()}
        for file in twin.files():
            if file in self.folder.yamls:
                self.journal.update(twin.claim(file), self.folder.yamls[file].for_twin(twin))
            elif file in lists:
                self.journal.update(twin.claim(file), lists[file].list_for_twin(file, twin))
            elif self.folder.is_label_file(file):
                twin.claim(file)
                label_files.append(file)
            elif file.suffix.lower() == ".txt":
                self.journal.update(twin.claim(file), self._pointing_here(file.read_bytes()))
            else:
                twin.copy(file, self.journal)
        return label_files

    def _pointing_here(self, content: bytes) -> bytes:
        """A list of images that named the old folder would go on training on the boxes."""
        twin = self.folder.twin
        for old, new in twin.mirrored.items():
            content = content.replace(os.fsencode(f"{old}{os.sep}"), os.fsencode(f"{twin.out / new}{os.sep}"))
        return content

    def item(self, file: Path) -> Item:
        place = self.folder.twin.claim(file)
        try:
            lines = [line.strip() for line in file.read_text("utf-8-sig").splitlines()]
        except (OSError, UnicodeError) as error:
            self.report.skip(str(file), getattr(error, "strerror", "It is not UTF-8 text. Save it as UTF-8."))
            if self.journal.is_written(place):  # From what the file held before.
                place.unlink()
            return Item(str(file), [])
        rows = parse_rows(lines, lambda index, error: self.report.skip(f"line {index + 1} of {file}", error))
        targets = self._targets(file, rows) if rows else {}
        kept = [100 * row.ring for index, row in rows.items() if index not in targets]
        finished = {target.picture: kept for target in targets.values()}
        return Item(
            str(file), list(targets.values()), partial(self._write, place, lines, rows, list(targets)), finished
        )

    def _targets(self, file: Path, rows: dict[int, Row]) -> dict[int, Target]:
        images = images_of(file)
        try:
            if len(images) != 1:
                raise PolysnapError(f"{'Several images have' if images else 'No image has'} the name {file.stem}.")
            header = picture_header(images[0])
            size = header.size(turn_webp=True)
            boxes = {index: in_percent(box, size) for index, box in boxes_of(rows, size, self.replace).items()}
        except PolysnapError as error:
            self.report.skip(str(file), error, len(rows))
            return {}
        self.report.kept += len(rows) - len(boxes)
        picture = Picture(images[0], size, turn_webp=header.shown_orientation() != header.orientation)
        return {i: Target(f"line {i + 1} of {file}", picture, box, self.method, size) for i, box in boxes.items()}

    def _write(
        self, place: Path, lines: list[str], rows: dict[int, Row], asked: list[int], made: list[Outline | None], _: bool
    ) -> None:
        found = dict(zip(asked, made, strict=True))
        changed = {i: row.as_polygon(found.get(i)) for i, row in rows.items() if row.is_box or found.get(i)}
        new_lines = (changed.get(index, line) for index, line in enumerate(lines) if line)
        self.journal.write(place, [f"{line}\n".encode() for line in new_lines])
