"""Answers batches on this machine."""

from pathlib import Path

import polysnap
from ls_backend.bulk.pictures import current_frame
from ls_backend.convert.work import Answer, Batch, Outline
from ls_backend.settings import Settings
from polysnap import Polygon, PolysnapError, Prompt
from polysnap.geometry.bridges import as_one


def answer_here(settings: Settings, weights: Path | None, batch: Batch) -> Answer:
    provider = polysnap.load(batch.method.provider, weights)
    polysnap.tune_process()
    outlines: dict[int, Outline | None] = {}
    try:
        frame = current_frame(settings, batch.picture)
        for place in range(len(batch.asks)):
            neighbours = tuple(Polygon(ring * frame.size / 100) for ring in batch.neighbours(place, outlines))
            prompt = Prompt(batch.prompt(place).box(frame.size), neighbours=neighbours)
            parts = provider.polygons(frame, prompt, batch.method.options)
            outlines[place] = Outline.of(as_one(parts), frame.size) if parts else None
    except PolysnapError as error:
        return str(error)
    return list(outlines.values())
