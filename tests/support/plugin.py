"""What the plugin's browser tests share, on top of `Editor`."""

import io
from contextlib import contextmanager

import pytest
from PIL import Image

from support.editor import ANNOTATION, is_prompt
from support.hold import wait_until
from support.scripted_backend import mask_of

SQUARE = [[30, 30], [60, 30], [60, 60], [30, 60]]
PIN_COLOUR = (255, 149, 0)


def open_with_plugin(editor, project, task=None):
    editor.open(project, task)
    wait_for_plugin(editor)


def wait_for_plugin(editor):
    editor.page.wait_for_selector("html[data-polysnap]")
    editor.wait_until_ready()


def polygon_results(points, region_id="square", **extra):
    common = {"id": region_id, "to_name": "image", "original_width": 600, "original_height": 400, **extra}
    return [
        common | {"from_name": "polygon", "type": "polygon", "value": {"points": points}},
        common | {"from_name": "label", "type": "labels", "value": {"points": points, "labels": ["Object"]}},
    ]


def annotate(editor, task, results):
    editor.studio.api.call("POST", f"/api/tasks/{task}/annotations", json={"result": results})


def outline(editor, region_id=None):
    results = editor.results("polygon")
    (points,) = [result["value"]["points"] for result in results if region_id in (None, result["id"])]
    return points


def select_at(editor, point):
    editor.click(point)
    editor.wait_for(f"{ANNOTATION}.selectedRegions.length === 1")
    wait_for_paint(editor)


def selected_ids(editor):
    return editor.page.evaluate(f"{ANNOTATION}.selectedRegions.map(region => region.cleanId)")


def wait_for_paint(editor):
    """The canvas knows what is under the pointer only once it has been drawn."""
    editor.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def wait_until_idle(editor):
    editor.wait_for("!Htx.awaitingSuggestions")
    wait_for_paint(editor)


@contextmanager
def answered(editor):
    """Ends when the editor has dealt with the answer to the gesture in the block."""
    with editor.backend_call() as call:
        yield call
    wait_until_idle(editor)


@contextmanager
def held_up(editor, backend):
    """Answers to the gestures in the block come only after it."""
    backend.may_answer.clear()
    yield
    backend.may_answer.set()
    wait_until_idle(editor)


def click(editor, point, *keys):
    with answered(editor), editor.holding(*keys):
        editor.click(point)


def draw_box(editor, corner, opposite):
    with answered(editor):
        editor.drag(corner, opposite)


def covered(result, *points):
    mask = mask_of(result)
    height, width = mask.shape
    return [bool(mask[int(y * height / 100), int(x * width / 100)]) for x, y in points]


def clicks_in(context):
    points = [result for result in context["result"] if result["type"].startswith("keypoint")]
    return [([point["value"]["x"], point["value"]["y"]], point["is_positive"]) for point in points]


def types_of(results):
    return sorted(result["type"].removesuffix("labels") for result in results if result["type"] != "labels")


def labels_of(results):
    return [
        label for result in results if result["type"].endswith("labels") for label in result["value"][result["type"]]
    ]


def wait_for_regions(editor, *kinds):
    """Such as "polygon" and "rectangle", in any order."""
    expected = ",".join(sorted(f"{kind}region" for kind in kinds))
    editor.wait_for(f"{ANNOTATION}.regions.map(region => region.type).sort().join() === {expected!r}")
    wait_for_paint(editor)


def box_then_drag(editor):
    editor.pick_label("Object")
    draw_box(editor, (30, 30), (60, 60))
    select_at(editor, (45, 45))
    with answered(editor):
        editor.drag((60, 60), (70, 75))


def request_sent(editor):
    return editor.page.expect_request(is_prompt)


def press(editor, keys):
    editor.page.keyboard.press(keys)
    wait_for_paint(editor)


def colour_at(editor, point):
    wait_for_paint(editor)
    x, y = editor.on_screen(point)
    picture = editor.page.screenshot(clip={"x": round(x), "y": round(y), "width": 1, "height": 1})
    return Image.open(io.BytesIO(picture)).convert("RGB").getpixel((0, 0))


def wait_for_colour(editor, point, is_right):
    wait_until(lambda: is_right(colour_at(editor, point)))


def message(editor):
    return editor.page.locator("#polysnap-message")


def notice(editor):
    return editor.page.locator("#polysnap-notice")


def question(editor):
    return editor.page.locator("#polysnap-question")


def hint(editor):
    return editor.page.locator("#polysnap-hint")


def near(point):
    """The mouse moves in whole pixels."""
    return pytest.approx(list(point), abs=0.6)
