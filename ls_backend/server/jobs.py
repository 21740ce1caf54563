"""What a request asks of the model, as jobs that each need one picture and one provider."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ls_backend import limits
from ls_backend.protocol.config import BOXES, OUTLINES, RINGS, Kind, LabelConfig, Tag
from ls_backend.protocol.other_kind import as_mask, as_polygon
from ls_backend.protocol.pending import pending_objects
from ls_backend.protocol.regions import Output, Place, Region, in_percent, nearest_outputs, output_tag, regions_in
from ls_backend.protocol.wire import Context, Json, Picture, Result, Task, VertexEdit
from ls_backend.server import parts
from ls_backend.server.neighbours import Neighbours
from polysnap import Drag, Frame, Mask, Polygon, PolysnapError, Prompt, Provider


@dataclass(frozen=True)
class Answer:
    results: list[Json] = field(default_factory=list)
    pinned: list[int] = field(default_factory=list)
    preview: list[list[float]] | None = None
    """A ring in percent, which is empty if nothing was found."""
    default_threshold: float | None = None
    """Of a search. The editor asks for less likely objects too, and starts its slider here."""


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
class Prompted(Job):
    """`sent` holds the prompts, and any region that they refine."""

    neighbours: Neighbours
    hypothesis: int

    def prompt(self, frame: Frame) -> Prompt:
        size = frame.size
        boxes = [each.box(size) for each in self.sent if each.kind in BOXES]
        clicks = tuple(each.click(size) for each in self.sent if each.kind is Kind.KEYPOINT)
        previous = next((each.shape(size) for each in self.sent if each.kind in OUTLINES), None)
        prompt = Prompt(boxes[-1] if boxes else None, clicks, previous, hypothesis=self.hypothesis)
        return replace(prompt, neighbours=self.neighbours.around(prompt, self.place, size))

    def segment(self, provider: Provider, frame: Frame) -> Polygon | Mask | None:
        prompt, options = self.prompt(frame), self.tag.options
        find_mask = partial(provider.mask, frame, prompt, options)
        if self.tag.kind in RINGS:
            found = provider.polygons(frame, prompt, options)
            return parts.pierced(parts.whole(found, prompt), prompt, find_mask, options.detail) if found else None
        mask = find_mask()
        return mask if mask and mask.pixels.any() else None


@dataclass(frozen=True)
class NewObject(Prompted):
    region_id: str
    output: Output

    def run(self, provider: Provider, frame: Frame) -> Answer:
        if not (shape := self.segment(provider, frame)):
            return Answer()
        self.neighbours.add(shape, self.place, frame.size)
        return Answer(self.output.results(self.region_id, [shape], frame.size))


@dataclass(frozen=True)
class Refinement(Prompted):
    """`sent` is the region to refine, then its prompts."""

    def run(self, provider: Provider, frame: Frame) -> Answer:
        shape = self.segment(provider, frame)
        return Answer(self.sent[0].reshaped(shape, frame.size) if shape else [])


@dataclass(frozen=True)
class Repair(Job):
    edit: VertexEdit
    hypothesis: int

    def repair(self, provider: Provider, frame: Frame) -> tuple[Polygon, list[int]]:
        drag = replace(self.sent[0].drag(self.edit, frame.size), hypothesis=self.hypothesis)
        return parts.repaired(drag, lambda part: provider.repair(frame, part, self.tag.options))

    def run(self, provider: Provider, frame: Frame) -> Answer:
        repaired, pinned = self.repair(provider, frame)
        return Answer(self.sent[0].reshaped(repaired, frame.size), pinned)


@dataclass(frozen=True)
class Conversion(Job):
    """A brush mask to a polygon, or back."""

    output: Output

    def run(self, provider: Provider, frame: Frame) -> Answer:
        (region,) = self.sent
        shape = region.shape(frame.size)
        if isinstance(shape, Polygon):
            shape = as_mask(shape, frame.size)
        elif shape:
            shape = as_polygon(shape, self.tag.options.detail)
        return Answer(region.converted(shape, self.output, frame.size) if shape else [])


@dataclass(frozen=True)
class PromptPreview(Prompted):
    def run(self, provider: Provider, frame: Frame) -> Answer:
        shape = self.segment(provider, frame)
        polygon = as_polygon(shape, self.tag.options.detail) if isinstance(shape, Mask) else shape
        return Answer(preview=in_percent(polygon, frame.size) if polygon else [])


@dataclass(frozen=True)
class DragPreview(Repair):
    def run(self, provider: Provider, frame: Frame) -> Answer:
        return Answer(preview=in_percent(self.repair(provider, frame)[0], frame.size))


@dataclass(frozen=True)
class PromptRehearsal(Prompted):
    """Any job leaves its picture fetched and decoded, which on a large photo takes longer than the model."""

    def run(self, provider: Provider, frame: Frame) -> Answer:
        if self.sent:
            provider.mask(frame, self.prompt(frame), self.tag.options)
        return Answer()


@dataclass(frozen=True)
class NearestCheck(Job):
    """Label Studio only logs why a task got no prediction. The plugin shows the error of a picture's `prepare`."""

    def run(self, provider: Provider, frame: Frame) -> Answer:
        check_depth_for_nearest(self.tag, frame)
        return Answer()


def check_depth_for_nearest(tag: Tag, frame: Frame) -> None:
    if frame.depth is None:
        raise PolysnapError(f"model_nearest needs a depth file under the task's key {tag.routing.depth!r}.")


@dataclass(frozen=True)
class DragRehearsal(Job):
    """It leaves in the provider's cache all that the real drag will need."""

    edit: VertexEdit | None

    def run(self, provider: Provider, frame: Frame) -> Answer:
        (region,) = self.sent
        drag = region.drag(self.edit, frame.size) if self.edit else None
        if drag is None:
            ring = region.ring(frame.size)
            drag = Drag(ring, 0, (ring[0, 0], ring[0, 1]))

        def rehearse(part: Drag) -> Polygon:
            if np.allclose(part.points[part.index], part.origin):  # That would need no prediction.
                part = replace(part, origin=tuple(part.points.mean(axis=0).tolist()))
            return provider.repair(frame, part, self.tag.options)

        parts.repaired(drag, rehearse)
        return Answer()


def interactive_jobs(context: Context, task: Task, config: LabelConfig) -> list[Job]:
    if edit := context.vertex_edit:
        region = _region_named(edit.region_id, context.result, Kind.POLYGON)
        return [Repair(tag_of(region, config), region.place, (region,), edit, context.hypothesis)]
    if convert := context.convert:
        return [_conversion(_region_named(convert.region_id, context.result, Kind.POLYGON, Kind.BRUSH), config)]
    prompts, shared = _prompts(context), (Neighbours(context, task), context.hypothesis)
    if refine := context.refine:
        region = _region_named(refine.region_id, refine.result, *OUTLINES)
        own = [prompt for prompt in prompts if prompt.place == region.place]
        return [Refinement(tag_of(region, config), region.place, (region, *own), *shared)] if own else []
    jobs: list[Job] = []
    for pending in pending_objects(prompts, task, config, context.complete):
        output = Output.for_prompt(config, pending.lead)
        sent = (pending.box, *pending.points) if pending.box else pending.points
        jobs.append(NewObject(output.tag, output.place, sent, *shared, pending.region_id, output))
    return jobs


def rehearsal(picture: Picture, context: Context, task: Task, config: LabelConfig) -> Job | None:
    """For `prepare`. Unlike the request that it announces, it needs no label."""
    if not (outputs := config.outputs(picture.to_name)):
        return None
    place, prompts = Place(picture.to_name, picture.item_index), _prompts(context)
    shared = Neighbours(context, task), context.hypothesis
    prompted = PromptPreview if context.preview else PromptRehearsal
    if prompts and (refine := context.refine):
        region = _region_named(refine.region_id, refine.result, *OUTLINES)
        return prompted(tag_of(region, config), place, (region, *prompts), *shared)
    if prompts:
        return prompted(output_tag(config, prompts[0]), place, tuple(prompts), *shared)
    if context.preview and (edit := context.vertex_edit):
        region = _region_named(edit.region_id, context.result, Kind.POLYGON)
        return DragPreview(tag_of(region, config), place, (region,), edit, context.hypothesis)
    for region in regions_in(context.result):
        if region.kind is Kind.POLYGON:
            return DragRehearsal(tag_of(region, config), place, (region,), context.vertex_edit)
    for output in nearest_outputs(config):
        if output.place.image == place.image:
            return NearestCheck(output.tag, place, ())
    return PromptRehearsal(outputs[0], place, (), *shared)


def _conversion(region: Region, config: LabelConfig) -> Job:
    kind = Kind.BRUSH if region.kind is Kind.POLYGON else Kind.POLYGON
    tag = config.output(region.place.image, kind, tuple(region.labels))
    if tag.kind is not kind:
        raise PolysnapError(f"The labelling config has no {kind.title()} tag for the image {region.place.image!r}.")
    output = Output.labelled(config, tag, region.place, region.labels)
    return Conversion(tag, region.place, (region,), replace(output, image_rotation=region.main.image_rotation or 0))


def _prompts(context: Context) -> list[Region]:
    prompts = [region for region in regions_in(context.result) if region.kind in (*BOXES, Kind.KEYPOINT)]
    if len(prompts) > limits.PROMPTS:
        raise PolysnapError(f"There are over {limits.PROMPTS} pending prompts. Accept or reject the suggestions.")
    return prompts


def _region_named(region_id: str, results: list[Result], *kinds: Kind) -> Region:
    for region in regions_in(results):
        if region.id == region_id and region.kind in kinds:
            return region
    raise PolysnapError(f"The request holds no {' or '.join(kinds)} with the id {region_id[:40]!r}.")


def tag_of(region: Region, config: LabelConfig) -> Tag:
    tag = config.tag(region.main.from_name)
    if tag.kind is not region.kind:
        raise PolysnapError(f"The tag {tag.name!r} does not hold {region.kind} regions. Reload the page.")
    return tag
