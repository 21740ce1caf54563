"""`model_nearest`: the prediction that needs no prompt."""

from dataclasses import dataclass, replace

from ls_backend.protocol.config import RINGS, LabelConfig
from ls_backend.protocol.region_ids import nearest_id
from ls_backend.protocol.regions import Output, Place
from ls_backend.protocol.wire import Task
from ls_backend.server.jobs import Answer, Job, check_depth_for_nearest
from polysnap import Frame, Provider
from polysnap.geometry.outlines import mask_to_polygons
from polysnap.rgbd.nearest import nearest_object


@dataclass(frozen=True)
class Nearest(Job):
    output: Output

    def run(self, provider: Provider, frame: Frame) -> Answer:
        check_depth_for_nearest(self.tag, frame)
        mask = nearest_object(frame, self.tag.options)
        if mask is None:
            return Answer()
        shapes = mask_to_polygons(mask, self.tag.options.detail) if self.tag.kind in RINGS else [mask]
        region_id = nearest_id(self.tag.name, self.place.item_index)
        return Answer(self.output.results(region_id, shapes, frame.size))


def nearest_jobs(outputs: list[Output], task: Task, config: LabelConfig) -> list[Job]:
    jobs: list[Job] = []
    for output in outputs:
        source = config.image_source(output.place.image, task.data)
        for index in range(len(source)) if isinstance(source, list) else [None]:
            place = Place(output.place.image, index)
            jobs.append(Nearest(output.tag, place, (), replace(output, place=place)))
    return jobs
