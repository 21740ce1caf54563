import io
import math

from PIL import Image, ImageDraw
from shapely import Polygon

from ls_backend.demo.projects import sample
from support.configs import SHARED_LABELS
from support.editor import ANNOTATION, IMAGE
from support.plugin import (
    PIN_COLOUR,
    SQUARE,
    annotate,
    answered,
    box_then_drag,
    colour_at,
    held_up,
    labels_of,
    message,
    near,
    open_with_plugin,
    outline,
    polygon_results,
    press,
    request_sent,
    select_at,
    selected_ids,
    wait_for_paint,
    wait_for_plugin,
)
from support.scripted_backend import repaired

pytest_plugins = ["support.plugin_fixtures"]

CHOICES = '<Choices name="state" toName="image" perRegion="true"><Choice value="occluded"/></Choices></View>'


def test_a_drag_updates_the_same_region_and_is_one_undo_step(editor, scripted, open_square):
    square = polygon_results(SQUARE, meta={"text": ["a note"]})
    choice = square[0] | {"from_name": "state", "type": "choices", "value": {"points": SQUARE, "choices": ["occluded"]}}
    other = polygon_results([[80, 80], [90, 80], [90, 90]], "other")
    relation = {"type": "relation", "from_id": "square", "to_id": "other", "direction": "right"}
    open_square([*square, choice, *other, relation], config=SHARED_LABELS.replace("</View>", CHOICES))
    before = editor.results()

    with answered(editor):
        editor.drag((60, 60), (70, 75))

    (context,) = scripted.contexts
    assert context["vertex_edit"] == {"region_id": "square", "index": 2, "from": [60, 60], "pinned": [2]}
    dragged = context["result"][0]["value"]["points"]
    assert dragged == [*SQUARE[:2], near((70, 75)), SQUARE[3]]
    after = [
        result | {"value": result["value"] | {"points": repaired(dragged, 2)}}
        if result.get("id") == "square"
        else result
        for result in before
    ]
    assert {result["type"] for result in after} == {"polygon", "labels", "choices", "relation"}
    assert editor.results() == after
    assert selected_ids(editor) == ["square"]
    assert colour_at(editor, dragged[2]) == PIN_COLOUR != colour_at(editor, dragged[1])

    press(editor, "Control+z")
    assert editor.results() == before
    assert colour_at(editor, (60, 60)) != PIN_COLOUR
    press(editor, "Control+Shift+z")
    assert editor.results() == after
    assert colour_at(editor, dragged[2]) == PIN_COLOUR


def test_ctrl_pins_without_asking_and_an_inserted_vertex_can_be_dragged(editor, scripted, open_square):
    open_square()
    with editor.holding("Control"):
        editor.drag((30, 60), (20, 70))
    wait_for_paint(editor)
    editor.click((45, 30))
    wait_for_paint(editor)
    inserted = outline(editor)[1]
    assert inserted == near((45, 30))

    with answered(editor):
        editor.drag(inserted, (45, 15))

    (context,) = scripted.contexts
    assert context["vertex_edit"] == {"region_id": "square", "index": 1, "from": inserted, "pinned": [1, 4]}
    assert outline(editor) == [SQUARE[0], near((45, 15)), near((42, 18)), *SQUARE[1:3], near((20, 70))]


def test_a_late_answer_never_overwrites_a_later_edit(editor, scripted, open_square):
    open_square()
    with held_up(editor, scripted):
        with request_sent(editor):
            editor.drag((60, 60), (70, 75))
        press(editor, "Control+z")
    assert outline(editor) == SQUARE

    with held_up(editor, scripted):
        with request_sent(editor):
            editor.drag((60, 60), (70, 75))
        with request_sent(editor):
            editor.drag((30, 30), (20, 20))
    second_answer_only = [near((20, 20)), near((17, 23)), SQUARE[1], near((70, 75)), SQUARE[3]]
    assert outline(editor) == second_answer_only

    # This answer comes while the next vertex is held, before it has moved.
    scripted.may_answer.clear()
    with request_sent(editor):
        editor.drag((60, 30), (70, 20))
    with editor.holding("Control"):
        editor.page.mouse.move(*editor.on_screen((30, 60)))
        editor.page.mouse.down()
        with editor.backend_call():
            scripted.may_answer.set()
        with held_up(editor, scripted):
            editor.page.mouse.move(*editor.on_screen((25, 70)), steps=3)
            editor.page.mouse.up()
    assert outline(editor) == [*second_answer_only[:2], near((70, 20)), near((70, 75)), near((25, 70))]


def test_a_late_answer_joins_the_undo_step_of_its_drag(editor, scripted, open_square):
    open_square()
    with held_up(editor, scripted):
        with request_sent(editor):
            editor.drag((60, 60), (70, 75))
        editor.pick_label("Person")
    assert len(outline(editor)) == 5

    press(editor, "Control+z")
    assert (len(outline(editor)), labels_of(editor.results())) == (5, ["Object"])
    press(editor, "Control+z")
    assert outline(editor) == SQUARE


def test_a_failure_leaves_the_drag_and_says_why(editor, scripted, open_square):
    open_square()
    scripted.answer = lambda _: {"result": [], "error": "The image <b>is</b> missing."}
    with answered(editor):
        editor.drag((60, 60), (70, 75))
    assert message(editor).text_content() == "Outline not updated. The image <b>is</b> missing."

    scripted.answer = lambda _: {"result": polygon_results(SQUARE)}
    with answered(editor):
        editor.drag((30, 30), (20, 20))
    assert "no outline through your pins" in message(editor).text_content()

    scripted.stop()
    with answered(editor):
        editor.drag((60, 30), (70, 20))
    assert message(editor).text_content() == "Outline not updated. The Polysnap backend did not answer."
    assert outline(editor) == [near((20, 20)), near((70, 20)), near((70, 75)), SQUARE[3]]


def test_pins_survive_a_reload(editor, scripted, open_square):
    open_square()
    with answered(editor):
        editor.drag((60, 60), (70, 75))
    updated = outline(editor)
    editor.page.evaluate(f"{ANNOTATION}.saveDraft()")

    editor.page.reload()
    wait_for_plugin(editor)
    select_at(editor, (45, 45))
    assert outline(editor) == updated
    assert colour_at(editor, updated[2]) == PIN_COLOUR
    with answered(editor):
        editor.drag((30, 30), (20, 20))
    assert scripted.contexts[-1]["vertex_edit"]["pinned"] == [0, 2]


def test_drags_work_rotated_and_zoomed(editor, scripted, open_square):
    open_square()
    for button, state, start, end in [
        ("rotate-right", "rotation === 90", (60, 60), (63, 64)),
        ("zoom-in", "zoomScale > 1", (30, 30), (34, 36)),
    ]:
        editor.page.get_by_label(button).click()
        editor.wait_for(f"{IMAGE}.{state}")
        editor.wait_until_ready()
        with answered(editor):
            editor.drag(start, end)
        edit = scripted.contexts[-1]["vertex_edit"]
        assert edit["from"] == list(start)
        assert outline(editor)[edit["index"]] == near(end)
        assert colour_at(editor, outline(editor)[edit["index"]]) == PIN_COLOUR
    assert len(outline(editor)) == 6


def test_an_answer_stays_with_its_task_and_the_next_task_works(editor, scripted, open_square):
    project = open_square(tasks=[{"image": sample("coffee.png")}] * 2)
    with held_up(editor, scripted):
        with request_sent(editor):
            editor.drag((60, 60), (70, 75))
        dragged = outline(editor)
        # The same id and the same shape, so that only the task tells the two apart.
        annotate(editor, project.tasks[1], polygon_results(dragged))
        editor.page.locator(".lsf-table-row").nth(1).click()
        editor.wait_for(f"Htx.task?.id === {project.tasks[1]}")
        wait_for_plugin(editor)
    assert outline(editor) == dragged

    select_at(editor, (45, 45))
    with answered(editor):
        editor.drag((30, 30), (20, 20))
    assert scripted.contexts[-1]["vertex_edit"]["pinned"] == [0]
    assert len(outline(editor)) == 5


def test_label_all_tasks_goes_on_working_after_a_submit(editor, new_project, scripted):
    project = new_project(scripted.url, tasks=[{"image": sample("coffee.png")}] * 2)
    editor.page.goto(f"{editor.studio.url}/projects/{project.id}/data?labeling=1")
    for task in project.tasks:
        editor.wait_for(f"window.Htx?.task?.id === {task}")
        wait_for_plugin(editor)
        box_then_drag(editor)
        saved, *_ = editor.submit()
        assert saved["value"]["points"][2:4] == [near((70, 75)), near((67, 78))]


def test_the_real_model_repairs_an_outline_around_a_dragged_vertex(editor, new_project, backend):
    picture, file = Image.new("RGB", (600, 400), "darkslategray"), io.BytesIO()
    ImageDraw.Draw(picture).ellipse([120, 80, 480, 320], "orange")
    picture.save(file, "PNG")
    rim = [[50 + 30 * math.cos(step * math.tau / 20), 50 + 30 * math.sin(step * math.tau / 20)] for step in range(20)]
    left_side_cut_off = [*rim[:7], [41, 50], *rim[14:]]
    project = new_project(backend, tasks=[{"image": ("ellipse.png", file.getvalue())}])
    annotate(editor, project.tasks[0], polygon_results(left_side_cut_off))
    open_with_plugin(editor, project)
    select_at(editor, (60, 50))

    with answered(editor) as call:
        editor.drag((41, 50), (20, 50))

    by_hand = call.value.request.post_data_json["context"]["result"][0]["value"]["points"]
    updated = outline(editor, "square")
    assert by_hand[7] in updated
    assert all(vertex in updated for vertex in [rim[-1], *rim[:2]])
    error_by_hand, error = (Polygon(points).symmetric_difference(Polygon(rim)).area for points in (by_hand, updated))
    assert error < error_by_hand / 2
    press(editor, "Control+z")
    assert outline(editor) == left_side_cut_off
