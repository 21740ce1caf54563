"""What `polysnap models` does."""

import typer

from ls_backend.locks import lock_holder, using_folder
from ls_backend.model_store import BASE, ProjectInfo, ProjectModels, Record, Run, Store, Version
from ls_backend.settings import Settings
from ls_backend.studio.api import LabelStudio
from polysnap import PolysnapError

_ROW = "  {:>7}  {:20}  {:>4}  {:>7}  {:>8}  {:>10}  {:>9}  {}"
_TIME = "%Y-%m-%d %H:%M UTC"


def show(settings: Settings, project: str | None) -> bool:
    """Returns whether every project gets the model that its record names."""
    store, is_sound = Store(settings.models), True
    found = _matching(store, project)
    if not found:
        typer.echo(_nothing_for(project, store))
    for models in found:
        try:
            record = models.record()
            typer.echo(f"Project {models.project} {record.title!r}, in {models.folder}")
            _show_versions(record)
            if record.last_run:
                typer.echo(f"  Last training, {record.last_run.at:{_TIME}}: {_outcome(record.last_run, models, store)}")
            typer.echo(f"  Serving {models.model(record, record.serving).name}\n")
        except PolysnapError as error:
            typer.echo(f"Error: Project {models.project} gets the base model. {error}\n", err=True)
            is_sound = False
    return is_sound


def roll_back(settings: Settings, project: str, to: int | None) -> None:
    store = Store(settings.models)
    found = _matching(store, project)
    if len(found) > 1 and settings.label_studio_url:
        key = ProjectInfo.model_validate(LabelStudio.from_settings(settings).project(found[0].project)).key
        found = _matching(store, key)
    if not found:
        raise PolysnapError(_nothing_for(project, store))
    if len(found) > 1:
        keys = " or ".join(each.key for each in found)
        raise PolysnapError(f"Several Label Studios have had a project {project}. Give --project {keys}.")
    typer.echo(f"Project {found[0].project} now uses {found[0].roll_back(to).name}.")


def _matching(store: Store, project: str | None) -> list[ProjectModels]:
    return [each for each in store.projects() if project in (None, each.key, str(each.project))]


def _nothing_for(project: str | None, store: Store) -> str:
    subject = "No project has" if project is None else f"Project {project} has not"
    return f"{subject} been trained in {store.folder}. If the backend uses another folder, set POLYSNAP_MODELS."


def _show_versions(record: Record) -> None:
    heading = "Version", "Trained", "From", "Objects", "Held out", "IoU before", "IoU after", ""
    base = BASE, "the base model", "", "", "", "", "", "serving" * (record.serving == BASE)
    for row in (heading, base, *(_row(version, record) for version in record.versions)):
        typer.echo(_ROW.format(*row).rstrip())


def _row(version: Version, record: Record) -> tuple[object, ...]:
    state = "serving" if version.number == record.serving else "" if version.sha256 else "no clear gain, not kept"
    counts = version.trained_from, version.taught, version.held_out
    return (
        version.number,
        f"{version.created_at:{_TIME}}",
        *counts,
        f"{version.before:.3f}",
        f"{version.after:.3f}",
        state,
    )


def _outcome(run: Run, models: ProjectModels, store: Store) -> str:
    if run.state != "running":
        return f"{run.state}. {run.message}"
    with using_folder(store.folder):
        is_alive = lock_holder(store.training_lock) == models.key
    return "running." if is_alive else "interrupted. Nothing was changed."
