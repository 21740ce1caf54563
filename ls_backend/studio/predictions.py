"""A command's own predictions: one for each task, under a model version that never changes."""

from dataclasses import dataclass

from ls_backend.protocol.wire import Json, Saved
from ls_backend.studio.api import LabelStudio, as_json

SOURCE_KEY = "polysnap_source"
"""On a prediction's first result: a digest of what it was made from. The editor does not copy it."""


@dataclass(frozen=True)
class Predictions:
    version: str

    def among(self, predictions: list[Json] | None) -> Json | None:
        return next((each for each in predictions or [] if each.get("model_version") == self.version), None)

    def store(self, api: LabelStudio, task: int, prediction: Json) -> None:
        """Changed in place: deleting a prediction would alter the annotations that were made from it."""
        with api.sdk() as sdk:
            # Asked afresh, as another run may have stored one since the task was listed.
            if earlier := self.among([as_json(each) for each in sdk.predictions.list(task=task)]):
                sdk.predictions.update(earlier["id"], **prediction)
            else:
                sdk.predictions.create(**prediction, task=task, model_version=self.version)

    def select(self, api: LabelStudio, project: Json) -> str | None:
        """Label Studio pre-fills from, and sorts by, one version. It lets us choose one once it has a prediction.

        Updates `project`, and returns what has changed, in words.
        """
        wanted: Json = {"model_version": self.version, "show_collab_predictions": True}
        if wanted.items() <= project.items():
            return None
        with api.sdk() as sdk:
            sdk.projects.update(project["id"], **wanted)
        before = project.get("model_version")
        project.update(wanted)
        return f"The project now shows the predictions {self.version!r}" + (
            f" and not {before!r}. Settings > Annotation changes that." if before else "."
        )


def stored_digest(prediction: Json) -> str:
    results = Saved(result=prediction.get("result")).raw_results()
    return next((str(each[SOURCE_KEY]) for each in results if SOURCE_KEY in each), "")


def with_digest(results: list[Json], digest: str) -> list[Json]:
    return [results[0] | {SOURCE_KEY: digest}, *results[1:]] if results else []
