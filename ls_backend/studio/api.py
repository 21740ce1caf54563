"""Calls to Label Studio's API, with failures put into words that say what to change."""

import json
import time
from collections.abc import Iterator
from threading import Lock
from typing import Any

import requests

from ls_backend.settings import URL_ADVICE, Settings
from polysnap import PolysnapError

TIMEOUT_SECONDS = 30
ACCESS_TOKEN_SECONDS = 240  # Label Studio honours one for 300.
TASKS_A_PAGE = 25  # A task with brush masks can be megabytes.
TOKEN_ADVICE = "Set LABEL_STUDIO_API_KEY to a personal access token from Label Studio's Account & Settings page."

File = tuple[str, bytes]
"""Name and content."""


class ApiError(PolysnapError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class LabelStudio:
    """One Label Studio server. `token` is a personal access token or a legacy token. Threads may share it."""

    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/")
        self.token = token
        self._access_token = ""
        self._renew_at = 0.0
        self._lock = Lock()

    @classmethod
    def from_settings(cls, settings: Settings) -> "LabelStudio":
        """For commands, which cannot do without Label Studio."""
        if not settings.label_studio_url:
            raise PolysnapError(URL_ADVICE)
        return cls(settings.label_studio_url, settings.api_key)

    def authorization(self, renew: bool = False) -> dict[str, str]:
        """The header for a request to this server.

        The SDK release that Label Studio pins has no public call for this, and it drops a path prefix.
        """
        if not self.token:
            return {}
        if self.token.count(".") != 2:
            return {"Authorization": f"Token {self.token}"}
        with self._lock:
            if renew or time.monotonic() >= self._renew_at:
                self._access_token = self._send("POST", "/api/token/refresh/", json={"refresh": self.token})["access"]
                self._renew_at = time.monotonic() + ACCESS_TOKEN_SECONDS
            return {"Authorization": f"Bearer {self._access_token}"}

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        """The reply's JSON. `arguments` are those of `requests.request`."""
        return self._send(method, path, headers=self.authorization(), **arguments)

    def project(self, project: int) -> Any:
        try:
            return self.call("GET", f"/api/projects/{project}")
        except ApiError as error:
            if error.status != 404:
                raise
            raise PolysnapError(f"There is no project {project}. Its URL has the number after /projects/.") from None

    def tasks(self, project: int, annotated_only: bool = False, newest_first: bool = False) -> Iterator[dict[str, Any]]:
        """Whole tasks in the order of their ids, with annotations, predictions and unresolved references."""
        # Without `review`, listing tasks can make Label Studio ask the backend for predictions and store them.
        listing = {"project": project, "page_size": TASKS_A_PAGE, "fields": "all", "resolve_uri": 0, "review": 1}
        order, beyond = ("tasks:-id", "less") if newest_first else ("tasks:id", "greater")
        conditions = {"total_annotations": ("greater", 0)} if annotated_only else {}
        while True:  # By id and not by page number, so that a task deleted meanwhile hides no other.
            items = [
                {"filter": f"filter:tasks:{field}", "operator": operator, "type": "Number", "value": value}
                for field, (operator, value) in conditions.items()
            ]
            query = json.dumps({"filters": {"conjunction": "and", "items": items}, "ordering": [order]})
            page = self.call("GET", "/api/tasks/", params={**listing, "query": query})["tasks"]
            if not page:
                return
            conditions["id"] = beyond, page[-1]["id"]
            yield from page

    def upload(self, project: int, name: str, content: bytes) -> str:
        """Store a file without making a task of it, and return the reference to put in a task's data."""
        path = f"/api/projects/{project}/import?commit_to_project=false"
        (upload,) = self.call("POST", path, files={name: (name, content)})["file_upload_ids"]
        stored: str = self.call("GET", f"/api/import/file-upload/{upload}")["file"]
        return "/data/upload/" + stored.split("upload/", 1)[1]

    def add_task(self, project: int, data: dict[str, Any]) -> int:
        return int(self.call("POST", f"/api/projects/{project}/tasks", json={"data": data})["id"])

    def _send(self, method: str, path: str, **arguments: Any) -> Any:
        arguments = {"timeout": TIMEOUT_SECONDS, "allow_redirects": False, **arguments}
        try:
            reply = requests.request(method, self.url + path, **arguments)
        except requests.RequestException as error:
            raise ApiError(unreachable(self.url, error)) from None
        if reply.status_code == 401:
            raise ApiError(f"Label Studio refused the token (401). {TOKEN_ADVICE}", 401)
        if reply.is_redirect:
            raise ApiError(f"{self.url} redirects elsewhere. Set LABEL_STUDIO_URL to the address that it leads to.")
        try:
            body = None if reply.status_code == 204 else reply.json()
        except ValueError:
            problem = f"{self.url} answered {reply.status_code}, and not as Label Studio does. Check LABEL_STUDIO_URL."
            raise ApiError(problem, reply.status_code) from None
        if not reply.ok:
            detail = body.get("validation_errors") or body.get("detail") if isinstance(body, dict) else body
            raise ApiError(f"Label Studio answered {reply.status_code} to {path}: {detail}", reply.status_code)
        return body


def unreachable(url: str, error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return f"The certificate of {url} is not trusted. Set REQUESTS_CA_BUNDLE to a file that holds your CA."
    return f"Label Studio does not answer at {url}. Check that it runs, and check LABEL_STUDIO_URL."
