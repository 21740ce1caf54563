"""Prompts among finished regions: drawing over them, correcting them, and what the backend is told of them."""

import numpy as np

from ls_backend.protocol.ready_configs import ready_config
from support.editor import ANNOTATION
from support.plugin import (
    SQUARE,
    annotate,
    answered,
    click,
    covered,
    draw_box,
    hint,
    labels_of,
    message,
    near,
    open_with_plugin,
    outline,
    polygon_results,
    press,
    select_at,
    types_of,
    wait_for_paint,
    wait_for_plugin,
    wait_for_regions,
)
from support.scripted_backend import painted

pytest_plugins = ["support.plugin_fixtures"]


def origins(editor):
    return editor.page.evaluate(f"{ANNOTATION}.regions.map(region => region.origin)")


def next_hypothesis(editor):
    with answered(editor):
        editor.page.keyboard.press("n")


def announcement(editor, test=lambda context: True):
    """`with announcement(editor):` waits at the end of the block for a `prepare` that passes the test."""

    def is_it(request):
        context = request.post_data_json["context"] if "interactive-annotating" in request.url else {}
        return "prepare" in context and bool(context["result"]) and test(context)

    return editor.page.expect_request(is_it)


def test_a_box_can_start_on_a_polygon_and_the_nearest_regions_go_with_it(editor, new_project, scripted):
    specks = [polygon_results([[x, 92], [x + 1, 92], [x, 94]], f"speck{x}") for x in range(10, 90, 2)]
    project = new_project(scripted.url)
    annotate(editor, project.tasks[0], [*polygon_results(SQUARE), *(each for speck in specks for each in speck)])
    open_with_plugin(editor, project)
    editor.pick_label("Person")

    draw_box(editor, (50, 50), (75, 70))
    assert [result["id"] for result in scripted.contexts[-1]["neighbours"]] == ["square"]
    select_at(editor, (40, 40))
    draw_box(editor, (40, 40), (15, 15))
    assert outline(editor, "square") == SQUARE
    assert [result["value"]["points"][0] for result in editor.results()[-4::2]] == [near((50, 50)), near((15, 15))]
    assert labels_of(editor.results())[-2] == "Person"

    select_at(editor, (55, 35))
    with answered(editor):
        editor.drag((30, 60), (25, 65))
    assert len(ids := {result["id"] for result in scripted.contexts[-1]["neighbours"]}) == 2 and "square" not in ids
    press(editor, "Escape")
    draw_box(editor, (5, 80), (95, 91))
    assert len(scripted.contexts[-1]["neighbours"]) == 24


def test_a_painted_mask_is_a_neighbour_as_it_stands(editor, scripted, start):
    start()
    editor.page.get_by_label("brush-tool").click()
    editor.pick_label("Object")
    editor.drag((30, 30), (50, 30))
    editor.wait_for(f"{ANNOTATION}.selectedRegions.length === 1")
    editor.drag((50, 40), (50, 70))
    editor.wait_for(f"{ANNOTATION}.regions[0].touches.length === 2")
    press(editor, "Escape")

    editor.pick_smart_tool("box")
    editor.pick_label("Object")
    draw_box(editor, (52, 60), (75, 80))
    (neighbour,) = scripted.contexts[-1]["neighbours"]
    assert covered(neighbour, (40, 30), (50, 60), (40, 60)) == [True, True, False]


def test_a_key_steps_through_hypotheses_and_the_origin_tells_who_drew(editor, scripted, start):
    start(config=ready_config())
    draw_box(editor, (30, 30), (60, 60))
    assert "N tries another outline" in hint(editor).text_content()
    first = outline(editor)
    for more in (1, 2, 0):
        next_hypothesis(editor)
        assert outline(editor)[1] == [first[1][0] + more, first[1][1]]
    press(editor, "Control+z")
    press(editor, "Control+z")
    assert outline(editor)[1][0] == first[1][0] + 1
    assert origins(editor) == ["prediction"]

    select_at(editor, (45, 45))
    with editor.holding("Control"):
        editor.drag(first[0], (20, 20))
    editor.wait_for(f"{ANNOTATION}.regions[0].origin === 'prediction-changed'")
    press(editor, "n")
    assert message(editor).text_content().startswith("No other outline.")
    press(editor, "Control+z")
    assert (outline(editor)[0], origins(editor)) == (first[0], ["prediction"])

    with answered(editor):
        editor.drag(first[0], (20, 20))
    next_hypothesis(editor)
    assert outline(editor)[:2] == [near((20, 20)), near((17, 24))]

    press(editor, "Escape")
    editor.pick_smart_tool("point")
    click(editor, (80, 20))
    assert origins(editor) == ["prediction-changed", "prediction"]
    click(editor, (80, 60))
    assert covered(editor.results("brush")[0], (80, 66.6)) == [False]
    next_hypothesis(editor)
    next_hypothesis(editor)
    assert covered(editor.results("brush")[0], (80, 66.6)) == [True]

    editor.set_toggles(auto_accept=False)
    editor.pick_smart_tool("box")
    draw_box(editor, (10, 75), (30, 90))
    next_hypothesis(editor)
    editor.page.get_by_title("Accept this suggestion").click()
    saved = editor.submit()
    assert saved[-1]["value"]["points"][1] == near((31, 75))
    assert [result["origin"] for result in saved] == ["prediction-changed", "prediction-changed", "prediction"]


def test_the_mask_that_a_task_opens_with_is_corrected_by_clicks(editor, new_project, scripted):
    project = new_project(scripted.url)
    mask = painted(np.zeros((400, 600), bool), [{"value": {"x": 50, "y": 50}, "is_positive": True}], more=14)
    results = [result | {"value": result["value"] | mask} for result in polygon_results([], "nearest")]
    results[0] |= {"from_name": "brush", "type": "brush"}
    for result in results:
        del result["value"]["points"]
    prediction = {"task": project.tasks[0], "result": results, "model_version": "Polysnap"}
    editor.studio.api.call("POST", "/api/predictions/", json=prediction)
    scripted.prepared = {"result": [], "error": "model_nearest needs a depth file."}
    editor.page.goto(f"{editor.studio.url}/projects/{project.id}/data?task={project.tasks[0]}")
    assert message(editor).text_content() == "Polysnap: model_nearest needs a depth file."
    wait_for_plugin(editor)

    editor.pick_smart_tool("point")
    click(editor, (68, 50))
    click(editor, (35, 35), "Alt")
    assert covered(editor.results("brush")[0], (50, 50), (72, 50), (35, 35)) == [True, True, False]

    # With no target, and with Auto-Accept off, an Alt-click still means the mask under it.
    editor.page.evaluate(f"{ANNOTATION}.saveDraft()")
    editor.page.reload()
    wait_for_plugin(editor)
    editor.set_toggles(auto_accept=False)
    editor.pick_smart_tool("point")
    click(editor, (65, 65), "Alt")
    assert covered(editor.results("brush")[0], (50, 50), (65, 65)) == [True, False]

    editor.pick_smart_tool("box")
    draw_box(editor, (50, 50), (90, 90))
    assert [result["id"] for result in scripted.contexts[-1]["neighbours"]] == ["nearest"]
    editor.page.get_by_title("Reject this suggestion").click()
    wait_for_regions(editor, "brush")
    assert origins(editor) == ["prediction-changed"]


def test_a_gesture_is_announced_as_it_stands_and_never_holds_up_its_answer(editor, scripted, start):
    start()
    mouse = editor.page.mouse
    editor.wait_for("performance.getEntriesByType('resource').some(({name}) => name.includes('interactive'))")
    scripted.may_prepare.clear()
    mouse.move(*editor.on_screen((30, 30)))
    mouse.down()
    with announcement(editor):
        mouse.move(*editor.on_screen((40, 40)), steps=2)
    for corner in (45, 50, 60):
        mouse.move(*editor.on_screen((corner, corner)))
        editor.page.wait_for_timeout(100)  # The editor throttles mouse moves.
    with announcement(editor) as newest:
        scripted.may_prepare.set()
        scripted.may_prepare.clear()
    box = newest.value.post_data_json["context"]["result"][0]["value"]
    assert [box["width"], box["height"]] == near((30, 30))
    with answered(editor):
        mouse.up()
    assert types_of(editor.results()) == ["polygon"]
    assert len(scripted.announced) <= 3  # The picture, the box as it began, and the box as it ended.
    scripted.may_prepare.set()

    select_at(editor, (45, 45))
    mouse.move(*editor.on_screen((60, 60)))
    mouse.down()
    with announcement(editor, lambda context: context["result"][0]["value"].get("points", SQUARE)[2] == near((70, 70))):
        mouse.move(*editor.on_screen((70, 70)), steps=2)
    with answered(editor):
        mouse.up()

    press(editor, "Escape")
    editor.pick_smart_tool("point")
    wait_for_paint(editor)
    with announcement(editor, lambda context: context["result"][0]["value"].get("x", 0) > 80) as resting:
        mouse.move(*editor.on_screen((85, 20)))
    (point,) = resting.value.post_data_json["context"]["result"]
    assert [point["value"]["x"], point["value"]["y"]] == near((85, 20))
