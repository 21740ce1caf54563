"""Which box a point refines. The plugin's grouping.js is the same rule, and one table of cases tests both."""

from math import hypot

from shapely import MultiPoint, Point

from ls_backend import limits
from ls_backend.protocol.regions import Region


def box_of(point: Region, earlier_boxes: list[Region]) -> Region | None:
    """The nearest box within reach that has the point's labels, and the newest of those that hold the point."""
    size = point.browser_size or (100, 100)
    click = point.click(size)
    within_reach: dict[Region, float] = {}
    for region in reversed(earlier_boxes):
        box = region.box(size)
        distance = MultiPoint(box.corners).convex_hull.distance(Point(click.x, click.y))
        if region.labels.keys() == point.labels.keys() and distance <= limits.BOX_REACH * hypot(box.width, box.height):
            within_reach[region] = distance
    return min(within_reach, key=within_reach.__getitem__, default=None)
