"""Every wanted measurement, on every object."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from polysnap.datasets import Instance
from polysnap.evaluation.baselines import grabcut, square_box
from polysnap.evaluation.clicks import click_ious
from polysnap.evaluation.corrections import Correctable, Corrected, correct
from polysnap.evaluation.drags import drag_ious
from polysnap.evaluation.subjects import Subject, subjects
from polysnap.geometry.rings import iou
from polysnap.prompts import Prompt
from polysnap.providers.interface import Provider
from polysnap.shapes import Points

MEASUREMENTS = ("iou", "grabcut", "corrections", "drags", "clicks")


@dataclass
class Result:
    """One object's figures. What was not measured is empty or None."""

    instance: Instance
    bounds: tuple[int, int, int, int]
    ious: dict[str, float] = field(default_factory=dict)
    """From the exact box, by method: "model", "square_box" and "grabcut"."""
    rings: list[Points] = field(default_factory=list)
    """The model's polygons from the exact box."""
    corrected: Corrected | None = None
    drag_ious: list[float] | None = None
    click_ious: list[float] | None = None


def evaluate(
    instances: Iterable[Instance],
    provider: Provider,
    measurements: Collection[str] = MEASUREMENTS,
    use_depth: bool = True,
) -> Iterator[Result]:
    """One result for each instance, image by image."""
    return (_measured(provider, subject, measurements) for subject in subjects(instances, use_depth))


def _measured(provider: Provider, subject: Subject, wanted: Collection[str]) -> Result:
    result = Result(subject.instance, subject.bounds)
    if "iou" in wanted:
        result.rings = [polygon.points for polygon in provider.polygons(subject.frame, Prompt(subject.box))]
        result.ious = {"model": subject.iou(result.rings), "square_box": subject.iou([square_box(subject.box)])}
    if "grabcut" in wanted:
        result.ious["grabcut"] = iou(grabcut(subject).in_frame(*subject.frame.size), subject.truth)
    if "corrections" in wanted:
        result.corrected = correct(provider, subject)
    if "drags" in wanted:
        result.drag_ious = drag_ious(provider, subject)
    if "clicks" in wanted and not isinstance(provider, Correctable):  # The paper's model takes none.
        result.click_ious = click_ious(partial(provider.mask, subject.frame), subject.truth)
    return result
