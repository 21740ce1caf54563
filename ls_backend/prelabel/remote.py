"""`/prelabel`: an `Ask` as JSON, and asking replicas of the backend with it."""

import math
from functools import lru_cache
from pathlib import Path

import cv2
from pydantic import BaseModel, Field, model_validator

from ls_backend import limits
from ls_backend.bulk.method import Method
from ls_backend.bulk.pictures import Picture
from ls_backend.bulk.replicas import PictureRefused, Replicas, data_uri, task_data
from ls_backend.media.disk import read_frame
from ls_backend.prelabel.work import Answer, Ask, Example, Found, Outline, Share
from ls_backend.protocol.wire import Name, Params, refusing_bad
from polysnap import Options, PolysnapError
from polysnap.errors import naming
from polysnap.io.pictures import encode_picture

EXAMPLE_BYTES, EXAMPLE_PIXELS = 300_000, 1_000_000
"""An example's file goes with every request, so a larger one is shrunk to the most pixels that the encoder takes."""


class _Example(BaseModel):
    name: str = Field(max_length=5000)
    image: str
    task: int | None = None
    outlines: list[Outline] = Field(max_length=limits.EXAMPLE_VERTICES, fail_fast=True)


class PrelabelRequest(BaseModel):
    """Pictures are references, as in a task's data."""

    project: Name | None = None
    image: str
    depth: str | None = None
    disparity: bool = False
    task: int | None = None
    login: Name | None = None
    password: Name | None = None
    examples: list[_Example] = Field(min_length=1, max_length=limits.EXAMPLES, fail_fast=True)
    provider: Name = "auto"
    options: Options = Options()
    threshold: Share | None = None

    @model_validator(mode="after")
    def _is_within_limits(self) -> "PrelabelRequest":
        outlines = [outline for example in self.examples for outline in example.outlines]
        if sum(len(each.points) for each in outlines) > limits.EXAMPLE_VERTICES:
            raise ValueError(f"the examples have over {limits.EXAMPLE_VERTICES} vertices")
        if len({each.label for each in outlines}) > limits.EXAMPLE_LABELS:
            raise ValueError(f"the examples have over {limits.EXAMPLE_LABELS} labels")
        return self

    def ask(self) -> Ask:
        login = Params(login=self.login, password=self.password).data_login
        examples = (
            Example(each.name, Picture(each.image, None, task=each.task, login=login), each.outlines)
            for each in self.examples
        )
        picture = Picture(self.image, None, self.depth, self.disparity, self.task, login=login)
        return Ask(picture, tuple(examples), Method(self.provider, self.options), self.threshold)


def answer_there(replicas: Replicas, ask: Ask) -> Answer:
    examples, unusable = [], {}
    for each in ask.examples:
        try:
            image = _small_copy(each.picture.image) if isinstance(each.picture.image, Path) else each.picture.image
            examples.append(_Example(name=each.name, image=image, task=each.picture.task, outlines=each.outlines))
        except PolysnapError as error:
            unusable[each.name] = str(error)
    login, password = ask.picture.login or (None, None)
    try:
        with refusing_bad("set of examples"):
            request = PrelabelRequest(
                **task_data(ask.picture),
                disparity=ask.picture.disparity,
                task=ask.picture.task,
                login=login,
                password=password,
                examples=examples,
                provider=ask.method.provider,
                options=ask.method.options,
                threshold=ask.threshold,
            )
        entry = replicas.entry("/prelabel", request.model_dump(mode="json"))
    except PictureRefused as error:
        return str(error)
    with refusing_bad("reply from the backend"):
        found = Found.model_validate(entry)
    return found.model_copy(update={"unusable": found.unusable | unusable})


@lru_cache(limits.EXAMPLES)
def _small_copy(file: Path) -> str:
    with naming(file):
        if file.stat().st_size <= EXAMPLE_BYTES:
            return data_uri(file.read_bytes())
    frame = read_frame(file)
    scale = min(1, math.sqrt(EXAMPLE_PIXELS / math.prod(frame.size)))
    size = [max(1, round(side * scale)) for side in frame.size]
    small = cv2.resize(frame.rgb, size, interpolation=cv2.INTER_AREA).astype(frame.rgb.dtype)
    return data_uri(encode_picture(small, ".jpg"))
