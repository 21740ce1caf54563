"""The backend and the plugin must give a point to the same box."""

import pytest

from ls_backend.plugin import write_plugin
from ls_backend.protocol.grouping import box_of
from ls_backend.protocol.regions import regions_in
from ls_backend.protocol.wire import Result

WIDTH, HEIGHT = 1000, 500


def box(x, y, width, height, rotation=0, labels=("Object",)):
    return {"x": x, "y": y, "width": width, "height": height, "rotation": rotation, "labels": list(labels)}


# 300 x 400 pixels, so its reach is 75 pixels: 7.5% across and 15% down.
TALL = box(10, 0, 30, 80)
# The point, the boxes from oldest to newest, and the index of the one that it refines.
CASES = {
    "no box": ((20, 20), [], None),
    "inside": ((20, 20), [TALL], 0),
    "just within reach, across": ((47, 20), [TALL], 0),
    "just out of reach, across": ((48, 20), [TALL], None),
    "just within reach, down": ((20, 94), [TALL], 0),
    "just out of reach, down": ((20, 96), [TALL], None),
    "off a corner": ((46, 92), [TALL], None),
    "inside two": ((35, 20), [TALL, box(30, 0, 30, 80)], 1),
    "inside the older and near the newer": ((39, 20), [TALL, box(41, 0, 30, 80)], 0),
    "between two": ((42, 20), [TALL, box(46, 0, 30, 80)], 0),
    "another label": ((20, 20), [TALL, box(10, 0, 30, 80, labels=["Person"])], 0),
    "one label more": ((20, 20), [box(10, 0, 30, 80, labels=["Object", "Person"])], None),
    "inside a turned box": ((49, 70), [box(50, 10, 40, 10, rotation=90)], 0),
    "where the box was before it turned": ((80, 15), [box(50, 10, 40, 10, rotation=90)], None),
}


def region(kind, value):
    common = {"id": "a", "from_name": kind, "to_name": "image", "original_width": WIDTH, "original_height": HEIGHT}
    return regions_in([Result(**common, type=f"{kind}labels", value=value | {f"{kind}labels": value["labels"]})])[0]


@pytest.fixture(scope="module")
def plugin_page(browser, tmp_path_factory):
    """A blank page that can import the plugin's scripts as they are delivered."""
    folder = tmp_path_factory.mktemp("plugin")
    write_plugin(folder)
    (folder / "index.html").touch()
    with browser.new_page() as page:
        page.route("**/*", lambda route: route.fulfill(path=folder / route.request.url.split("/", 3)[3]))
        page.goto("http://plugin.invalid/index.html")
        yield page


@pytest.mark.parametrize(("position", "boxes", "expected"), CASES.values(), ids=CASES)
def test_both_sides_give_a_point_to_the_same_box(plugin_page, position, boxes, expected):
    point = {"x": position[0], "y": position[1], "labels": ["Object"]}
    regions = [region("rectangle", each) for each in boxes]
    assert box_of(region("keypoint", point), regions) is (None if expected is None else regions[expected])

    in_plugin = plugin_page.evaluate(
        """async ([point, boxes, naturalWidth, naturalHeight]) => {
            const { boxOf } = await import("/polysnap_scripts/grouping.js");
            return boxes.indexOf(boxOf(point, boxes, { naturalWidth, naturalHeight }));
        }""",
        [point, boxes, WIDTH, HEIGHT],
    )
    assert in_plugin == (-1 if expected is None else expected)
