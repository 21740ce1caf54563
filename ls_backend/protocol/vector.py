"""The Vector tag's vertices, each of which names the one before it."""

from ls_backend.protocol.wire import Json, VectorValue
from polysnap import PolysnapError


def encode(points: list[list[float]]) -> list[Json]:
    """The first names the last, which is how the editor closes a path."""
    return [
        {"id": f"v{index}", "prevPointId": f"v{(index - 1) % len(points)}", "x": x, "y": y, "isBezier": False}
        for index, (x, y) in enumerate(points)
    ]


def is_loop(value: Json) -> bool:
    """Unless its tag is `closable`, the editor saves even a loop as not closed."""
    vertices = value.get("vertices")
    return isinstance(vertices, list) and all(isinstance(each, dict) and each.get("prevPointId") for each in vertices)


def decode(value: VectorValue) -> list[tuple[float, float]]:
    """In the order of the path, which need not be that of the list."""
    ids = {vertex.id for vertex in value.vertices}
    following = {vertex.previous if vertex.previous in ids else None: vertex for vertex in value.vertices}
    vertex, points = following.get(None, value.vertices[0]), []
    while vertex.id in ids and not vertex.is_curved:
        ids.remove(vertex.id)
        points.append((vertex.x, vertex.y))
        vertex = following.get(vertex.id, vertex)
    if len(points) < len(value.vertices):
        raise PolysnapError("A vector with curves or branches cannot be read as an outline.")
    return points
