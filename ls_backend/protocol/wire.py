"""The JSON of a `/predict` request, checked once. Coordinates here are percentages of the image."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError

from ls_backend import limits
from polysnap import PolysnapError

Json = dict[str, Any]
Name = Annotated[str, Field(max_length=500)]
Percent = Annotated[float, Field(ge=-limits.PERCENT, le=limits.PERCENT, allow_inf_nan=False)]
Index = Annotated[int, Field(ge=0)]


class Params(BaseModel):
    context: Json | None = None
    """Absent in batch requests. Checked apart, as `Context`, so that its faults can be shown to the annotator."""
    login: Name | None = None
    password: Name | None = None

    @property
    def data_login(self) -> tuple[str, str] | None:
        """The project's `task_data_login` and `task_data_password`, which its image host asks for."""
        return (self.login, self.password) if self.login and self.password else None


class PredictRequest(BaseModel):
    tasks: list[Any] = Field(max_length=limits.TASKS)
    """Each is checked apart, as a `Task`, so that a bad one fails alone."""
    label_config: str
    project: Name | int | None = None
    params: Params | None = None

    @property
    def context(self) -> Json | None:
        return self.params.context if self.params else None


class Saved(BaseModel):
    """A draft or an annotation. Its results can be megabytes of masks, so they are read only where needed."""

    result: SkipValidation[Any] = None
    updated_at: str | None = None

    def raw_results(self) -> list[Json]:
        return [each for each in self.result if isinstance(each, dict)] if isinstance(self.result, list) else []


class Task(BaseModel):
    id: int | None = None
    data: Json
    drafts: list[Saved] = Field(default=[], max_length=limits.SAVED)
    annotations: list[Saved] = Field(default=[], max_length=limits.SAVED)

    def draft(self) -> list[Json]:
        """The newest one's results. Label Studio sends only the drafts of the annotator who asks."""
        return max(self.drafts, key=lambda each: each.updated_at or "", default=Saved()).raw_results()


class Result(BaseModel):
    """One tag's part of a region. A region is all the results with one id."""

    model_config = ConfigDict(extra="allow")

    id: Name
    type: Name
    from_name: Name
    to_name: Name
    value: Json
    original_width: int | None = None
    original_height: int | None = None
    image_rotation: Annotated[float, Field(allow_inf_nan=False)] | None = None
    item_index: Index | None = None
    is_positive: bool = True


# A prompt is two results where the labels have a tag of their own.
Results = Annotated[list[Result], Field(max_length=2 * limits.PROMPTS)]


class VertexEdit(BaseModel):
    region_id: Name
    index: Index
    origin: tuple[Percent, Percent] = Field(alias="from")
    pinned: list[Index] = Field(default=[], max_length=limits.VERTICES)


class Refine(BaseModel):
    region_id: Name
    result: Results


class Convert(BaseModel):
    region_id: Name


class FindSimilar(BaseModel):
    region_ids: list[Name] = Field(min_length=1, max_length=limits.REGIONS)
    counter_examples: list[Result] = Field(default=[], max_length=2 * limits.REGIONS)
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None


class Picture(BaseModel):
    to_name: Name
    item_index: Index | None = None


class Context(BaseModel):
    result: list[Result] = Field(default=[], max_length=2 * limits.REGIONS)
    complete: bool = False
    """Whether `result` is all the prompts of its objects, and none that are used up. Only the plugin knows."""
    vertex_edit: VertexEdit | None = None
    refine: Refine | None = None
    convert: Convert | None = None
    find_similar: FindSimilar | None = None
    prepare: Picture | None = None
    preview: bool = False
    """With `prepare`: whether the reply should hold the outline that the announced request would give."""
    neighbours: Results | None = None
    hypothesis: Annotated[int, Field(ge=0, lt=1 << 31)] = 0


class PointValue(BaseModel):
    x: Percent
    y: Percent


class RectangleValue(PointValue):
    width: Percent
    height: Percent
    rotation: Annotated[float, Field(allow_inf_nan=False)] = 0


class EllipseValue(PointValue):
    """`x` and `y` are its centre, round which it turns."""

    across: Percent = Field(alias="radiusX")
    down: Percent = Field(alias="radiusY")
    rotation: Annotated[float, Field(allow_inf_nan=False)] = 0


class Vertex(PointValue):
    id: Name
    previous: Name | None = Field(default=None, alias="prevPointId")
    is_curved: bool | None = Field(default=None, alias="isBezier")


class VectorValue(BaseModel):
    vertices: list[Vertex] = Field(min_length=3, max_length=limits.VERTICES, fail_fast=True)


class BitmaskValue(BaseModel):
    url: str = Field(alias="imageDataURL", max_length=limits.RLE_BYTES)


class PolygonValue(BaseModel):
    points: list[tuple[Percent, Percent]] = Field(min_length=3, max_length=limits.VERTICES, fail_fast=True)


class BrushValue(BaseModel):
    format: Literal["rle"] = "rle"
    rle: list[Annotated[int, Field(ge=0, le=255)]] = Field(max_length=limits.RLE_BYTES, fail_fast=True)


def parse_request(body: Any) -> PredictRequest:
    with refusing_bad("request"):
        return PredictRequest.model_validate(body)


@contextmanager
def refusing_bad(what: str) -> Iterator[None]:
    """Turn a validation error into one short sentence that names the field."""
    try:
        yield
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        place = ".".join(map(str, first["loc"]))[:80]
        problem = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise PolysnapError(f"Bad {what}{f' at {place}' if place else ''}: {problem}.") from None
