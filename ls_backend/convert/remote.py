"""Answers batches by asking replicas of the backend."""

from ls_backend.bulk.replicas import PictureRefused, Replicas
from ls_backend.convert.work import Answer, Batch, Outline
from ls_backend.protocol.regions import Region
from ls_backend.protocol.wire import Json
from polysnap import Polygon
from polysnap.shapes import Points


def answer_there(replicas: Replicas, batch: Batch) -> Answer:
    """A request for each box, as the boxes of one request make way for each other by the backend's own rule."""
    outlines: dict[int, Outline | None] = {}
    try:
        ask = replicas.asking(batch.picture, batch.method)
        for place in range(len(batch.asks)):
            outlines[place] = _outline(ask(_context(batch.prompt(place), batch.neighbours(place, outlines))))
    except PictureRefused as error:
        return str(error)
    return list(outlines.values())


def _context(box: Region, neighbours: list[Points]) -> Json:
    tags = {"type": "polygon", "from_name": "polygon", "to_name": "image"}
    return {
        "result": [box.main.model_dump(exclude_none=True)],
        "neighbours": [
            {"id": f"n{i}", **tags, "value": {"points": ring.tolist()}} for i, ring in enumerate(neighbours)
        ],
        "complete": True,
    }


def _outline(regions: list[Region]) -> Outline | None:
    if not (regions and (size := regions[0].browser_size)):
        return None
    return Outline.of(Polygon(regions[0].ring(size), regions[0].score or 0), size)
