"""Between masks and rings."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from pycocotools import mask as coco_masks
from skimage.measure import find_contours

from polysnap.geometry.crops import Crop
from polysnap.geometry.fitting import Indices, Track
from polysnap.geometry.rings import closed, diagonal, is_simple, signed_area
from polysnap.shapes import Mask, Points, Polygon

SIZEABLE_SHARE = 0.04
"""A part with less of the object's area than this is a speck."""
MAX_TRACED_SIDE = 320
DRAWN_SPECK_SHARE, DRAWN_SPECK_PIXELS, MOST_DRAWN_PARTS = 0.002, 6, 300
"""What a person painted is a speck only below this share of the largest part, or this area."""


def rasterise(ring: Points, width: int, height: int) -> NDArray[np.bool_]:
    """The pixels whose centres the ring holds. OpenCV's fill would add half a pixel all round."""
    # COCO's masks are column-major, so swapping the axes twice gives a row-major array without a copy.
    (encoded,) = coco_masks.frPyObjects([ring[:, ::-1].ravel().tolist()], width, height)
    pixels: NDArray[np.bool_] = coco_masks.decode(encoded).T.view(np.bool_)
    return pixels


def contours(field: NDArray[np.float32]) -> list[Points]:
    """Rings round where `field` is positive: clockwise round parts, and the other way round holes."""
    # Repeating the border first lets a part that touches it reach the very edge, corners too.
    padded = np.pad(np.pad(field, 1, mode="edge"), 1, constant_values=-1)
    found = find_contours(padded, 0, fully_connected="high", positive_orientation="low")
    return [(contour[:-1, ::-1] - 1.5).clip(0, field.shape[::-1]) for contour in found]


def rings_to_mask(rings: list[Points], score: float) -> Mask | None:
    """Clockwise rings are filled, and the others cleared."""
    rings = sorted((ring for ring in rings if len(ring) >= 3), key=lambda ring: -abs(signed_area(ring)))
    if not rings:
        return None
    whole = Crop.spanning(np.vstack(rings))
    pixels = np.zeros((whole.height, whole.width), np.bool_)
    for ring in rings:
        own = Crop.spanning(ring)
        window = pixels[own.top - whole.top :, own.left - whole.left :][: own.height, : own.width]
        np.copyto(window, signed_area(ring) > 0, where=rasterise(ring - own.corners[0], *window.shape[::-1]))
    return Mask(pixels, whole.left, whole.top, score) if pixels.any() else None


def trace(field: NDArray[np.float32]) -> list[Points]:
    """Clockwise rings round the sizeable parts where `field` is positive, the largest first. Holes are filled."""
    rings = contours(field)
    outer = sorted(((area, ring) for ring in rings if (area := signed_area(ring)) > 0), key=lambda item: -item[0])
    least = min(SIZEABLE_SHARE * sum(area for area, _ in outer), outer[0][0]) if outer else 0
    parts: list[Points] = []
    for area, ring in outer:
        if area >= least and not any(shapely.contains_xy(shapely.Polygon(part), *ring.T).all() for part in parts):
            parts.append(ring)
    return parts


def sharpness(ring: Points) -> NDArray[np.float64]:
    """How far each point of a dense ring stands out from its neighbours."""
    bend: NDArray[np.float64] = np.hypot(*(np.roll(ring, 3, axis=0) + np.roll(ring, -3, axis=0) - 2 * ring).T)
    return bend


def ring_track(ring: Points, start: int, object_diagonal: float, detail: float) -> Track:
    return Track(closed(np.roll(ring, -start, axis=0)), object_diagonal, detail)


def simple_ring(track: Track, chosen: Indices, low: Points, high: Points) -> Points | None:
    """The ring through a track's chosen points, simple and between the corners `low` and `high`."""
    ring = track.settled(chosen).clip(low, high)
    if not is_simple(ring):
        ring = track.points[chosen[:-1]]
    piece = largest_piece(ring)
    # Zero-error simplification: repeated vertices go, and those on a line between their neighbours.
    return None if piece is None else shapely.get_coordinates(shapely.simplify(shapely.Polygon(piece), 1e-9))[:-1]


def largest_piece(ring: Points) -> Points | None:
    """Of a ring that may cross itself. It runs clockwise."""
    pieces = shapely.get_parts(shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False))
    largest = max(pieces, key=shapely.area, default=None)
    if largest is None or largest.area < 1e-3:
        return None
    vertices: Points = shapely.get_coordinates(shapely.orient_polygons(largest).exterior)[:-1]
    return vertices


def mask_to_polygons(mask: Mask, detail: float = 1.0) -> list[Polygon]:
    """One polygon for each sizeable part, with no network."""
    left, top, width, height = cv2.boundingRect(mask.pixels.astype(np.uint8))
    if not width:
        return []
    levels = mask.pixels[top : top + height, left : left + width].astype(np.uint8) * np.uint8(255)
    size = np.ceil(np.array([width, height]) * min(1, MAX_TRACED_SIDE / max(width, height))).astype(int)
    field = cv2.resize(levels, size.tolist(), interpolation=cv2.INTER_AREA) - np.float32(127.5)
    low = np.array([mask.left + left, mask.top + top], dtype=np.float64)
    high = low + np.array([width, height])
    parts = [low + part * (high - low) / size for part in trace(field)]
    tracks = [ring_track(part, int(sharpness(part).argmax()), diagonal(np.vstack(parts)), detail) for part in parts]
    rings = (simple_ring(track, track.cheapest(), low, high) for track in tracks)
    return [Polygon(ring, mask.score) for ring in rings if ring is not None]


def drawn_parts(mask: Mask, detail: float, most: int = MOST_DRAWN_PARTS) -> list[Polygon]:
    """`mask_to_polygons` for a mask that may be of many things. Each part is traced at its own scale."""
    found, _ = cv2.findContours(mask.pixels.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    # A contour runs through the middles of the rim's pixels, so half of those lie outside it.
    areas = np.array([cv2.contourArea(each) + cv2.arcLength(each, closed=True) / 2 + 1 for each in found])
    least = min(areas.max(initial=0), max(DRAWN_SPECK_PIXELS, DRAWN_SPECK_SHARE * areas.max(initial=0)))
    polygons = []
    for index in np.argsort(-areas, kind="stable")[: min(most, np.count_nonzero(areas >= least))]:
        x, y, width, height = cv2.boundingRect(found[index])
        filled = cv2.fillPoly(np.zeros((height, width), np.uint8), [found[index]], [1], offset=(-x, -y))
        polygons += mask_to_polygons(Mask(filled > 0, mask.left + x, mask.top + y, mask.score), detail)
    return polygons


def enclosed(mask: Mask) -> Mask:
    """The background that the mask cuts off from the outside."""
    background = np.pad(~mask.pixels, 1, constant_values=True).astype(np.uint8)
    cv2.floodFill(background, None, (0, 0), (0,))
    return Mask(background[1:-1, 1:-1] > 0, mask.left, mask.top)


def polygon_to_mask(polygon: Polygon, frame_size: tuple[int, int]) -> Mask:
    low = np.floor(polygon.points.min(0)).clip(0, np.subtract(frame_size, 1))
    high = np.ceil(polygon.points.max(0)).clip(low + 1, frame_size)
    width, height = map(int, high - low)
    return Mask(rasterise(polygon.points - low, width, height), int(low[0]), int(low[1]), polygon.score)
