"""Checks the chain from Label Studio to a prediction, and says what to change."""

import re
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import requests

from ls_backend.limits import OLDEST_LABEL_STUDIO
from ls_backend.protocol.config import BOXES, OPTION_NAMES, OUTLINES, Kind, LabelConfig, parse_config
from ls_backend.protocol.regions import Output, Place, nearest_outputs
from ls_backend.protocol.wire import Json
from ls_backend.settings import Settings
from ls_backend.studio.api import TIMEOUT_SECONDS, LabelStudio
from ls_backend.studio.backends import (
    PRIVATE_ADDRESS_ADVICE,
    Backend,
    backends_of,
    in_the_way,
    refuses_address,
    shares_batches,
    stray_webhooks,
)
from ls_backend.studio.readiness import check_tags
from ls_backend.studio.tags import completed, labelled_image
from polysnap import PolysnapError
from polysnap.providers.registry import PROVIDERS

NEWEST_TESTED = 1, 23


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "warn", "FAIL"]
    subject: str
    message: str


def examine(settings: Settings, project: int, backend_url: str, task: int | None) -> Iterator[Finding]:
    """Stops at a failure that the later checks depend on."""
    subject = "Label Studio"
    try:
        api = LabelStudio.from_settings(settings)
        yield _check_version(api)
        subject = "Token"
        xml = api.project(project)["label_config"]
        yield Finding("ok", subject, f"It gives access to project {project}.")
        subject = "Backend"
        backend = yield from _check_backend(api, project, backend_url)
        mends_exports = yield from _check_plugin(api)
        subject = "Config"
        yield from _check_config(xml, project)
        yield from _check_export(parse_config(xml), mends_exports)
        if backend:
            subject = "Prediction"
            yield from _check_prediction(api, backend, xml, task)
    except PolysnapError as error:
        yield Finding("FAIL", subject, str(error))


def _check_version(api: LabelStudio) -> Finding:
    about = LabelStudio(api.url, token="").call("GET", "/api/version/")
    version = about.get("release") if isinstance(about, dict) else None
    series = tuple(map(int, re.findall(r"\d+", str(version))[:2]))
    oldest, newest = (".".join(map(str, each)) for each in (OLDEST_LABEL_STUDIO, NEWEST_TESTED))
    if OLDEST_LABEL_STUDIO <= series <= NEWEST_TESTED:
        return Finding("ok", "Label Studio", f"Version {version} answers at {api.url}.")
    if series and series < OLDEST_LABEL_STUDIO:
        return Finding("FAIL", "Label Studio", f"Version {version} is too old. Upgrade to {oldest} or later.")
    advice = f"If the editor misbehaves, use {newest}."
    return Finding("warn", "Label Studio", f"Polysnap has not been tested with version {version}. {advice}")


def _check_backend(api: LabelStudio, project: int, url: str) -> Generator[Finding, None, Backend | None]:
    """Returns our backend if it can take a prompt."""
    backends = backends_of(api, project)
    candidates = [each for each in backends if each.is_at(url)]
    candidates += [each for each in backends if each.is_polysnap]
    ours = candidates[0] if candidates else None
    url = ours.url if ours else url
    command = f"polysnap connect --project {project} --backend-url {url}"

    if refuses_address(api, url):
        yield Finding("FAIL", "Address", PRIVATE_ADDRESS_ADVICE)
    for other in in_the_way(backends, url):
        yield Finding("FAIL", "Other backend", f"The editor may use {other} instead. Run `{command} --switch`.")
    for other in backends:
        if not (other.is_interactive or other.is_at(url)):
            yield Finding("warn", "Other backend", shares_batches(other))
    if stray_webhooks(api, url):
        yield Finding("warn", "Webhook", f"The events of every project are sent to {url}. `{command}` stops that.")
    if not ours:
        yield Finding("FAIL", "Backend", f"The project is not connected to Polysnap. Run `{command}`.")
    elif ours.state == "DI":
        yield Finding("FAIL", "Backend", f"Label Studio cannot reach {url}. Start `polysnap serve` there.")
    elif ours.state == "ER":
        advice = f"If its login changed, run `{command}` with the new BASIC_AUTH_USER and BASIC_AUTH_PASS."
        yield Finding("FAIL", "Backend", f"{url} refused the set-up: {ours.error_message}. {advice}")
    elif not ours.is_interactive:
        yield Finding("FAIL", "Backend", f"Interactive mode is off, so the editor sends no prompts. Run `{command}`.")
    else:
        yield Finding("ok", "Backend", f"{ours.model_version} answers at {url}, in interactive mode.")
        return ours
    return None


def _check_plugin(api: LabelStudio) -> Generator[Finding, None, bool]:
    """Returns whether it runs inside Label Studio. nginx adds only the scripts."""
    with suppress(requests.RequestException):
        script = requests.get(f"{api.url}/polysnap/main.js", timeout=TIMEOUT_SECONDS)
        if script.ok and "javascript" in script.headers.get("Content-Type", ""):
            yield Finding("ok", "Plugin", f"{api.url} serves it.")
            return "Polysnap-Middleware" in script.headers
    message = f"{api.url} does not serve it, so drags repair nothing. See `polysnap plugin --help`."
    yield Finding("warn", "Plugin", message)
    return False


def _check_config(xml: str, project: int) -> Iterator[Finding]:
    config = parse_config(xml)
    image = labelled_image(config)
    outputs = config.tools(image, *OUTLINES)
    tools = [tag for tag in config.tools(image, *BOXES, Kind.KEYPOINT) if tag.is_smart]
    advice = f"Run `polysnap connect --project {project} --update-config`."
    check_tags(config, project)
    for tag in outputs:
        provider, _ = tag.routing.provider, tag.options
        if provider not in PROVIDERS:
            raise PolysnapError(f"Set model_provider on the tag {tag.name!r} to one of {', '.join(PROVIDERS)}.")
        yield Finding("ok", "Config", f"The tag {tag.name!r} takes answers from the provider {provider!r}.")
        for name in sorted({name for name in tag.attributes if name.startswith("model_")} - OPTION_NAMES):
            yield Finding("warn", "Config", f"{name} is ignored. The options are {', '.join(sorted(OPTION_NAMES))}.")
    nearest_outputs(config)
    if completed(xml) != xml:
        yield Finding("warn", "Config", f"It lacks a tag or a label that prompts or exports need. {advice}")
    for tool in tools:
        if lacking := [label for label in tool.labels if not _can_be_answered(config, image, label)]:
            message = f"Prompts from {tool.name!r} labelled {lacking} will fail. Add these labels to the output tag."
            yield Finding("warn", "Config", message)


def _check_export(config: LabelConfig, mends_exports: bool) -> Iterator[Finding]:
    spellings = {tag.spelling for tag in config.tags.values()}
    if "Polygon" in spellings and not mends_exports:
        advice = "Add the plugin --for pip or docker, not nginx, or use `polysnap export`."
        yield Finding("warn", "Export", f"COCO and YOLO exports leave out polygons with shared Labels. {advice}")
    if {"PolygonLabels", "KeyPointLabels"} <= spellings:
        advice = "Unless the project labels poses, spell it KeypointLabels."
        yield Finding("warn", "Export", f"A KeyPointLabels tag makes the YOLO export leave out polygons. {advice}")


def _can_be_answered(config: LabelConfig, image: str, label: str) -> bool:
    try:
        Output.labelled(config, config.output(image, Kind.POLYGON, (label,)), Place(image), {label: ""})
    except PolysnapError:
        return False
    return True


def _check_prediction(api: LabelStudio, backend: Backend, xml: str, task_id: int | None) -> Iterator[Finding]:
    """Goes the way of an annotator's box, so the backend loads the files with its own settings. Nothing is saved."""
    task = api.task(backend.project, task_id)
    if not task:
        yield Finding("warn", "Prediction", "There is no such task to try. Import one, and run this again.")
        return
    config = parse_config(xml, task["data"])
    image = labelled_image(config)
    start = time.perf_counter()
    request = {"task": task["id"], "context": {"result": [_trial_box(config, image)]}}
    reply = api.call("POST", f"/api/ml/{backend.id}/interactive-annotating", json=request, timeout=120)
    milliseconds = 1000 * (time.perf_counter() - start)
    if reply.get("errors"):
        raise PolysnapError(f"The backend failed: {reply['errors'][0]}. See its log.")
    answer = reply["data"] if isinstance(reply.get("data"), dict) else {}
    if error := answer.get("error"):
        raise PolysnapError(f"Task {task['id']}: {error}")
    if not str(answer.get("model_version")).startswith("polysnap-"):  # Most backends use port 9090.
        raise PolysnapError(
            f"Another model answers at {backend.url}. Serve Polysnap on a free --port and connect that."
        )
    routing = config.output(image, Kind.POLYGON, ()).routing
    _, has_depth = config.references(image, 0, routing, task["data"])
    depth = "So does its depth." if has_depth else f"It has no depth file under the key {routing.depth_key!r}."
    yield Finding("ok", "Image", f"Task {task['id']} loads. {depth}")
    yield Finding("ok", "Prediction", f"A box took {milliseconds:.0f} ms, through Label Studio.")


def _trial_box(config: LabelConfig, image: str) -> Json:
    output = config.output(image, Kind.POLYGON, ())
    labels = [label for label in (*output.labels, "any label that comes with a task") if output.offers(label)][:1]
    value = {"x": 25, "y": 25, "width": 50, "height": 50, "rectanglelabels": labels}
    return {"id": "trial", "type": "rectanglelabels", "from_name": "trial", "to_name": image, "value": value}
