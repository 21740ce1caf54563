"""Answers batches by asking `polysnap serve`, or replicas of it behind one URL, as the editor would."""

import base64
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import requests
from lxml import etree
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from urllib3 import Retry

from ls_backend import limits
from ls_backend.convert.work import Answer, Batch, Outline, Picture, Workers
from ls_backend.protocol.regions import Region, regions_in
from ls_backend.protocol.wire import Json, Result, refusing_bad
from ls_backend.settings import Settings, is_server_url
from polysnap import Polygon, PolysnapError
from polysnap.errors import naming
from polysnap.io.pictures import decode_picture, encode_picture
from polysnap.shapes import Points

REQUESTS_BY_DEFAULT = 4  # A replica computes two at a time.
SECONDS = (10, 300)
"""To connect, and to answer."""
# A prediction changes nothing, so it may be asked for again. This waits about a minute for a replica to come back.
PATIENCE = Retry(7, allowed_methods=None, status_forcelist=(429, 502, 503, 504), backoff_factor=0.5)
FILE_BYTES = (limits.BODY_BYTES - limits.MEGABYTE) * 3 // 4
TOO_LARGE = "It is too large to send to the backend. Run again without --url to convert it here."


def remote_workers(settings: Settings, count: int | None, url: str, project: str | None) -> Workers:
    """`project` is as Label Studio names it to a backend, which then uses that project's model."""
    if not is_server_url(url):
        raise PolysnapError("--url needs http:// or https://, a host, and no login.")
    backend, count = _Backend(url.rstrip("/"), settings.basic_auth, project), count or REQUESTS_BY_DEFAULT
    model = backend.field(backend.post("/setup", {}, Retry(0, raise_on_status=False)), "model_version")
    return Workers(ThreadPoolExecutor(count), count, backend.answer, str(model))


@dataclass(frozen=True)
class _Backend:
    url: str
    login: tuple[str, str] | None
    project: str | None

    def answer(self, batch: Batch) -> Answer:
        """A request for each box, as the boxes of one request make way for each other by the backend's own rule."""
        try:
            task = _task(batch.picture)
        except PolysnapError as error:
            return str(error)
        login = dict(zip(("login", "password"), batch.picture.login or (), strict=False))
        outlines: dict[int, Outline | None] = {}
        for place in range(len(batch.asks)):
            params = {"context": _context(batch.prompt(place), batch.neighbours(place, outlines)), **login}
            reply = self.post("/predict", {"label_config": _config(batch), "tasks": [task], "params": params}, PATIENCE)
            if reply.status_code == 413:
                return TOO_LARGE
            (entry,) = self.field(reply, "results")
            if "error" in entry:
                return str(entry["error"])
            outlines[place] = _outline(entry["result"])
        return list(outlines.values())

    def post(self, path: str, body: Json, retry: Retry) -> requests.Response:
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

    def field(self, reply: requests.Response, name: str) -> Any:
        if reply.status_code == 401:
            raise PolysnapError(f"{self.url} wants a login. Set BASIC_AUTH_USER and BASIC_AUTH_PASS as they are there.")
        try:
            return reply.json()[name]
        except (ValueError, KeyError, TypeError):
            raise PolysnapError(f"{self.url} answered {reply.status_code}, not as `polysnap serve` does.") from None


def _task(picture: Picture) -> Json:
    data: Json = {}
    for key, source in (("image", picture.image), ("depth", picture.depth)):
        if isinstance(source, Path):
            data[key] = _data_uri(source, picture.turn_webp and key == "image")
        elif source:
            data[key] = source
    if sum(map(len, data.values())) * 3 // 4 > FILE_BYTES:
        raise PolysnapError(TOO_LARGE)
    return {"id": picture.task, "data": data}


def _data_uri(file: Path, turn_webp: bool) -> str:
    with naming(file):
        content = file.read_bytes()
        if turn_webp:  # The backend reads as browsers do, which would not turn it.
            content = encode_picture(decode_picture(content, turn_webp))
    return "data:application/octet-stream;base64," + base64.b64encode(content).decode()


def _context(box: Region, neighbours: list[Points]) -> Json:
    tags = {"type": "polygon", "from_name": "polygon", "to_name": "image"}
    return {
        "result": [box.main.model_dump(exclude_none=True)],
        "neighbours": [
            {"id": f"n{i}", **tags, "value": {"points": ring.tolist()}} for i, ring in enumerate(neighbours)
        ],
        "complete": True,
    }


def _config(batch: Batch) -> str:
    choices = {"provider": batch.method.provider, "disparity": batch.picture.disparity, **asdict(batch.method.options)}
    view = etree.Element("View")
    etree.SubElement(view, "Image", {"name": "image", "value": "$image"})
    etree.SubElement(view, "Rectangle", {"name": "box", "toName": "image"})
    attributes = {f"model_{name}": str(value) for name, value in choices.items()}
    etree.SubElement(view, "Polygon", {"name": "polygon", "toName": "image", **attributes})
    return etree.tostring(view, encoding="unicode")


def _outline(results: list[Json]) -> Outline | None:
    with refusing_bad("reply from the backend"):
        regions = regions_in(map(Result.model_validate, results))
    if not (regions and (size := regions[0].browser_size)):
        return None
    return Outline.of(Polygon(regions[0].ring(size), regions[0].score or 0), size)
