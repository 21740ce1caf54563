"""What a request asks of the model, as jobs that each need one picture and one provider."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import shapely

from ls_backend import limits
from ls_backend.protocol.config import Kind, LabelConfig, Tag
from ls_backend.protocol.pending import PendingObject, pending_objects
from ls_backend.protocol.regions import Output, Place, Region, regions_in
from ls_backend.protocol.wire import Context, Json, Result, Task, VertexEdit
from polysnap import Drag, Frame, Mask, Polygon, PolysnapError, Prompt, Provider


@dataclass(frozen=True)
class Answer:
    results: list[Json] = field(default_factory=list)
    pinned: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Job(ABC):
    tag: Tag
    """The output tag, which holds the options."""
    place: Place
    sent: tuple[Region, ...]
    """The regions that came from the browser, each with the image size that it saw."""

    @abstractmethod
    def run(self, provider: Provider, frame: Frame) -> Answer: ...


@dataclass(frozen=True)
class NewObject(Job):
    pending: PendingObject
    output: Output

    def run(self, provider: Provider, frame: Frame) -> Answer:
        box = self.pending.box.box(frame.size) if self.pending.box else None
        prompt = Prompt(box, tuple(point.click(frame.size) for point in self.pending.points))
        shapes = _segment(provider, frame, prompt, self.tag)
        return Answer(self.output.results(self.pending.region_id, shapes, frame.size))


@dataclass(frozen=True)
class Refinement(Job):
    """`sent` is the region to refine, then its prompts."""

    def run(self, provider: Provider, frame: Frame) -> Answer:
        region, *prompts = self.sent
        boxes = [each.box(frame.size) for each in prompts if each.kind is Kind.RECTANGLE]
        clicks = tuple(each.click(frame.size) for each in prompts if each.kind is Kind.KEYPOINT)
        previous = region.shape(frame.size)
        shapes = _segment(provider, frame, Prompt(boxes[-1] if boxes else None, clicks, previous), self.tag)
        if not shapes:
            return Answer()
        # The object's other parts may be regions already, and refining must not add duplicates.
        closest = max(shapes, key=lambda shape: _shared_area(shape, previous))
        return Answer(region.reshaped(closest, frame.size))


@dataclass(frozen=True)
class Repair(Job):
    edit: VertexEdit

    def run(self, provider: Provider, frame: Frame) -> Answer:
        (region,) = self.sent
        drag = region.drag(self.edit, frame.size)
        repaired = provider.repair(frame, drag, self.tag.options)
        pins = drag.points[[drag.index, *drag.pinned]].tolist()
        pinned = [index for index, vertex in enumerate(repaired.points.tolist()) if vertex in pins]
        return Answer(region.reshaped(repaired, frame.size), pinned)


@dataclass(frozen=True)
class Preparation(Job):
    """Any job leaves its picture fetched and decoded, which on a large photo takes longer than the model."""

    def run(self, provider: Provider, frame: Frame) -> Answer:
        for region in self.sent:
            if isinstance(shape := region.shape(frame.size), Polygon):
                # A rehearsal leaves in the provider's cache all that a real drag will need.
                x, y = shape.points.mean(axis=0).tolist()
                provider.repair(frame, Drag(shape.points, 0, (x, y)), self.tag.options)
        return Answer()


def interactive_jobs(context: Context, task: Task, config: LabelConfig) -> list[Job]:
    if picture := context.prepare:
        outputs = config.tools(picture.to_name, Kind.POLYGON, Kind.BRUSH)
        selected = tuple(regions_in(context.result)[:1])
        return [Preparation(tag, Place(picture.to_name, picture.item_index), selected) for tag in outputs[:1]]
    if edit := context.vertex_edit:
        region = _region_named(edit.region_id, context.result, Kind.POLYGON)
        return [Repair(_tag_of(region, config), region.place, (region,), edit)]
    prompts = [region for region in regions_in(context.result) if region.kind in (Kind.RECTANGLE, Kind.KEYPOINT)]
    if len(prompts) > limits.PROMPTS:
        raise PolysnapError(f"There are over {limits.PROMPTS} pending prompts. Accept or reject the suggestions.")
    if refine := context.refine:
        region = _region_named(refine.region_id, refine.result, Kind.POLYGON, Kind.BRUSH)
        own_prompts = [prompt for prompt in prompts if prompt.place == region.place]
        return [Refinement(_tag_of(region, config), region.place, (region, *own_prompts))] if own_prompts else []
    jobs: list[Job] = []
    for pending in pending_objects(prompts, task, config, context.complete):
        output = Output.for_prompt(config, pending.lead)
        jobs.append(NewObject(output.tag, output.place, (pending.lead, *pending.points), pending, output))
    return jobs


def _segment(provider: Provider, frame: Frame, prompt: Prompt, tag: Tag) -> list[Polygon | Mask]:
    if tag.kind is Kind.POLYGON:
        return [*provider.polygons(frame, prompt, tag.options)]
    mask = provider.mask(frame, prompt, tag.options)
    return [mask] if mask and mask.pixels.any() else []


def _region_named(region_id: str, results: list[Result], *kinds: Kind) -> Region:
    for region in regions_in(results):
        if region.id == region_id and region.kind in kinds:
            return region
    raise PolysnapError(f"The request holds no {' or '.join(kinds)} with the id {region_id[:40]!r}.")


def _tag_of(region: Region, config: LabelConfig) -> Tag:
    tag = config.tag(region.main.from_name)
    if tag.kind is not region.kind:
        raise PolysnapError(f"The tag {tag.name!r} does not hold {region.kind} regions. Reload the page.")
    return tag


def _shared_area(shape: Polygon | Mask, previous: Polygon | Mask | None) -> float:
    if not (isinstance(shape, Polygon) and isinstance(previous, Polygon)):
        return 0
    one, other = (shapely.make_valid(shapely.Polygon(each.points)) for each in (shape, previous))
    return float(one.intersection(other).area)
