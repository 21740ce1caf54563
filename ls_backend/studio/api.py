"""Label Studio's API through its SDK, with failures put into words that say what to change."""

import json
import os
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from threading import Lock
from typing import TYPE_CHECKING, Any

import httpx
from pydantic import BaseModel

from ls_backend.settings import URL_ADVICE, Settings
from polysnap import PolysnapError

if TYPE_CHECKING:
    from label_studio_sdk.base_client import LabelStudioBase

TIMEOUT_SECONDS = 30
RETRIES = 5  # After a 429. The SDK waits as Retry-After says, or for half a minute in all.
ACCESS_TOKEN_SECONDS = 240  # Label Studio honours one for 300.
TASKS_A_PAGE = 25  # A task with brush masks can be megabytes.
TOKEN_ADVICE = "Set LABEL_STUDIO_API_KEY to a personal access token from Label Studio's Account & Settings page."
_REFRESH_PATH = "/api/token/refresh/"

File = tuple[str, bytes]
"""Name and content."""


class ApiError(PolysnapError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class LabelStudio:
    """One Label Studio server. `token` is a personal access token or a legacy token. Threads may share it."""

    def __init__(self, url: str, token: str, timeout: int = TIMEOUT_SECONDS, retries: int = RETRIES) -> None:
        self.url = url.rstrip("/")
        self.token, self.timeout, self._retries = token, timeout, retries
        self._access_token = ""
        self._renew_at = 0.0
        self._lock = Lock()

    @classmethod
    def from_settings(cls, settings: Settings) -> "LabelStudio":
        """For commands, which cannot do without Label Studio."""
        if not settings.label_studio_url:
            raise PolysnapError(URL_ADVICE)
        return cls(settings.label_studio_url, settings.api_key)

    @contextmanager
    def sdk(self) -> Iterator["LabelStudioBase"]:
        """The SDK's client. What fails in the block is raised as an `ApiError`."""
        from label_studio_sdk.core.api_error import ApiError as SdkError

        try:
            yield self._sdk
        except SdkError as error:  # `_Http` lets through only the refusals that the SDK retries.
            problem = f"Label Studio still answered {error.status_code} after {self._retries} retries."
            raise ApiError(f"{problem} Try again later, or raise its rate limit.", error.status_code) from None

    def call(self, method: str, path: str, timeout: int = TIMEOUT_SECONDS, **arguments: Any) -> Any:
        """The reply's JSON, where the SDK has no method or drops the reply. Takes `params`, `json` and `files`."""
        from label_studio_sdk.core.api_error import ApiError as SdkError

        with self.sdk() as sdk:
            send = sdk._client_wrapper.httpx_client.request
            reply = send(path, method=method, request_options={"timeout_in_seconds": timeout}, **arguments)
            if reply.is_error:
                raise SdkError(status_code=reply.status_code)
        return reply.json() if reply.content else None

    def authorization(self, renew: bool = False) -> dict[str, str]:
        """The header for a request to this server.

        Not left to the SDK, which uses an access token up to its last second and does not retry the exchange.
        """
        if not self.token:
            return {}
        if self.token.count(".") != 2:
            return {"Authorization": f"Token {self.token}"}
        with self._lock, self.sdk() as sdk:
            if renew or time.monotonic() >= self._renew_at:
                self._access_token = sdk.tokens.refresh(refresh=self.token).access
                self._renew_at = time.monotonic() + ACCESS_TOKEN_SECONDS
            return {"Authorization": f"Bearer {self._access_token}"}

    def project(self, project: int) -> dict[str, Any]:
        try:
            with self.sdk() as sdk:
                return as_json(sdk.projects.get(project))
        except ApiError as error:
            if error.status != 404:
                raise
            raise PolysnapError(f"There is no project {project}. Its URL has the number after /projects/.") from None

    def project_titled(self, title: str) -> int | None:
        with self.sdk() as sdk:  # Label Studio also lists those whose title only contains it.
            return next((each.id for each in sdk.projects.list(title=title).items or [] if each.title == title), None)

    def add_project(self, title: str) -> int:
        with self.sdk() as sdk:
            return int(as_json(sdk.projects.create(title=title))["id"])

    def set_config(self, project: int, xml: str) -> None:
        with self.sdk() as sdk:
            sdk.projects.update(project, label_config=xml)

    def tasks(self, project: int, annotated_only: bool = False, newest_first: bool = False) -> Iterator[dict[str, Any]]:
        """Whole tasks in the order of their ids, with annotations, predictions and unresolved references."""
        conditions = {"total_annotations": ("greater", 0)} if annotated_only else {}
        # By id and not by page number, so that a task deleted meanwhile hides no other.
        while page := self._page(project, conditions, "-id" if newest_first else "id", TASKS_A_PAGE):
            conditions["id"] = "less" if newest_first else "greater", page[-1]["id"]
            yield from page

    def last_annotated(self, project: int) -> Iterator[dict[str, Any]]:
        """As `tasks`, but the one that changed last comes first."""
        seen = set[int]()  # A task that is saved meanwhile moves the others down a place.
        for number in count(1):
            try:
                page = self._page(project, {"total_annotations": ("greater", 0)}, "-updated_at", TASKS_A_PAGE, number)
            except ApiError as error:
                if error.status != 404:  # Which is past the last page.
                    raise
                return
            yield from (task for task in page if task["id"] not in seen)
            seen |= {task["id"] for task in page}
            if len(page) < TASKS_A_PAGE:
                return

    def task(self, project: int, task: int | None) -> dict[str, Any] | None:
        """That task, or else the first. From the list, as fetching one task can make Label Studio predict for it."""
        return next(iter(self._page(project, {} if task is None else {"id": ("equal", task)}, "id", 1)), None)

    def upload(self, project: int, name: str, content: bytes) -> str:
        """Store a file without making a task of it, and return the reference to put in a task's data."""
        path, files = f"/api/projects/{project}/import", {name: (name, content)}
        (upload,) = self.call("POST", path, params={"commit_to_project": False}, files=files)["file_upload_ids"]
        with self.sdk() as sdk:
            return "/data/upload/" + str(sdk.files.get(upload).file).split("upload/", 1)[1]

    def add_task(self, project: int, data: dict[str, Any]) -> int:
        with self.sdk() as sdk:
            return int(as_json(sdk.tasks.create(project=project, data=data))["id"])

    def _page(
        self, project: int, conditions: dict[str, tuple[str, int]], order: str, size: int, number: int = 1
    ) -> list[dict[str, Any]]:
        items = [
            {"filter": f"filter:tasks:{field}", "operator": operator, "type": "Number", "value": value}
            for field, (operator, value) in conditions.items()
        ]
        query = json.dumps({"filters": {"conjunction": "and", "items": items}, "ordering": [f"tasks:{order}"]})
        with self.sdk() as sdk:
            # Without `review`, listing tasks can make Label Studio ask the backend for predictions and store them.
            page = sdk.tasks.list(
                project=project, query=query, page=number, page_size=size, fields="all", resolve_uri=False, review=True
            )
        return [as_json(task) for task in page.items or []]

    @cached_property
    def _sdk(self) -> "LabelStudioBase":
        # Imported late, to keep start-up fast. `label_studio_sdk.LabelStudio` adds extras that import pandas.
        from label_studio_sdk.base_client import LabelStudioBase

        return LabelStudioBase(base_url=self.url, api_key="", max_retries=self._retries, httpx_client=_Http(self))


class _Http(httpx.Client):
    """Raises every failure but 429. The SDK would also repeat a POST that ended in 504, and so make a task twice."""

    def __init__(self, studio: LabelStudio) -> None:
        no_reuse = httpx.Limits(max_keepalive_connections=0)  # A server may close an idle connection as we write.
        super().__init__(verify=_trusted(), timeout=studio.timeout, limits=no_reuse)
        self._studio = studio

    def send(self, request: httpx.Request, **arguments: Any) -> httpx.Response:
        url = self._studio.url
        for name in ("Authorization", "Cookie"):
            request.headers.pop(name, None)
        if not request.url.path.endswith(_REFRESH_PATH):
            request.headers.update(self._studio.authorization())
        try:
            reply = super().send(request, **arguments)
            reply.read()
        except httpx.HTTPError as error:
            raise ApiError(unreachable(url, error)) from None
        status = reply.status_code
        if status in (204, 429):
            return reply
        if status == 401:
            raise ApiError(f"Label Studio refused the token (401). {TOKEN_ADVICE}", 401)
        if reply.is_redirect:
            raise ApiError(f"{url} redirects elsewhere. Set LABEL_STUDIO_URL to the address that it leads to.")
        try:
            body = reply.json()
        except ValueError:
            problem = f"{url} answered {status}, and not as Label Studio does. Check LABEL_STUDIO_URL."
            raise ApiError(problem, status) from None
        if reply.is_error:
            detail = body.get("validation_errors") or body.get("detail") if isinstance(body, dict) else body
            raise ApiError(f"Label Studio answered {status} to {request.url.path}: {detail}", status)
        return reply


def _trusted() -> ssl.SSLContext | bool:
    """The same CAs as for downloads, which go through `requests`."""
    bundle = os.environ.get("REQUESTS_CA_BUNDLE")
    try:
        return ssl.create_default_context(cafile=bundle) if bundle else True
    except OSError as error:
        raise ApiError(f"REQUESTS_CA_BUNDLE must name a file of certificates: {error}") from None


def as_json(model: BaseModel) -> dict[str, Any]:
    """One of the SDK's models, as Label Studio sent it."""
    return model.model_dump(mode="json", exclude_unset=True, warnings=False)


def unreachable(url: str, error: Exception) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return f"The certificate of {url} is not trusted. Set REQUESTS_CA_BUNDLE to a file that holds your CA."
    return f"Label Studio does not answer at {url}. Check that it runs, and check LABEL_STUDIO_URL."
