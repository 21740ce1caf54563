"""Sorts the editor's pending prompts into objects.

With Auto-Accept off, every request repeats all prompts still on the image, used or not. The saved regions' ids
tell which are used up.

Drafts can be five seconds old. Each further point or box therefore gives new ids: accepting the answer may add a
region, but never replaces one that the annotator has edited since.
"""

from dataclasses import dataclass

from ls_backend import limits
from ls_backend.protocol.config import BOXES, KIND_OF_TYPE, Kind, LabelConfig
from ls_backend.protocol.grouping import box_of
from ls_backend.protocol.region_ids import Answered, answer_id
from ls_backend.protocol.regions import Place, Region, regions_in
from ls_backend.protocol.wire import Json, Result, Task, refusing_bad


@dataclass(frozen=True)
class PendingObject:
    box: Region | None = None
    points: tuple[Region, ...] = ()
    newer_box: Region | None = None
    """The newest box, where this one was sent again only because that was drawn."""

    @property
    def lead(self) -> Region:
        """The prompt that decides the label and the kind of the answer."""
        return self.box or self.points[0]

    @property
    def region_id(self) -> str:
        names = [prompt.id for prompt in (self.box, *self.points[-1:]) if prompt]
        return answer_id(*names, newer_box=self.newer_box.id if self.newer_box else None)


def pending_objects(prompts: list[Region], task: Task, config: LabelConfig, complete: bool) -> list[PendingObject]:
    """`complete` vouches that no prompt is used up or missing."""
    if complete:  # The draft could only mislead, with boxes that failed or regions that were undone.
        task = Task(data=task.data)
    used = Answered(result for each in (*task.drafts, *task.annotations) for result in each.raw_results())
    sent = [box for box in prompts if box.kind in BOXES and box.id not in used]
    objects = [PendingObject(box, newer_box=None if complete or box is sent[-1] else sent[-1]) for box in sent]

    points_by_place: dict[Place, list[Region]] = {}
    for point in prompts:
        if point.kind is Kind.KEYPOINT:
            points_by_place.setdefault(point.place, []).append(point)
            if point.id in used:
                points_by_place[point.place].clear()
    for place, points in points_by_place.items():
        if points:
            boxes = [box for box in _draft_boxes(task, place, config) if box.id not in used]
            objects += _share_out(points, boxes, [str(result.get("id")) for result in task.draft()])
    return objects


def _share_out(points: list[Region], boxes: list[Region], draft_ids: list[str]) -> list[PendingObject]:
    """Points that refine no box make one object together."""
    order = {region_id: index for index, region_id in enumerate(draft_ids)}
    by_box: dict[Region | None, list[Region]] = {}
    for point in points:
        earlier = [box for box in boxes if order[box.id] < order.get(point.id, len(draft_ids))]
        by_box.setdefault(box_of(point, earlier), []).append(point)
    objects = [PendingObject(box, tuple(its_points)) for box, its_points in by_box.items()]
    return [each for each in objects if each.box or any(point.main.is_positive for point in each.points)]


def _draft_boxes(task: Task, place: Place, config: LabelConfig) -> list[Region]:
    """The editor never sends a box together with points, so the draft is the only place to see it."""
    if not task.drafts:
        return []
    tools = [tag for tag in config.tools(place.image, *BOXES) if tag.is_smart]
    # Where one tag is for prompts only, the rectangles of the others are the project's own labels.
    names = [tag.name for tag in tools if tag.is_smart_only] or [tag.name for tag in tools]

    def is_box(result: Json) -> bool:
        return KIND_OF_TYPE.get(str(result.get("type"))) in BOXES and result.get("from_name") in names

    draft = task.draft()
    submitted = {str(result.get("id")) for each in task.annotations for result in each.raw_results()}
    drawn = [str(result.get("id")) for result in draft if is_box(result)]
    ids = set([each for each in drawn if each not in submitted][-limits.PROMPTS :])
    with refusing_bad("rectangle in the draft"):
        results = [Result.model_validate(result) for result in draft if str(result.get("id")) in ids]
    return [box for box in regions_in(results) if box.place == place]
