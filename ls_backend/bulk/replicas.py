"""Asks `polysnap serve`, or replicas of it behind one URL, as the editor would."""

import base64
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import requests
from lxml import etree
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from urllib3 import Retry

from ls_backend import limits
from ls_backend.bulk.method import Method
from ls_backend.bulk.pictures import Picture
from ls_backend.protocol.regions import Region, regions_in
from ls_backend.protocol.wire import Json, Result, refusing_bad
from ls_backend.settings import Settings, is_server_url
from polysnap import PolysnapError
from polysnap.errors import naming
from polysnap.io.pictures import decode_picture, encode_picture

SECONDS = (10, 300)
"""To connect, and to answer."""
# A prediction changes nothing, so it may be asked for again. This waits about a minute for a replica to come back.
PATIENCE = Retry(
    7, allowed_methods=None, status_forcelist=(429, 502, 503, 504), backoff_factor=0.5, respect_retry_after_header=False
)
FILE_BYTES = (limits.BODY_BYTES - limits.MEGABYTE) * 3 // 4
TOO_LARGE = "It is too large to send to the backend. Run again without --url to do it here."


class PictureRefused(PolysnapError):
    """Other pictures may still be answered."""


@dataclass(frozen=True)
class Replicas:
    url: str
    login: tuple[str, str] | None
    project: str | None
    """As Label Studio names it to a backend, which then uses that project's model."""

    @classmethod
    def at(cls, url: str, settings: Settings, project: str | None) -> "Replicas":
        if not is_server_url(url):
            raise PolysnapError("--url needs http:// or https://, a host, and no login.")
        return cls(url.rstrip("/"), settings.basic_auth, project)

    def model(self) -> str:
        return str(self._field(self._post("/setup", {}, Retry(0, raise_on_status=False)), "model_version"))

    def asking(self, picture: Picture, method: Method, tag: str = "Polygon") -> Callable[[Json], list[Region]]:
        """A function from a request's context to the regions of its reply, which are in a `tag` named "polygon"."""
        body = {
            "label_config": _config(picture, method, tag),
            "tasks": [{"id": picture.task, "data": task_data(picture)}],
        }
        login = dict(zip(("login", "password"), picture.login or (), strict=False))

        def ask(context: Json) -> list[Region]:
            entry = self.entry("/predict", {**body, "params": {"context": context, **login}})
            with refusing_bad("reply from the backend"):
                return regions_in(map(Result.model_validate, entry["result"]))

        return ask

    def entry(self, path: str, body: Json) -> Any:
        """The reply's one result."""
        reply = self._post(path, body, PATIENCE)
        if reply.status_code == 413:
            raise PictureRefused(TOO_LARGE)
        (entry,) = self._field(reply, "results")
        if "error" in entry:
            raise PictureRefused(str(entry["error"]))
        return entry

    def _post(self, path: str, body: Json, retry: Retry) -> requests.Response:
        # As bytes, or requests would send it in Latin-1.
        login = HTTPBasicAuth(self.login[0].encode(), self.login[1].encode()) if self.login else None
        body = {**body, "project": self.project}
        try:
            with requests.Session() as session:
                session.mount(self.url, HTTPAdapter(max_retries=retry))
                return session.post(self.url + path, json=body, auth=login, timeout=SECONDS, allow_redirects=False)
        except requests.exceptions.SSLError:
            raise PolysnapError(f"The certificate of {self.url} is not trusted. See REQUESTS_CA_BUNDLE.") from None
        except requests.RequestException:
            raise PolysnapError(f"The backend at {self.url} does not answer, or stays busy.") from None

    def _field(self, reply: requests.Response, name: str) -> Any:
        if reply.status_code == 401:
            raise PolysnapError(f"{self.url} wants a login. Set BASIC_AUTH_USER and BASIC_AUTH_PASS as they are there.")
        try:
            if not reply.ok:
                raise PolysnapError(f"{self.url} refused the request. {reply.json()['error']}")
            return reply.json()[name]
        except (requests.JSONDecodeError, KeyError, TypeError):
            raise PolysnapError(f"{self.url} answered {reply.status_code}, not as `polysnap serve` does.") from None


def task_data(picture: Picture) -> Json:
    """The references under "image" and "depth". Files are inside them."""
    data: Json = {}
    for key, source in (("image", picture.image), ("depth", picture.depth)):
        if isinstance(source, Path):
            try:
                data[key] = data_uri(_content(source, picture.turn_webp and key == "image"))
            except PolysnapError as error:
                raise PictureRefused(str(error)) from None
        elif source:
            data[key] = source
    if sum(map(len, data.values())) * 3 // 4 > FILE_BYTES:
        raise PictureRefused(TOO_LARGE)
    return data


def data_uri(content: bytes) -> str:
    return "data:application/octet-stream;base64," + base64.b64encode(content).decode()


def _content(file: Path, turn_webp: bool) -> bytes:
    with naming(file):
        content = file.read_bytes()
        if turn_webp:  # The backend reads as browsers do, which would not turn it.
            content = encode_picture(decode_picture(content, turn_webp))
    return content


def _config(picture: Picture, method: Method, tag: str) -> str:
    choices = {"provider": method.provider, "disparity": picture.disparity, **asdict(method.options)}
    view = etree.Element("View")
    etree.SubElement(view, "Image", {"name": "image", "value": "$image"})
    etree.SubElement(view, "Rectangle", {"name": "box", "toName": "image"})
    attributes = {f"model_{name}": str(value) for name, value in choices.items()}
    # Labels that come with the tasks, so that the tag offers any.
    etree.SubElement(view, tag, {"name": "polygon", "toName": "image", "value": "$labels", **attributes})
    return etree.tostring(view, encoding="unicode")
