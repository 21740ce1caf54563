"""Runs `polysnap prelabel` in this process, on the pictures of `crowds`."""

import numpy as np
from typer.testing import CliRunner

from ls_backend.commands.cli import app
from polysnap import Polygon
from polysnap.providers.registry import Registry
from polysnap.similar.outlines import PADDING
from support.crowds import SIZE, crowd, matches
from support.wire import encoded, polygon


class BoxProvider:
    """A box less its padding is its own outline, which is near enough for discs and squares."""

    def polygons(self, frame, prompt, options=None):
        corners = prompt.box.corners
        return [Polygon(corners.mean(0) + (corners - corners.mean(0)) / (1 + 2 * PADDING), 0.9)]


def use_box_provider(monkeypatch):
    monkeypatch.setattr(Registry, "load", lambda self, name, weights: BoxProvider())


def prelabel(*arguments, env=None):
    """One worker is a thread, and so sees the fake provider."""
    run = CliRunner().invoke(app, ["prelabel", "--workers", "1", *map(str, arguments)], env=env)
    assert run.exception is None or isinstance(run.exception, SystemExit), run.exception
    return run


def crowd_task(seed):
    return {"image": (f"{seed}.png", encoded(crowd(seed)[0].rgb))}


def submit(api, task, seed, most=None, **options):
    """The discs, as "Object"."""
    rings = [(each.points * 100 / SIZE).tolist() for each in crowd(seed)[1]["disc"][:most]]
    results = [each for index, ring in enumerate(rings) for each in polygon(ring, f"d{index}", size=SIZE, **options)]
    api.call("POST", f"/api/tasks/{task}/annotations", json={"result": results})


def discs_found(results, seed):
    rings = [np.multiply(each["value"]["points"], SIZE) / 100 for each in results if "polygon" in each["type"]]
    return matches([Polygon(ring) for ring in rings], crowd(seed)[1]["disc"])
