"""One row of labels with the team's keys, from the gesture to the exports of a Label Studio that has no plugin."""

import json
from types import SimpleNamespace

import pytest

from ls_backend.protocol.ready_configs import ready_config
from ls_backend.studio.projects import create_project
from ls_backend.studio.tags import completed
from support.configs import stock_template
from support.editor import ANNOTATION
from support.exports import exported
from support.plugin import open_with_plugin, press, select_at
from support.wire import BLUE, GREEN, RED, encoded, picture

SHAPES = ("shapes.png", encoded(picture((600, 400))))
FORMATS = {"COCO", "YOLO", "BRUSH_TO_COCO"}
TASK = {"image": SHAPES}
DETECTION, POLYGONS, MASKS = (
    completed(stock_template(name))
    for name in ("object-detection", "semantic-segmentation-with-polygons", "semantic-segmentation-with-masks")
)


@pytest.fixture(scope="module")
def exports(start_label_studio):
    """`exports(config, results)` gives the labels in each export of a Label Studio that nothing patches."""
    with start_label_studio({}) as stock:

        def labels_in(config, results, task=TASK):
            number, (made,) = create_project(stock.api, "Stock", config, [task], None)
            stock.api.call("POST", f"/api/tasks/{made}/annotations", json={"result": results})
            offered = stock.api.call("GET", f"/api/projects/{number}/export/formats")
            found = {}
            for name in {each["name"] for each in offered if not each.get("disabled")} & FORMATS:
                files = exported(stock, SimpleNamespace(id=number), name)
                if name == "YOLO":
                    rows = b"".join(text for file, text in files.items() if file.startswith("labels/")).splitlines()
                    found[name] = sorted(files["classes.txt"].decode().split()[int(row.split()[0])] for row in rows)
                else:
                    (coco,) = (json.loads(text) for file, text in files.items() if file.endswith(".json"))
                    names = {each["id"]: each["name"] for each in coco["categories"]}
                    found[name] = sorted(names[each["category_id"]] for each in coco["annotations"])
            return found

        yield labels_in


def shown_labels(editor):
    (row,) = editor.page.locator(".lsf-labels:visible").all()
    return row.locator(".lsf-label__text").all_inner_texts()


def wait_for_regions(editor, *regions):
    now = f"{ANNOTATION}.regions.map(region => region.type.replace('region', ' ') + region.labelName).join()"
    editor.wait_for(f"{now} === {','.join(regions)!r} && !Htx.awaitingSuggestions")


def draw_box(editor, bounds):
    editor.drag((bounds[0] - 2, bounds[1] - 2), (bounds[2] + 2, bounds[3] + 2))


def middle(bounds):
    return (bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2


def test_with_the_plugin_the_keys_serve_prompts_relabelling_and_drawing(editor, new_project, fake_backend, exports):
    open_with_plugin(editor, new_project(fake_backend, ready_config(), [TASK]))
    assert shown_labels(editor) == ["Object", "Person", "Animal"]
    press(editor, "2")
    draw_box(editor, RED)
    wait_for_regions(editor, "polygon Person")

    last_label = editor.page.locator(".lsf-label:visible").last
    place = last_label.bounding_box()
    select_at(editor, middle(RED))
    assert shown_labels(editor) == ["Object", "Person", "Animal"]
    assert last_label.bounding_box() == pytest.approx(place, abs=6)
    press(editor, "3")
    wait_for_regions(editor, "polygon Animal")
    editor.page.evaluate(f"{ANNOTATION}.unselectAreas()")

    editor.pick_label("Person")
    editor.page.get_by_role("button", name="polygon-tool").click()
    press(editor, "1")
    for corner in [(5, 75), (30, 75), (18, 95), (5, 75)]:
        editor.click(corner)
        editor.page.wait_for_timeout(350)  # Two clicks in less would be a double click.
    wait_for_regions(editor, "polygon Animal", "polygon Object")

    editor.pick_smart_tool("point")
    editor.pick_label("Person")
    editor.click(middle(BLUE))
    wait_for_regions(editor, "polygon Animal", "polygon Object", "brush Person")
    saved = editor.submit()
    assert [result["type"] for result in saved] == ["polygonlabels", "polygonlabels", "brushlabels"]
    assert exports(ready_config(), saved) == {
        "COCO": ["Animal", "Object"],
        "YOLO": ["Animal", "Object"],
        "BRUSH_TO_COCO": ["Animal", "Object", "Person"],
    }


def test_with_the_plugin_a_detection_teams_keys_keep_the_smart_tools(editor, new_project, fake_backend, exports):
    open_with_plugin(editor, new_project(fake_backend, DETECTION, [TASK]))
    assert shown_labels(editor) == ["Airplane", "Car"]
    press(editor, "2")
    draw_box(editor, RED)
    wait_for_regions(editor, "polygon Car")
    press(editor, "Escape")
    editor.pick_label("Airplane")
    editor.pick_smart_tool("polysnap_point")
    editor.click(middle(GREEN))
    wait_for_regions(editor, "polygon Car", "polygon Airplane")
    assert exports(DETECTION, editor.submit()) == {"COCO": ["Airplane", "Car"], "YOLO": ["Airplane", "Car"]}


@pytest.mark.parametrize(
    ("config", "box", "shape", "label", "formats"),
    [
        (ready_config("rgbd"), "box", "polygon", "Part", ["COCO", "YOLO", "BRUSH_TO_COCO"]),
        (POLYGONS, "polysnap_box", "polygon", "Car", ["COCO", "YOLO"]),
        (MASKS, "polysnap_box", "brush", "Car", ["BRUSH_TO_COCO"]),
        (DETECTION, "polysnap_box", "polygon", "Car", ["COCO", "YOLO"]),
    ],
    ids=["rgbd", "polygons", "masks", "detection"],
)
def test_without_the_plugin_a_key_and_a_box_give_a_region_that_is_exported_once(
    stock_editor, new_project, fake_backend, exports, config, box, shape, label, formats
):
    editor, task = stock_editor, TASK | ({"depth_preview": SHAPES} if "depth_preview" in config else {})
    editor.open(new_project(fake_backend, config, [task]))
    editor.set_toggles(auto_accept=True)
    assert shown_labels(editor)[1] == label
    press(editor, "1")
    editor.pick_smart_tool(box)
    press(editor, "2")
    draw_box(editor, RED)
    wait_for_regions(editor, f"{shape} {label}")
    found = exports(config, editor.submit(), task)
    assert {name: found[name] for name in formats} == {name: [label] for name in formats}
