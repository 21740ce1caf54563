"""A project's ML backends, as Label Studio's API has them."""

from typing import Any

from pydantic import BaseModel

from ls_backend.studio.api import ApiError, LabelStudio, as_json

TITLE = "Polysnap"
PRIVATE_ADDRESS_ADVICE = (
    "Label Studio refuses backends on private addresses. "
    "Restart it with ML_BLOCK_LOCAL_IP=false and SSRF_PROTECTION_ENABLED=false."
)


class Backend(BaseModel):
    id: int
    project: int
    url: str
    title: str | None = None
    state: str
    is_interactive: bool
    error_message: str | None = None
    model_version: str | None = None

    @property
    def is_polysnap(self) -> bool:
        return (self.model_version or "").startswith("polysnap-")

    def is_at(self, url: str) -> bool:
        return self.url.rstrip("/") == url.rstrip("/")

    def __str__(self) -> str:
        return f"{self.title!r} at {self.url}"


def backends_of(api: LabelStudio, project: int) -> list[Backend]:
    """Label Studio contacts each of them before it answers, so their states are current."""
    with api.sdk() as sdk:
        return [Backend.model_validate(as_json(each)) for each in sdk.ml.list(project=project)]


def in_the_way(backends: list[Backend], url: str) -> list[Backend]:
    """The editor uses only the first interactive backend, and Label Studio lists them in no fixed order."""
    return [backend for backend in backends if backend.is_interactive and not backend.is_at(url)]


def shares_batches(other: Backend) -> str:
    return f"Batch predictions may go to {other}. If it is not needed, delete it in Settings > Model."


def refuses_address(api: LabelStudio, url: str) -> bool:
    """Label Studio checks each field of a form, so a form with an invalid project tries the URL and stores nothing."""
    for path in ("/api/ml/", "/api/webhooks/"):
        try:
            api.call("POST", path, json={"url": url, "project": "none"})
        except ApiError as error:
            if error.status == 403 and "reserved network address" in str(error):
                return True
    return False


def attach(
    api: LabelStudio, project: int, url: str, login: tuple[str, str] | None = None, existing: Backend | None = None
) -> None:
    fields: dict[str, Any] = {"project": project, "url": url, "is_interactive": True, "auth_method": "NONE"}
    if login:
        fields |= {"auth_method": "BASIC_AUTH", "basic_auth_user": login[0], "basic_auth_pass": login[1]}
    with api.sdk() as sdk:
        if existing:
            sdk.ml.update(existing.id, **fields)
        else:
            sdk.ml.create(**fields, title=TITLE)


def replace_with_ours(api: LabelStudio, other: Backend, ours: Backend) -> None:
    """Deleted, because Label Studio sends batches to whichever backend its database lists first, interactive or not."""
    prelabelled = api.project(other.project).get("model_version") == other.title
    with api.sdk() as sdk:
        sdk.ml.delete(other.id)
        if prelabelled:
            sdk.projects.update(other.project, model_version=ours.title)


def stray_webhooks(api: LabelStudio, url: str) -> list[int]:
    """Those that Polysnap 0.1.0's address check left on Label Studio 1.19 and older. They fire for every project."""
    with api.sdk() as sdk:
        return [each.id for each in sdk.webhooks.list() if each.id and each.project is None and each.url == url]
