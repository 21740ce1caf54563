"""Why no box can work in a project that Label Studio calls connected."""

from threading import Lock

from cachetools import TTLCache

from ls_backend.protocol.config import BOXES, Kind, LabelConfig
from ls_backend.protocol.wire import Json
from ls_backend.settings import URL_ADVICE, Settings
from ls_backend.studio.api import ApiError, LabelStudio
from ls_backend.studio.backends import backends_of
from ls_backend.studio.tags import labelled_image
from polysnap import PolysnapError

PATIENCE_SECONDS = 3  # An annotator who opens a task waits for this check.
TRUST_SECONDS = 600


def check_tags(config: LabelConfig, project: int) -> None:
    image = labelled_image(config)
    advice = f"Run `polysnap connect --project {project} --update-config`."
    if not config.outputs(image):
        raise PolysnapError(f"The labelling config has no Polygon or Brush tag for the answers. {advice}")
    if not any(tag.is_smart for tag in config.tools(image, *BOXES, Kind.KEYPOINT)):
        raise PolysnapError(f"The labelling config has no smart Rectangle or KeyPoint tool to prompt with. {advice}")


class Readiness:
    """For Send Test Request. Label Studio sends the same request when a task is opened, so this must be quick."""

    def __init__(self, settings: Settings) -> None:
        self._api = LabelStudio(settings.label_studio_url, settings.api_key, PATIENCE_SECONDS, retries=0)
        self._ready: TTLCache[int, bool] = TTLCache(1000, TRUST_SECONDS)
        self._lock = Lock()

    def problems(self, project: int, config: LabelConfig, data: Json) -> list[str]:
        found = []
        try:
            check_tags(config, project)
        except PolysnapError as error:
            found.append(str(error))
        sources = [config.image_source(image.name, data) for image in config.images()]
        references = [each for source in sources for each in (source if isinstance(source, list) else [source])]
        needs_studio = any(isinstance(each, str) and not each.startswith(("http", "data:")) for each in references)
        return found + self._connection_problems(project, needs_studio)

    def _connection_problems(self, project: int, needs_studio: bool) -> list[str]:
        if not self._api.url:
            return [f"The backend cannot load this project's images. {URL_ADVICE}"] if needs_studio else []
        with self._lock:
            if project in self._ready:
                return []
        try:
            ours = [each for each in backends_of(self._api, project) if each.is_polysnap]
        except ApiError as error:
            return [f"The backend cannot load images. {error}"] if needs_studio and error.status in (None, 401) else []
        if ours and not any(each.is_interactive for each in ours):
            return ["The editor sends no prompts. Edit this model, and turn on Interactive preannotations."]
        with self._lock:
            self._ready[project] = True
        return []
