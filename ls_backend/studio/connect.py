"""Attaches the backend to an existing project."""

import difflib
import sys

import typer

from ls_backend.settings import Settings, is_server_url
from ls_backend.studio.api import ApiError, LabelStudio
from ls_backend.studio.backends import (
    PRIVATE_ADDRESS_ADVICE,
    Backend,
    attach,
    backends_of,
    in_the_way,
    refuses_address,
    replace_with_ours,
    shares_batches,
    stray_webhooks,
)
from ls_backend.studio.tags import completed
from polysnap import PolysnapError


def connect(settings: Settings, project: int, url: str, update_config: bool, switch: bool) -> None:
    if not is_server_url(url):
        raise PolysnapError("--backend-url needs http:// or https://, a host, and no login.")
    api = LabelStudio.from_settings(settings)
    xml = api.project(project)["label_config"]
    wanted = completed(xml)
    if refuses_address(api, url):
        raise PolysnapError(PRIVATE_ADDRESS_ADVICE)

    backends = backends_of(api, project)
    others = in_the_way(backends, url)
    for other in others:  # Before any change: with two interactive backends, the editor may use either.
        question = f"{_problem(other)} Remove it from the project?"
        if not (switch or (sys.stdin.isatty() and typer.confirm(question))):
            raise PolysnapError(f"{_problem(other)} --switch removes it from the project. Nothing was changed.")
    try:
        attach(api, project, url, settings.basic_auth, next((each for each in backends if each.is_at(url)), None))
    except ApiError as error:
        advice = (
            "Check that `polysnap serve` runs at --backend-url as Label Studio sees it, with the same BASIC_AUTH_*."
        )
        raise PolysnapError(f"Label Studio could not connect to {url}. {advice}\n{error}") from None
    typer.echo(f"Project {project} is connected to {url} in interactive mode.")
    for other in others:
        replace_with_ours(api, other, next(each for each in backends_of(api, project) if each.is_at(url)))
        typer.echo(f"Removed {other} from the project. Its predictions stay.")
    for other in backends:
        if other not in others and not other.is_at(url):
            typer.echo(shares_batches(other))
    for webhook in stray_webhooks(api, url):
        with api.sdk() as sdk:
            sdk.webhooks.delete(webhook)
        typer.echo(f"Removed a webhook that sent the events of every project to {url}.")

    if wanted != xml:
        if update_config:
            api.set_config(project, wanted)
        typer.echo("Changed its config:" if update_config else "--update-config would change its config so:")
        typer.echo("\n".join(list(difflib.unified_diff(xml.splitlines(), wanted.splitlines(), lineterm="", n=1))[2:]))


def _problem(other: Backend) -> str:
    return f"Label Studio uses one backend for a project, and {other} is in the way."
