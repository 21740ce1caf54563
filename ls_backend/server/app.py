"""The HTTP protocol that Label Studio speaks to a backend."""

import hmac
import logging
import re
from typing import Any, Literal

from flask import Flask, Response, g, request
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from pydantic_core import from_json, to_json
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge, Unauthorized

from ls_backend import limits
from ls_backend.model_store import MODEL_VERSION, ProjectInfo
from ls_backend.protocol.wire import parse_request, refusing_bad
from ls_backend.server.lanes import Overloaded
from ls_backend.server.metrics import Metrics
from ls_backend.server.predictor import Predictor
from ls_backend.server.trace import Trace
from ls_backend.settings import Settings
from ls_backend.training_job import Busy, start_training
from polysnap import PolysnapError

# Probes have no login, and Label Studio sends none with event webhooks.
OPEN_ROUTES = ("/", "/health", "/webhook")
START_TRAINING = re.compile(rb'"action":\s*"START_TRAINING"')

log = logging.getLogger("polysnap")


class _TrainingRequest(BaseModel):
    action: Literal["START_TRAINING"]
    project: ProjectInfo


def create_app(predictor: Predictor, settings: Settings) -> Flask:
    app = Flask(__name__, static_folder=None)
    metrics = Metrics()

    @app.before_request
    def begin() -> None:
        g.trace = Trace()
        if request.path not in OPEN_ROUTES:
            _require(settings.basic_auth)

    @app.route("/")
    @app.route("/health")
    def health() -> Response:
        return _json({"status": "UP", "model_version": MODEL_VERSION})

    @app.route("/setup", methods=["POST"])
    def setup() -> Response:
        """Ignores the host name and the token that it is sent: only the admin says where images come from."""
        return _json({"model_version": predictor.store.serving(_project()).name})

    @app.route("/versions", methods=["GET", "POST"])
    def versions() -> Response:
        return _json({"versions": predictor.store.names(_project())})

    @app.route("/predict", methods=["POST"])
    def predict() -> Response:
        return _json({"results": predictor.predict(parse_request(_body()), g.trace)})

    @app.route("/webhook", methods=["POST"])
    def webhook() -> Response:
        """Anyone may call this, and an event can hold a whole import, so an event is neither kept nor parsed."""
        start = request.stream.read(1024)  # Label Studio writes the action first.
        if START_TRAINING.search(start):
            _require(settings.basic_auth)
            with refusing_bad("request"):
                pressed = _TrainingRequest.model_validate(_body(start))
            start_training(settings, pressed.project)
            return _json({"status": "training"}, 202)
        for _ in range(limits.BODY_BYTES // limits.MEGABYTE):  # A sender that is cut off counts a failure.
            request.stream.read(limits.MEGABYTE)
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


def _require(basic_auth: tuple[str, str] | None) -> None:
    if basic_auth:
        sent = request.authorization
        login = f"{sent.username}:{sent.password}" if sent and sent.type == "basic" else ""
        if not hmac.compare_digest(login.encode(), ":".join(basic_auth).encode()):
            raise Unauthorized("Send the login that BASIC_AUTH_USER and BASIC_AUTH_PASS set.")


def _project() -> Any:
    body = _body() if request.content_length else None
    return body.get("project") if isinstance(body, dict) else None


def _body(start: bytes = b"") -> Any:
    """`start` is what has been read of it already."""
    too_large = RequestEntityTooLarge(f"The request is over the limit of {limits.BODY_BYTES // limits.MEGABYTE} MB.")
    if (request.content_length or 0) > limits.BODY_BYTES:
        raise too_large
    body = start + request.stream.read((request.content_length or limits.BODY_BYTES + 1) - len(start))
    if len(body) > limits.BODY_BYTES:
        raise too_large
    try:
        return from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise PolysnapError(f"The request is not valid JSON: {error}.") from None


def _explain(error: Exception) -> Response:
    if isinstance(error, Busy):
        return _refusal(409, str(error))
    if isinstance(error, PolysnapError):
        return _refusal(400, str(error))
    if isinstance(error, Overloaded):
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
