"""The folder of project models, which replicas may share.

    <project key>/record.json               which versions there are, and which is served
    <project key>/v2-<hash>.safetensors     never changed once it is there

A version exists from the moment that a new record replaces the old one.
"""

import hashlib
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from importlib.metadata import version as release_of
from pathlib import Path
from typing import Annotated, Literal, TypeGuard

from cachetools.func import ttl_cache
from pydantic import AwareDatetime, BaseModel, Field, ValidationError, model_validator

from ls_backend.locks import try_lock, using_folder
from polysnap import PolysnapError
from polysnap.io.atomic import move_into_place, replacing

MODEL_VERSION = f"polysnap-{release_of('polysnap')}"
FORMAT = 1
BASE = 0
"""The number that stands for the model that every project starts with."""
_KEY = re.compile(r"[0-9]{1,18}\.[0-9]{1,18}")

log = logging.getLogger("polysnap")


class ProjectInfo(BaseModel):
    """The fields that Label Studio's API and its webhooks both have."""

    id: Annotated[int, Field(ge=1, lt=10**18)]
    created_at: AwareDatetime
    title: str | None = None

    @property
    def key(self) -> str:
        """As in `/setup` and `/predict`. The time tells this project from another server's with the same number."""
        return f"{self.id}.{int(self.created_at.timestamp())}"

    def check_key(self, key: str) -> None:
        if key != self.key:
            raise PolysnapError(f"Project {self.id} at LABEL_STUDIO_URL is another project than the one that asked.")


class Scores(BaseModel):
    before: float
    after: float
    """Mean IoU from a box on held-out images."""
    taught: int
    held_out: int
    """Counts of objects."""


class Version(Scores):
    number: int
    trained_from: int
    created_at: AwareDatetime
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None
    """Of its weights. None if they were no better, and so were not kept."""


class Run(BaseModel):
    state: Literal["running", "finished", "failed"]
    at: AwareDatetime
    message: str = ""


class _Format(BaseModel):
    format: int


class Record(_Format):
    title: str = ""
    serving: int = BASE
    versions: list[Version] = []
    last_run: Run | None = None

    @model_validator(mode="after")
    def _serves_what_it_has(self) -> "Record":
        if self.serving != BASE and not self.kept(self.serving):
            raise ValueError(f"version {self.serving} is not listed")
        return self

    def kept(self, number: int) -> Version | None:
        return next((each for each in self.versions if each.number == number and each.sha256), None)


def project_number(key: object) -> str:
    """Label Studio names a project to its backend as "number.time of creation"."""
    return str(key).partition(".")[0]


def base_version(weights: Path | None = None) -> str:
    """The release names the shipped weights. Others, by default those in POLYSNAP_WEIGHTS, add their hash."""
    if not (file := weights or os.environ.get("POLYSNAP_WEIGHTS")):
        return MODEL_VERSION
    try:
        return f"{MODEL_VERSION}-weights-{_current_digest(Path(file)):.12}"
    except OSError as error:
        subject = f"The weights in {file}" if weights else f"POLYSNAP_WEIGHTS is {file}, which"
        raise PolysnapError(f"{subject} cannot be read: {error.strerror}.") from None


@dataclass(frozen=True)
class Model:
    name: str = field(default_factory=base_version)
    """What Label Studio knows as the model version."""
    weights: Path | None = None


@dataclass(frozen=True)
class ProjectModels:
    folder: Path

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def project(self) -> int:
        return int(project_number(self.key))

    def record(self) -> Record:
        file = self.folder / "record.json"
        with using_folder(self.folder):
            try:
                content = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
            except FileNotFoundError:
                return Record(format=FORMAT)
        try:
            if (found := _Format.model_validate_json(content).format) != FORMAT:
                raise PolysnapError(f"{file} has format {found}; this release reads {FORMAT}. Upgrade Polysnap.")
            return Record.model_validate_json(content)
        except ValidationError:
            raise PolysnapError(f"{file} is damaged. Restore it, or delete it to start from the base model.") from None

    def model(self, record: Record, number: int) -> Model:
        """Raises unless its weights are the bytes that were stored."""
        if number == BASE:
            return Model()
        if not (version := record.kept(number)):
            raise PolysnapError(f"Project {self.project} has no stored version {number}. See `polysnap models list`.")
        file = self._weights(version)
        try:
            fault = None if _current_digest(file) == version.sha256 else "is damaged"
        except OSError as error:
            fault = f"cannot be read ({error.strerror})"
        if fault:
            advice = f"Restore it, or choose another version with `polysnap models rollback --project {self.project}`."
            raise PolysnapError(f"{file} {fault}. {advice}")
        return Model(model_name(self.project, number), file)

    def add(self, scores: Scores, trained_from: int, weights: Path | None) -> str:
        """Lists a new version, and returns the outcome in words.

        With `weights`, which it moves here, the version is served, unless the admin has rolled back meanwhile.
        """
        with self._editing() as record:
            version = Version(
                **scores.model_dump(),
                number=max((each.number for each in record.versions), default=BASE) + 1,
                trained_from=trained_from,
                created_at=_now(),
                sha256=_digest(weights) if weights else None,
            )
            record.versions.append(version)
            if weights:
                move_into_place(weights, self._weights(version))
                if record.serving == trained_from:
                    record.serving = version.number
            record.last_run = Run(state="finished", at=_now(), message=self._outcome(version, record))
        return record.last_run.message

    def roll_back(self, to: int | None) -> Model:
        """By default, to the version that the served one was trained from."""
        with self._editing() as record:
            if to is None:
                if not (served := record.kept(record.serving)):
                    raise PolysnapError(f"Project {self.project} uses the base model already. --to picks a version.")
                to = served.trained_from
            model = self.model(record, to)
            record.serving = to
        return model

    def note_start(self, title: str) -> None:
        with self._editing() as record:
            record.title, record.last_run = title, Run(state="running", at=_now())

    def note_failure(self, message: str) -> None:
        with self._editing() as record:
            record.last_run = Run(state="failed", at=_now(), message=message)

    def _outcome(self, version: Version, record: Record) -> str:
        if record.serving == version.number:
            verdict = f"Project {self.project} now uses {model_name(self.project, version.number)}."
        elif version.sha256:
            verdict = f"Version {version.number} is stored but not served, because of a rollback meanwhile."
        else:
            verdict = f"That is no clear gain, so project {self.project} keeps its model."
        scores = f"IoU on {version.held_out} held-out objects went from {version.before:.3f} to {version.after:.3f}"
        return f"Learned from {version.taught} objects. {scores}. {verdict}"

    def _weights(self, version: Version) -> Path:
        """With the hash, because a running backend knows weights by their path, and numbers can start over."""
        return self.folder / f"v{version.number}-{version.sha256!s:.12}.safetensors"

    @contextmanager
    def _editing(self) -> Iterator[Record]:
        with using_folder(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            if not (lock := try_lock(self.folder / "record.lock", 30)):
                raise PolysnapError(f"Another process is changing {self.folder}. Try again.")
            with lock:
                yield (record := self.record())
                with replacing(self.folder / "record.json") as partial:
                    partial.write_text(record.model_dump_json(indent=2), encoding="utf-8")


@dataclass(frozen=True)
class Store:
    folder: Path

    @cached_property
    def base(self) -> Model:
        """Named once, as a backend reads its weights once."""
        return Model()

    @property
    def training_lock(self) -> Path:
        return self.folder / "training.lock"

    @property
    def scratch(self) -> Path:
        """For the images and weights of whoever holds the training lock."""
        return self.folder / "training.tmp"

    def project(self, key: str) -> ProjectModels:
        if not _is_key(key):
            raise PolysnapError(f"{key[:40]!r} does not name a project.")
        return ProjectModels(self.folder / key)

    def projects(self) -> list[ProjectModels]:
        with using_folder(self.folder):
            found = [ProjectModels(each) for each in self.folder.glob("*") if _is_key(each.name)]
        return sorted(found, key=lambda each: (each.project, each.key))

    def serving(self, key: object) -> Model:
        """Read for every request, so that replicas agree. A damaged file must not stop the annotators."""
        if not _is_key(key):
            return self.base
        models = self.project(key)
        try:
            record = models.record()
            return self.base if record.serving == BASE else models.model(record, record.serving)
        except PolysnapError as error:
            _log_once_a_minute(f"Project {models.project} gets the base model. {error}")
            return self.base

    def names(self, key: object) -> list[str]:
        """Of the versions that the project could be given, the newest last."""
        if not _is_key(key):
            return [self.base.name]
        models = self.project(key)
        kept = (version.number for version in models.record().versions if version.sha256)
        return [self.base.name, *(model_name(models.project, number) for number in kept)]


def _is_key(key: object) -> TypeGuard[str]:
    return isinstance(key, str) and bool(_KEY.fullmatch(key))


def model_name(project: int, number: int) -> str:
    return f"{MODEL_VERSION}-project-{project}-v{number}"


@ttl_cache(ttl=60)
def _log_once_a_minute(message: str) -> None:
    log.error("%s", message)


def _current_digest(file: Path) -> str:
    status = file.stat()
    return _known_digest(file, status.st_size, status.st_mtime_ns)


@lru_cache(256)
def _known_digest(file: Path, _size: int, _modified: int) -> str:
    return _digest(file)


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
