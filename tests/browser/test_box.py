"""A real mouse, a real Label Studio and the real weights, from a box to the export."""

import json

import numpy as np
import pytest
import shapely
import shapely.affinity
from PIL import Image

from polysnap.io.pictures import decode_picture
from support.configs import ROW_FOR_EACH_TOOL
from support.editor import ANNOTATION, IMAGE
from support.exports import exported
from support.wire import BLUE, GREEN, RED, brush, encoded, iou, outline, picture

# The coffee in the photo of a cup: an ellipse, in percent.
COFFEE = shapely.affinity.scale(shapely.Point(47.6, 35.5).buffer(1), 14.4, 13)
SHAPES = [{"image": ("shapes.png", encoded(picture((600, 400))))}]


def draw_box(editor, bounds):
    with editor.backend_call() as call:
        editor.drag(bounds[:2], bounds[2:])
    return call.value.json()["data"]


def click_inside(editor, bounds, *keys):
    with editor.backend_call() as call, editor.holding(*keys):
        editor.click(shapely.box(*bounds).centroid.coords[0])
    return call.value.json()["data"]


def wait_for_draft_with(editor, text):
    editor.page.wait_for_event(
        "response", lambda reply: "/drafts" in reply.url and text in (reply.request.post_data or "")
    )


def assert_exports_hold_only_the_coffee(studio, project):
    (annotation,) = json.loads(exported(studio, project, "COCO")["result.json"])["annotations"]
    (line,) = b"".join(
        text for name, text in exported(studio, project, "YOLO").items() if name.startswith("labels/")
    ).splitlines()
    coco = np.reshape(annotation["segmentation"], (-1, 2)) / (6, 4)
    yolo = np.array(line.split()[1:], float).reshape(-1, 2) * 100
    assert all(iou({"value": {"points": points}}, COFFEE) > 0.8 for points in (coco, yolo))


def test_a_box_becomes_a_polygon_that_is_exported(editor, label_studio, backend, new_project):
    project = new_project(backend)
    editor.open(project)
    editor.wait_for("Htx.autoAnnotation")
    editor.pick_label("Object")
    draw_box(editor, COFFEE.buffer(0.5).bounds)
    editor.wait_for(f"{ANNOTATION}.regions.map(region => region.type).join() === 'polygonregion'")
    editor.submit()
    (task,) = label_studio.api.call("GET", f"/api/projects/{project.id}/export", params={"exportType": "JSON"})
    shape, labels = task["annotations"][0]["result"]
    assert iou(shape, COFFEE) > 0.8
    assert labels["value"]["labels"] == ["Object"]
    assert_exports_hold_only_the_coffee(label_studio, project)


def test_masks_and_polygons_with_shared_labels_are_in_the_brush_export(label_studio, backend, new_project):
    project = new_project(backend)
    results = [*brush(RED), *outline(GREEN, label="Person")]
    label_studio.api.call("POST", f"/api/tasks/{project.tasks[0]}/annotations", json={"result": results})
    (text,) = (text for name, text in exported(label_studio, project, "BRUSH_TO_COCO").items() if ".json" in name)
    coco = json.loads(text)
    names = {category["id"]: category["name"] for category in coco["categories"]}
    corners = {names[each["category_id"]]: each["bbox"][:2] for each in coco["annotations"]}
    assert corners == {"Object": [20, 20], "Person": [80, 30]}
    assert len(json.loads(exported(label_studio, project, "COCO")["result.json"])["annotations"]) == 1
    assert any(text for name, text in exported(label_studio, project, "YOLO").items() if name.startswith("labels/"))


def test_without_the_plugin_and_with_labels_for_each_shape(stock_editor, label_studio, backend, new_project):
    editor, project = stock_editor, new_project(backend, ROW_FOR_EACH_TOOL)
    editor.open(project)
    editor.set_toggles(auto_accept=True)
    editor.pick_smart_tool("box")
    editor.pick_label("Object", "box")
    editor.pick_smart_tool("box")
    draw_box(editor, COFFEE.buffer(0.5).bounds)
    editor.wait_for(f"{ANNOTATION}.regions.map(region => region.type).join() === 'polygonregion'")
    editor.page.keyboard.press("Escape")
    editor.pick_smart_tool("point")
    editor.pick_label("Object", "point")
    editor.pick_smart_tool("point")
    click_inside(editor, (62, 78, 62, 78))
    editor.wait_for(f"{ANNOTATION}.regions.map(region => region.type).join() === 'polygonregion,brushregion'")
    saved = editor.submit()
    assert [result["value"][result["type"]] for result in saved] == [["Object"], ["Object"]]
    assert_exports_hold_only_the_coffee(label_studio, project)


@pytest.fixture
def suggesting(stock_editor, backend, new_project):
    """The stock editor with Auto-Accept off, on a picture of three rectangles."""
    stock_editor.open(new_project(backend, tasks=SHAPES))
    stock_editor.set_toggles(auto_accept=False)
    return stock_editor


def test_a_pending_box_can_be_moved_and_refined_by_points(suggesting):
    editor = suggesting
    editor.pick_smart_tool("box")
    editor.pick_label("Object")
    first = draw_box(editor, (8, 18, 32, 82))["result"][0]
    editor.wait_for(f"{ANNOTATION}.suggestions.size === 1")
    editor.page.keyboard.press("v")
    editor.click((9, 70))
    with editor.backend_call() as call:
        editor.drag((20, 70), (50, 80))
    moved = call.value.json()["data"]["result"][0]
    assert moved["id"] == first["id"] and iou(moved, GREEN) > 0.8

    wait_for_draft_with(editor, '"x":3')
    editor.page.keyboard.press("Escape")
    editor.pick_smart_tool("point")
    editor.pick_label("Object")
    refined = click_inside(editor, GREEN, "Control")["result"][0]
    assert refined["type"] == "polygon" and iou(refined, GREEN) > 0.8
    editor.wait_for(f"[...{ANNOTATION}.suggestions.keys()].join().startsWith({refined['id']!r})")
    editor.accept_suggestions()
    assert [result["type"] for result in editor.submit()] == ["polygon", "labels"]


def test_a_point_left_behind_by_the_tick_is_not_part_of_the_next_object(suggesting):
    editor = suggesting
    editor.pick_smart_tool("point")
    editor.pick_label("Object")
    first = click_inside(editor, RED)["result"][0]
    editor.wait_for(f"{ANNOTATION}.suggestions.size === 1")
    editor.page.evaluate(
        f"(annotation => annotation.acceptSuggestion([...annotation.suggestions.keys()][0]))({ANNOTATION})"
    )
    wait_for_draft_with(editor, first["id"])
    assert len(editor.results("keypoint")) == 1
    editor.pick_label("Object")
    second = click_inside(editor, BLUE)["result"][0]
    assert second["id"] != first["id"] and iou(second, BLUE) > 0.8


def test_a_turned_photo_gets_its_polygon_where_the_browser_shows_the_object(editor, backend, new_project):
    exif = Image.Exif()
    exif[0x0112] = 6
    editor.open(
        new_project(
            backend, tasks=[{"image": ("turned.jpg", encoded(np.rot90(picture((400, 600))), "JPEG", exif=exif))}]
        )
    )
    editor.wait_for(f"Htx.autoAnnotation && {IMAGE}.currentImageEntity.naturalWidth === 400")
    editor.pick_label("Object")
    assert iou(draw_box(editor, RED)["result"][0], RED) > 0.8


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF"])
def test_every_orientation_is_decoded_as_the_browser_shows_it(browser, format):
    page = browser.new_page()
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        content = encoded(picture((60, 40)), format, exif=exif)
        width, height, pixels = page.evaluate(
            """async bytes => {
                const image = new Image();
                image.src = URL.createObjectURL(new Blob([new Uint8Array(bytes)]));
                await image.decode();
                const size = [image.naturalWidth, image.naturalHeight];
                const canvas = new OffscreenCanvas(...size).getContext("2d");
                canvas.drawImage(image, 0, 0);
                return [...size, [...canvas.getImageData(0, 0, ...size).data]];
            }""",
            list(content),
        )
        shown = np.reshape(pixels, (height, width, 4))[..., :3]
        assert np.abs(decode_picture(content) - shown).mean() < 5, orientation
    page.close()
