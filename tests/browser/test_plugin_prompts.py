from shapely import Point, Polygon

from ls_backend.demo.projects import sample
from ls_backend.studio.tags import completed
from support.configs import ROW_FOR_EACH_TOOL, SHARED_LABELS
from support.editor import ANNOTATION, IMAGE
from support.plugin import (
    answered,
    click,
    clicks_in,
    colour_at,
    covered,
    draw_box,
    hint,
    labels_of,
    message,
    near,
    open_with_plugin,
    outline,
    press,
    select_at,
    types_of,
    wait_for_paint,
    wait_for_plugin,
)

pytest_plugins = ["support.plugin_fixtures"]


def settle_suggestion(editor, right_edge, accept):
    """Presses the tick or the cross, which are drawn side by side under a suggested mask."""
    suggestion = f"[...{ANNOTATION}.suggestions.values()][0]"
    editor.wait_for(f"Math.abs({suggestion}.bboxCoords?.right - {right_edge}) < 1")
    wait_for_paint(editor)
    box = editor.page.evaluate(f"{suggestion}.bboxCoords")
    x, y = editor.on_screen(((box["left"] + box["right"]) / 2, box["bottom"]))
    editor.page.mouse.click(x + (16 if accept else -16), y + 26)
    editor.wait_for(f"!{ANNOTATION}.regions.some(region => region.dynamic)")


def test_the_first_box_works_in_a_fresh_profile_and_choices_are_kept(editor, start):
    start(label="Person")
    draw_box(editor, (20, 20), (50, 60))
    assert outline(editor) == [near(corner) for corner in [(20, 20), (50, 20), (50, 60), (20, 60)]]
    assert types_of(editor.results()) == ["polygon"]
    assert labels_of(editor.results()) == ["Person"]
    press(editor, "Control+z")
    assert editor.results() == []

    editor.page.get_by_text("Auto-Accept Suggestions").click()
    editor.page.get_by_text("Auto-Annotation", exact=True).click()
    editor.wait_for("localStorage.getItem('polysnap:choices')")
    editor.page.reload()
    wait_for_plugin(editor)
    assert editor.page.evaluate("[Htx.autoAnnotation, Htx.autoAcceptSuggestions]") == [False, False]


def test_clicks_refine_one_mask_until_the_next_object_is_started(editor, scripted, start):
    start()
    editor.pick_smart_tool("point")
    editor.pick_label("Object")
    click(editor, (30, 40))
    click(editor, (34, 40))
    click(editor, (38, 44), "Alt")

    (mask,) = editor.results("brush")
    assert covered(mask, (30, 40), (38, 36), (38, 44)) == [True, True, False]
    assert scripted.contexts[-1]["refine"]["region_id"] == mask["id"]
    assert clicks_in(scripted.contexts[-1]) == [(near((30, 40)), True), (near((34, 40)), True), (near((38, 44)), False)]

    press(editor, "Control+z")
    click(editor, (30, 50))
    assert clicks_in(scripted.contexts[-1]) == [(near(point), True) for point in [(30, 40), (34, 40), (30, 50)]]

    hint(editor).get_by_role("button", name="Next object").click()
    click(editor, (70, 40))
    press(editor, "Escape")
    click(editor, (70, 70))
    editor.pick_label("Person")
    click(editor, (50, 85))
    assert [len(clicks_in(context)) for context in scripted.contexts[-3:]] == [1, 1, 1]
    saved = editor.submit()
    assert types_of(saved) == ["brush"] * 4
    assert labels_of(saved) == ["Object", "Object", "Object", "Person"]


def test_clicks_refine_a_box_made_polygon_with_labels_on_each_tag(editor, scripted, start):
    start(config=ROW_FOR_EACH_TOOL, label=None)
    draw_box(editor, (30, 30), (60, 60))
    editor.pick_smart_tool("point")
    click(editor, (40, 45), "Alt")
    assert outline(editor)[4:] == [near((40, 45))]

    press(editor, "Escape")
    select_at(editor, (52, 45))
    click(editor, (20, 35))
    assert clicks_in(scripted.contexts[-1]) == [(near((40, 45)), False), (near((20, 35)), True)]
    (polygon,) = editor.results()
    assert polygon["value"]["polygonlabels"] == ["Object"]
    assert len(polygon["value"]["points"]) == 6


def test_a_click_refines_a_hand_painted_mask_and_undo_brings_the_strokes_back(editor, start):
    start()
    bare = colour_at(editor, (65, 55))
    editor.page.get_by_label("brush-tool").click()
    editor.pick_label("Object")
    editor.drag((30, 30), (50, 30))
    editor.wait_for(f"{ANNOTATION}.selectedRegions.length === 1")
    (painted,) = editor.results("brush")

    editor.pick_smart_tool("point")
    click(editor, (62, 52))
    (refined,) = editor.results("brush")
    assert refined["id"] == painted["id"]
    assert covered(refined, (40, 30), (65, 55)) == [True, True]
    editor.wait_for(f"{ANNOTATION}.regions[0].layerRef.findOne('Image').image()")
    assert colour_at(editor, (65, 55)) != bare

    press(editor, "Control+z")
    assert editor.results("brush") == [painted]
    assert colour_at(editor, (65, 55)) == bare


def test_without_auto_accept_settled_prompts_go_and_do_not_leak(editor, scripted, start):
    start()
    editor.set_toggles(auto_accept=False)
    editor.pick_label("Object")
    draw_box(editor, (10, 10), (40, 40))
    editor.pick_smart_tool("point")
    click(editor, (20, 20), "Alt")
    assert types_of(scripted.contexts[-1]["result"]) == ["keypoint", "rectangle"]
    editor.accept_suggestions()
    assert outline(editor)[4:] == [near((20, 20))]

    click(editor, (60, 30))
    click(editor, (68, 30))
    assert clicks_in(scripted.contexts[-1]) == [(near((60, 30)), True), (near((68, 30)), True)]
    settle_suggestion(editor, right_edge=74, accept=True)
    assert types_of(editor.results()) == ["brush", "polygon"]

    for point in [(30, 70), (70, 70)]:
        click(editor, point)
        assert clicks_in(scripted.contexts[-1]) == [(near(point), True)]
        settle_suggestion(editor, right_edge=point[0] + 6, accept=False)
    assert types_of(editor.results()) == ["brush", "polygon"]


def test_with_the_real_model_points_refine_a_pending_box_and_then_its_region(editor, new_project, backend):
    open_with_plugin(editor, new_project(backend))
    editor.set_toggles(auto_accept=False)
    editor.pick_label("Object")
    draw_box(editor, (12, 3), (81, 98))
    editor.pick_smart_tool("point")
    click(editor, (25, 65))
    editor.accept_suggestions()
    (accepted,) = editor.results("polygon")

    editor.set_toggles(auto_accept=True)
    select_at(editor, (25, 65))
    click(editor, (48, 9), "Alt")
    assert message(editor).count() == 0
    (refined,) = [result for result in editor.results() if result["type"] != "labels"]
    assert refined["id"] == accepted["id"]
    assert refined["value"]["points"] != accepted["value"]["points"]
    assert Polygon(refined["value"]["points"]).contains(Point(25, 65))


def test_each_image_of_a_task_has_its_own_objects(editor, scripted, start):
    config = SHARED_LABELS.replace('value="$image"', 'valueList="$images"')
    start(config=config, tasks=[{"images": [sample("coffee.png"), sample("chelsea.png")]}])
    draw_box(editor, (10, 10), (30, 30))
    editor.page.locator(".lsf-pagination__btn_arrow-right").first.click()
    editor.wait_for(f"{IMAGE}.currentImage === 1")
    editor.wait_until_ready()

    editor.pick_smart_tool("point")
    click(editor, (10, 80))
    click(editor, (15, 80))
    editor.pick_smart_tool("box")
    draw_box(editor, (30, 30), (60, 60))
    select_at(editor, (45, 45))
    with answered(editor):
        editor.drag((60, 60), (65, 70))

    assert [{result["item_index"] for result in context["result"]} for context in scripted.contexts] == [{0}] + [
        {1}
    ] * 4
    regions = [
        (result["type"], result["item_index"], len(result["value"].get("points", [])))
        for result in editor.results("polygon", "brush")
    ]
    assert regions == [("polygon", 0, 4), ("brush", 1, 0), ("polygon", 1, 5)]
    assert [each["prepare"]["item_index"] for each in scripted.announced if not each["result"]] == [0, 1]


def test_rectangles_that_are_real_labels_stay_beside_the_tags_that_connect_adds(editor, scripted, start):
    config = """<View><Image name="image" value="$image"/>
        <RectangleLabels name="label" toName="image"><Label value="Object"/></RectangleLabels>
        <PolygonLabels name="polygon" toName="image" smart="false"><Label value="Object"/></PolygonLabels></View>"""
    start(config=completed(config), label=None)
    editor.pick_label("Object")
    editor.drag((10, 10), (30, 30))
    editor.wait_for(f"{ANNOTATION}.regions.length === 1")
    press(editor, "Escape")
    editor.pick_smart_tool("polysnap_box")
    editor.pick_label("Object", "polysnap_box")
    editor.pick_smart_tool("polysnap_box")
    draw_box(editor, (50, 50), (80, 80))
    assert [context["result"][0]["from_name"] for context in scripted.contexts] == ["polysnap_box"]
    assert [result["from_name"] for result in editor.submit()] == ["label", "polygon"]
