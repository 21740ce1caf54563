"""The objects on which a model can fairly be judged."""

from dataclasses import dataclass, replace
from pathlib import Path

from ls_backend.learning.datasets import read_tasks
from ls_backend.learning.sources import Project
from ls_backend.model_store import ProjectInfo, Store
from ls_backend.settings import Settings
from polysnap import PolysnapError
from polysnap.datasets import Instance


@dataclass(frozen=True)
class Truth:
    instances: list[Instance]
    notes: tuple[str, ...] = ()
    """What was left out, and why."""

    def without_uncorrected(self) -> "Truth":
        """A model that is measured against its own outlines only agrees with itself."""
        kept = [each for each in self.instances if not each.is_uncorrected]
        left_out = len(self.instances) - len(kept)
        if not kept:
            raise PolysnapError(
                f"A model drew all {left_out} outlines, and nothing shows that anybody corrected them. Correct or draw "
                "some, or give --include-uncorrected if you know them to be true."
            )
        note = (
            f"Left out {left_out} of {len(self.instances)} outlines, which a model drew and nobody is known to have "
            "corrected. The rest are likely the harder objects."
        )
        return replace(self, instances=kept, notes=(*self.notes, note)) if left_out else self


def project_truth(settings: Settings, number: int, with_depth: bool, own_model: bool) -> tuple[Truth, Path | None]:
    """With `own_model`, also the weights that the project has learnt, if it has."""
    project = Project.read(settings, number)
    instances = read_tasks(project, with_depth)
    store = Store(settings.models)
    model = store.serving(ProjectInfo.model_validate(project.details).key)
    if not own_model or model == store.base:
        return Truth(instances), None
    from polysnap.training.fine_tune import split_by_image

    _, held_out = split_by_image(instances)
    note = f"{model.name} learned from this project, so only the images that training holds out were measured."
    return Truth(held_out, (note,)), model.weights
