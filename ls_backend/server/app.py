"""The HTTP protocol that Label Studio speaks to a backend."""

import logging
import re
from contextlib import nullcontext
from typing import Any, Literal

from flask import Flask, Response, g, request
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from pydantic_core import to_json
from werkzeug.exceptions import HTTPException

from ls_backend import limits
from ls_backend.model_store import ProjectInfo
from ls_backend.prelabel.remote import PrelabelRequest
from ls_backend.protocol.wire import parse_request, refusing_bad
from ls_backend.server.access import refuse_web_pages, require_local_name, require_login
from ls_backend.server.body import json_body
from ls_backend.server.metrics import Metrics
from ls_backend.server.predictor import Predictor
from ls_backend.server.trace import Trace
from ls_backend.settings import Settings
from ls_backend.training_job import Busy, start_training
from polysnap import PolysnapError
from polysnap.abandoning import Abandoned

# Probes have no login, and Label Studio sends none with event webhooks.
OPEN_ROUTES = ("/", "/health", "/webhook")
START_TRAINING = re.compile(rb'"action":\s*"START_TRAINING"')

log = logging.getLogger("polysnap")


class _TrainingRequest(BaseModel):
    action: Literal["START_TRAINING"]
    project: ProjectInfo


def create_app(predictor: Predictor, settings: Settings, any_host: bool = False) -> Flask:
    """`any_host` lets a backend with no login be called by any name."""
    app = Flask(__name__, static_folder=None)
    metrics = Metrics()

    @app.before_request
    def begin() -> None:
        g.trace = Trace()
        refuse_web_pages()
        if request.path not in OPEN_ROUTES:
            authorise()

    def authorise() -> None:
        require_login(settings.basic_auth)
        if not (settings.basic_auth or any_host):
            require_local_name()

    def project() -> str | None:
        with json_body(predictor.memory) if request.content_length else nullcontext() as body:
            key = body.get("project") if isinstance(body, dict) else None
        return key if isinstance(key, str) else None

    @app.route("/")
    @app.route("/health")
    def health() -> Response:
        return _json({"status": "UP", "model_version": predictor.store.base.name})

    @app.route("/setup", methods=["POST"])
    def setup() -> Response:
        """Ignores the host name and the token that it is sent: only the admin says where images come from."""
        return _json({"model_version": predictor.store.serving(project()).name})

    @app.route("/versions", methods=["GET", "POST"])
    def versions() -> Response:
        return _json({"versions": predictor.store.names(project())})

    @app.route("/predict", methods=["POST"])
    def predict() -> Response:
        is_gone = request.environ.get("waitress.client_disconnected", lambda: False)
        with json_body(predictor.memory) as body:
            return _json({"results": predictor.predict(parse_request(body), g.trace, is_gone)})

    @app.route("/prelabel", methods=["POST"])
    def prelabel() -> Response:
        is_gone = request.environ.get("waitress.client_disconnected", lambda: False)
        with json_body(predictor.memory) as body:
            with refusing_bad("request"):
                asked = PrelabelRequest.model_validate(body)
            return _json({"results": [predictor.prelabel(asked, g.trace, is_gone)]})

    @app.route("/webhook", methods=["POST"])
    def webhook() -> Response:
        """Anyone may call this, and an event can hold a whole import, so an event is neither kept nor parsed."""
        start = request.stream.read(1024)  # Label Studio writes the action first.
        if START_TRAINING.search(start):
            authorise()
            with json_body(predictor.memory, start) as body, refusing_bad("request"):
                pressed = _TrainingRequest.model_validate(body)
            start_training(settings, pressed.project)
            return _json({"status": "training"}, 202)
        return _json({"status": "ok"})

    @app.route("/metrics")
    def show_metrics() -> Response:
        return Response(metrics.as_text(), content_type=CONTENT_TYPE_LATEST)

    @app.after_request
    def record(response: Response) -> Response:
        route = request.url_rule.rule if request.url_rule else "other"
        g.trace.add("total", g.trace.started)
        metrics.record(route, response.status_code, g.trace)
        log.info("%s %s %s %s", request.method, route, response.status_code, g.trace)
        return response

    app.register_error_handler(Exception, _explain)
    return app


def _explain(error: Exception) -> Response:
    if isinstance(error, Busy):
        return _refusal(409, str(error))
    if isinstance(error, PolysnapError):
        return _refusal(400, str(error))
    if isinstance(error, Abandoned):
        return _refusal(499, "The client has gone.")  # As nginx logs it.
    if isinstance(error, limits.Overloaded):
        return _refusal(503, "The backend is busy. Try again.", {"Retry-After": "1"})
    if isinstance(error, HTTPException):
        challenge = {"WWW-Authenticate": 'Basic realm="polysnap"'} if error.code == 401 else None
        return _refusal(error.code or 500, error.description or error.name, challenge)
    log.exception("Request failed")
    return _refusal(500, "The backend failed. Its log has the cause.")


def _refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    g.trace.facts["error"] = message
    return _json({"error": message}, status, headers)


def _json(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(body, inf_nan_mode="null"), status, headers, mimetype="application/json")
