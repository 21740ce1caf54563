import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import requests
from annotator import Setup, annotate, tables_by_setup
from table import Table

from ls_backend.demo.servers import free_port, run_backend
from ls_backend.studio.api import LabelStudio
from support import wire
from support.file_server import file_server

TEAM = 8


@contextmanager
def backend(api, scratch):
    """The URL of a server that knows no project's model. Its log is `backend.log` in `scratch`."""
    with run_backend(api, free_port(), scratch / "backend.log", {"POLYSNAP_MODELS": str(scratch / "models")}) as url:
        yield url


@contextmanager
def doors(count, scratch):
    with file_server() as uploads, backend(LabelStudio(uploads.url, ""), scratch) as url:
        yield [HttpDoor(requests.Session(), url, uploads) for _ in range(count)]


def one_annotator(plan, scratch):
    with doors(1, scratch) as (door,):
        yield from tables_by_setup(door, plan, "HTTP")
        yield after_preparation(door, plan)


def after_preparation(door, plan):
    """As with the plugin, which announces each picture when its task opens."""
    table = Table("HTTP, on a prepared image")
    for column, photo in plan.runs():
        door.open(photo, Setup())
        door.prepare()
        with table.timing("First box", column):
            door.outline(photo.objects[0])
    return table


def eight_annotators(plan, scratch):
    """Each has a photo of their own and never pauses, which no real team keeps up."""
    table = Table("HTTP, eight annotators at once")
    with doors(TEAM, scratch) as team, ThreadPoolExecutor(TEAM) as pool:
        for megapixels in plan.sizes:
            column, photos = f"{megapixels} MP", [plan.photo(megapixels, number) for number in range(TEAM)]
            timing = partial(table.timing, column=column)
            work = [pool.submit(annotate, *each, Setup(), timing) for each in zip(team, photos, strict=True)]
            while not all(each.done() for each in work):
                with timing("`/health` meanwhile"):
                    requests.get(f"{team[0].url}/health").raise_for_status()
                time.sleep(0.2)
            for each in work:
                each.result()
    yield table


class HttpDoor:
    """Sends what the plugin sends. The backend downloads each photo from `uploads`, and decodes it."""

    def __init__(self, http, url, uploads):
        self.http, self.url, self.uploads, self.data = http, url, uploads, {}

    def open(self, photo, setup):
        for path in self.data.values():
            del self.uploads.files[path]
        photo = photo.unseen()
        files = {"image": photo.jpeg} | ({"depth": photo.depth_png} if photo.depth_png else {})
        self.data = {key: f"/data/upload/1/{photo.name}-{key}" for key in files}
        self.uploads.files.update({self.data[key]: content for key, content in files.items()})
        self.size, self.config = photo.size, wire.with_options(provider=setup.provider)

    def outline(self, bounds):
        results = self.ask(wire.box(list(bounds), size=self.size))
        return np.array(results[0]["value"]["points"]) if results else None

    def paint(self, bounds):
        self.ask(wire.box(list(bounds), size=self.size), self.config.replace("<Polygon ", "<Ellipse "))

    def drag(self, ring, index, origin):
        edit = {"region_id": "outline", "index": index, "from": origin.tolist(), "pinned": [index]}
        self.ask(wire.polygon(ring.tolist(), size=self.size), vertex_edit=edit)

    def click(self, points, previous):
        prompts = [each for n, xy in enumerate(points) for each in wire.point(2 * xy, f"point{n}", size=self.size)]
        refine = {"region_id": previous[0]["id"], "result": previous} if previous else None
        return self.ask(prompts, refine=refine)

    def nearest(self):
        self._post(wire.batch_body(self.config.replace("<Brush ", '<Brush model_nearest="Object" '), [self.data]))

    def prepare(self):
        self.ask([], prepare={"to_name": "image"})

    def ask(self, results, config=None, **context):
        return self._post(wire.predict_body(results, config or self.config, self.data, complete=True, **context))

    def _post(self, body):
        reply = self.http.post(f"{self.url}/predict", json=body)
        reply.raise_for_status()
        (entry,) = reply.json()["results"]
        if "error" in entry:
            raise RuntimeError(entry["error"])
        return entry and entry["result"]
