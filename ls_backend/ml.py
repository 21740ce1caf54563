"""The same backend as a `LabelStudioMLBase`, for teams that start backends the upstream way. Needs the extra `ml`."""

from functools import cache
from threading import Lock
from typing import Any

from flask import request
from label_studio_ml.model import LabelStudioMLBase

from ls_backend.protocol.wire import parse_request
from ls_backend.server.predictor import Predictor
from ls_backend.server.trace import Trace
from ls_backend.settings import Settings

_first_use = Lock()


@cache
def _predictor() -> Predictor:
    """Upstream builds a model object for every set-up and webhook, some in forks, so the weights live apart."""
    predictor = Predictor(Settings.from_environment())
    predictor.warm_up()
    return predictor


class PolysnapModel(LabelStudioMLBase):  # type: ignore[misc]
    def predict(self, tasks: list[Any], context: Any = None, **_: Any) -> list[Any]:
        with _first_use:
            predictor = _predictor()
        # From the request, because `self.label_config` belongs to whichever project was set up first.
        return predictor.predict(parse_request(request.get_json()), Trace())
