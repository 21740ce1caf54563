"""Goes through the tasks twice: for the classes and the split, and then to write one picture at a time."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any

from ls_backend.bulk.report import Report
from ls_backend.export.files import depth_ending, image_file, stem_of
from ls_backend.export.writers import WRITERS, Sample
from ls_backend.learning.images import Fetcher
from ls_backend.learning.outlines import OutlinedPicture, pictures_of, reporting, task_name, unused_regions
from ls_backend.learning.sources import Source
from ls_backend.learning.split import Split
from ls_backend.settings import Settings
from polysnap import PolysnapError

LEFT_OUT = "left-out.txt"
NO_OUTLINES, NOT_OUTLINES = "tasks with no submitted polygon or mask", "boxes, points and unfinished polygons"
SINGULAR = {NO_OUTLINES: "task with no submitted polygon or mask", NOT_OUTLINES: "box, point or unfinished polygon"}
NAMED_IN_SUMMARY = 10


@dataclass
class Tally:
    images: Counter[str] = field(default_factory=Counter)
    """By split."""
    objects: int = 0
    faults: int = 0
    """Tasks, pictures and regions that could not be read."""
    unused: Counter[str] = field(default_factory=Counter)
    """What is no part of a training set, by kind."""
    first_tasks: dict[str, list[str]] = field(default_factory=dict)

    def lines(self) -> Iterator[str]:
        for kind, number in self.unused.items():
            names = self.first_tasks[kind]
            more = " and more" * (len(names) > NAMED_IN_SUMMARY)
            what = SINGULAR[kind] if number == 1 else kind
            yield f"Left out {number} {what}: {', '.join(names[:NAMED_IN_SUMMARY])}{more}."
        splits = ", ".join(f"{number} {split}" for split, number in self.images.items() if split)
        yield f"Exported {self.objects} objects on {self.images.total()} images{f' ({splits})' * bool(splits)}."


def export_set(source: Source, out: Path, format: str, split: Split, settings: Settings, report: Report) -> Tally:
    with _new_folder(out) as folder, TemporaryFile("w+", dir=folder) as spool:
        total, labels, outlined, references = 0, set[str](), [], set[str]()
        report.say(f"Reading the tasks of {source.name}.")
        for total, task in enumerate(source.tasks(), 1):
            print(json.dumps(task), file=spool)  # A project may change meanwhile, and is slow to read.
            for picture in pictures_of(task, total, source.references, lambda _: None):
                labels |= picture.labels
                outlined.append(picture.name)
                references |= picture.references.links
        if not outlined:
            problems: list[str] = []
            for number, task in enumerate(_read_back(spool), 1):
                list(pictures_of(task, number, source.references, problems.append))
            raise PolysnapError(f"{source.name} has no submitted polygons or masks to export. {''.join(problems[:1])}")
        report.say(f"The classes are {', '.join(sorted(labels))}.")
        fetcher = Fetcher(settings, source.files_at_hand(references), source.login)
        with (
            (folder / LEFT_OUT).open("w", encoding="utf-8", errors="replace") as log,
            WRITERS[format](folder, sorted(labels), split.names) as write,
            report.showing(total, "tasks", "Exporting"),
        ):
            run = _Run(source, fetcher, folder, split.sides(outlined), format == "yolo", log, report)
            for number, task in enumerate(_read_back(spool), 1):
                for sample in run.samples(task, number):
                    write(sample)
                report.advance()
        if not run.tally.objects:
            raise PolysnapError("No object could be read, so nothing was written. The causes are above.")
        if empty := [name for name in split.names if not run.tally.images[name]]:
            raise PolysnapError(f"No image is left for {empty[0]}. Give it a larger share, or another --seed.")
        if not (folder / LEFT_OUT).stat().st_size:
            (folder / LEFT_OUT).unlink()
        return run.tally


def _read_back(spool: IO[str]) -> Iterator[Any]:
    spool.seek(0)
    return map(json.loads, spool)


@contextmanager
def _new_folder(out: Path) -> Iterator[Path]:
    """It gets its name only once it is complete, so that nobody trains on half a set."""
    try:
        if out.is_file() or (out.is_dir() and any(out.iterdir())):
            raise PolysnapError(f"{out} exists. Give --out a new folder's name.")
        out = out.resolve()
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".polysnap-", dir=out.parent) as scratch:
            (folder := Path(scratch, "set")).mkdir()
            yield folder
            if out.exists():
                out.rmdir()
            folder.rename(out)
    except OSError as error:
        raise PolysnapError(f"Cannot write {out}: {error.strerror}.") from None


@dataclass(frozen=True)
class _Run:
    source: Source
    fetcher: Fetcher
    folder: Path
    sides: dict[str, str]
    """By the task's name."""
    for_opencv: bool
    log: IO[str]
    report: Report
    tally: Tally = field(default_factory=Tally)
    _sides_by_content: dict[bytes, str] = field(default_factory=dict)
    _stems: set[str] = field(default_factory=set)

    def samples(self, task: Any, number: int) -> Iterator[Sample]:
        name, faults = task_name(task, number), self.tally.faults
        pictures = list(pictures_of(task, number, self.source.references, self._fault))
        if not pictures and self.tally.faults == faults:
            self._note_unused(NO_OUTLINES, 1, name, "It has no submitted polygon or mask.")
        elif pictures and (unused := unused_regions(task)):
            self._note_unused(NOT_OUTLINES, unused, name, f"{unused} of its regions, which are no finished outlines.")
        for picture in pictures:
            sample = None
            with reporting(name, self._fault):
                sample = self._sample(picture, picture.task_id or number)
            if sample:
                self.tally.images[sample.split] += 1
                self.tally.objects += len(sample.objects)
                yield sample

    def _sample(self, picture: OutlinedPicture, number: int) -> Sample | None:
        references = picture.references
        content, ending, size = image_file(self.fetcher.image(picture), self.for_opencv)
        if not (objects := picture.objects(size, self._fault)):
            return None
        # A picture that several tasks show must not be both learnt and tested on.
        split = self._sides_by_content.setdefault(hashlib.sha256(content).digest()[:16], self.sides[picture.name])
        stem = self._free_stem(f"{number}-{stem_of(references.image)}".rstrip("-"))
        image, depth = self._save("images", split, stem, content, ending), None
        if references.depth:
            with reporting(f"the depth of {picture.name}", self._fault):
                content = self.fetcher.depth(picture, size)
                depth = self._save("depth", split, stem, content, depth_ending(content, references.depth))
        return Sample(split, image, depth, size, picture.task_id, objects)

    def _free_stem(self, wanted: str) -> str:
        stems = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
        stem = next(each for each in stems if each.casefold() not in self._stems)
        self._stems.add(stem.casefold())
        return stem

    def _save(self, kind: str, split: str, stem: str, content: bytes, ending: str) -> Path:
        path = Path(kind, split, stem + ending)
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_bytes(content)
        return path

    def _fault(self, problem: str) -> None:
        self.tally.faults += 1
        self.report.say(problem)
        print(*problem.split(), file=self.log)

    def _note_unused(self, kind: str, number: int, task: str, reason: str) -> None:
        self.tally.unused[kind] += number
        names = self.tally.first_tasks.setdefault(kind, [])
        names += [task] * (len(names) <= NAMED_IN_SUMMARY)
        print(f"Left out {task}: {reason}" if kind == NO_OUTLINES else f"Left out of {task}: {reason}", file=self.log)
