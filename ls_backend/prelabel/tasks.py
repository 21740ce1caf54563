"""A project's tasks as examples and as pictures to ask about, and proposals as Label Studio's results."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from ls_backend.bulk.method import Method
from ls_backend.bulk.pictures import Picture
from ls_backend.bulk.report import Report
from ls_backend.learning.annotations import submitted
from ls_backend.learning.outlines import UNLABELLED, OutlinedPicture, pictures_of
from ls_backend.learning.sources import Project
from ls_backend.prelabel.examples import Labelled, chosen, outline_of
from ls_backend.prelabel.work import Ask, Example, Found
from ls_backend.protocol.config import OUTLINES, RINGS, Kind, LabelConfig, parse_config
from ls_backend.protocol.other_kind import as_mask
from ls_backend.protocol.region_ids import answer_id
from ls_backend.protocol.regions import Output, Place
from ls_backend.protocol.wire import Json
from polysnap import PolysnapError

TASKS_READ = 500
"""How many of the tasks that were submitted last are looked through for examples."""
ANY_SIZE = 1000, 1000
"""For outlines that do not say what they were drawn on. Percentages fit any picture."""


@dataclass(frozen=True)
class Choices:
    """`provider` and `detail` override the `model_*` options of the config."""

    provider: str | None = None
    detail: float | None = None
    threshold: float | None = None


class Tasks:
    """Raises if the project has too few examples."""

    def __init__(self, project: Project, choices: Choices, report: Report) -> None:
        self.project, self._choices, self._report = project, choices, report
        self._held_out: dict[Example, Ask] = {}
        tasks = project.studio.last_annotated(project.details["id"])
        self.examples = chosen((each for task in islice(tasks, TASKS_READ) for each in self._labelled(task)), report)

    def config(self, task: Json) -> LabelConfig:
        return parse_config(self.project.details["label_config"], task["data"])

    def asks(self, task: Json) -> dict[Place, Ask]:
        """For each picture that can hold outlines."""
        config, asks = self.config(task), {}
        for place in _places(config, task["data"]):
            asks[place] = replace(self._ask(task, config, place), examples=self.examples)
        if not asks:
            raise PolysnapError("It has no picture that a Polygon or Brush tag belongs to.")
        return asks

    def ask_for(self, example: Example) -> Ask:
        return self._held_out[example]

    def _ask(self, task: Json, config: LabelConfig, place: Place) -> Ask:
        tag = config.output(place.image, Kind.POLYGON, ())
        image, depth = config.references(place.image, place.item_index or 0, tag.routing, task["data"])
        if not image:
            raise PolysnapError(f"It has no picture for the tag {place.image!r}.")
        picture = Picture(image, None, depth, tag.routing.disparity, task["id"], login=self.project.login)
        return Ask(
            picture, (), Method.of_tag(tag, self._choices.provider, self._choices.detail), self._choices.threshold
        )

    def _labelled(self, task: Json) -> Iterator[Labelled]:
        """A task that was submitted with nothing in it shows what is no object."""
        if (annotations := submitted(task)) and not any(each.get("result") for each in annotations):
            with suppress(PolysnapError):
                for place in _places(self.config(task), task["data"]):
                    yield Labelled(set(), partial(self._example, task, place, None))
        for picture in pictures_of(task, 0, self.project.references, self._report.say):
            yield Labelled(picture.labels, partial(self._example, task, picture.regions[0].place, picture))

    def _example(self, task: Json, place: Place, outlined: OutlinedPicture | None) -> Example:
        name, outlines = f"task {task['id']}", []
        try:
            config = self.config(task)
            ask = self._ask(task, config, place)
            if outlined:
                size = outlined.regions[0].browser_size or ANY_SIZE
                objects = (x for x in outlined.objects(size, self._report.say) if _output(config, place, x.label))
                if not (outlines := [outline_of(each.label, each.rings, each.mask, size) for each in objects]):
                    raise PolysnapError("It has no outline with a label that the labelling config offers.")
        except PolysnapError as error:
            raise PolysnapError(f"{name}. {error}") from None
        example = Example(name, replace(ask.picture, depth=None), outlines)
        self._held_out[example] = ask
        return example


def results_of(found: Found, config: LabelConfig, place: Place) -> Iterator[list[Json]]:
    """Each region's. A label that this picture's tags do not offer is left out."""
    for outline in found.outlines:
        if output := _output(config, place, outline.label):
            polygon = outline.polygon(found.size)
            if shape := polygon if output.tag.kind in RINGS else as_mask(polygon, found.size):
                results = output.results(answer_id(f"{place} {outline}"), [shape], found.size)
                yield [each | {"origin": "prediction"} for each in results]  # Until a person changes it.


def _places(config: LabelConfig, data: Json) -> Iterator[Place]:
    for image in config.images():
        if config.outputs(image.name):
            source = config.image_source(image.name, data)
            yield from (Place(image.name, x) for x in (range(len(source)) if isinstance(source, list) else [None]))


def _output(config: LabelConfig, place: Place, label: str) -> Output | None:
    """A polygon where the label can have one, or else a mask."""
    tags = [*config.outputs(place.image), *config.tools(place.image, *OUTLINES)]
    for labels in [{label: ""}, {}] if label == UNLABELLED else [{label: ""}]:
        for tag in tags:
            with suppress(PolysnapError):
                return Output.labelled(config, tag, place, labels)
    return None
