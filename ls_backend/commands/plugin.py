"""`polysnap plugin`: writes the plugin out, and says what to add to an existing Label Studio."""

import shlex
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from ls_backend.plugin.delivery import environment_for, write_nginx_include, write_plugin

_CONTAINER_FOLDER = PurePosixPath("/polysnap-plugin")


class Deployment(StrEnum):
    PIP = "pip"
    DOCKER = "docker"
    NGINX = "nginx"


def plugin(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="Where to write the files.")],
    deployment: Annotated[Deployment, typer.Option("--for", help="How Label Studio is run.")] = Deployment.PIP,
    prefix: Annotated[str, typer.Option(help="For nginx: the URL path that Label Studio is under.")] = "",
) -> None:
    """Write the editor plugin into a folder, and print what to add to Label Studio."""
    if prefix and deployment is not Deployment.NGINX:
        raise typer.BadParameter("--prefix is for nginx only. The other set-ups take it from LABEL_STUDIO_HOST.")
    try:
        advice, line = _write_for(deployment, folder, prefix)
    except (OSError, ValueError) as error:
        raise typer.BadParameter(str(error)) from error
    # Only the line to copy goes to stdout, so that scripts can use it.
    typer.echo(f"Wrote the plugin to {folder}. {advice}:\n", err=True)
    typer.echo(line)


def _write_for(deployment: Deployment, folder: Path, prefix: str) -> tuple[str, str]:
    if deployment is Deployment.NGINX:
        advice = "Add this to the location block that proxies to Label Studio, and reload nginx"
        return advice, f'include "{write_nginx_include(folder, prefix)}";'
    environment = write_plugin(folder)
    if deployment is Deployment.DOCKER:
        options = ["--volume", f"{folder.resolve()}:{_CONTAINER_FOLDER}:ro"]
        for name, value in environment_for(_CONTAINER_FOLDER).items():
            options += ["--env", f"{name}={value}"]
        return "Add these options to Label Studio's `docker run`", shlex.join(options)
    variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in environment.items())
    return "Start Label Studio with these variables", f"{variables} label-studio start"
