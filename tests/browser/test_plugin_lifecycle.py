"""Nothing is lost or mislabelled, whatever a hurried annotator does while the backend is slow or down."""

from playwright.sync_api import expect

from ls_backend.demo.projects import sample
from ls_backend.protocol.ready_configs import ready_config
from support.editor import ANNOTATION
from support.plugin import (
    click,
    clicks_in,
    covered,
    draw_box,
    held_up,
    hint,
    labels_of,
    message,
    near,
    notice,
    open_with_plugin,
    outline,
    press,
    question,
    request_sent,
    select_at,
    types_of,
    wait_for_paint,
    wait_for_plugin,
    wait_for_regions,
    wait_until_idle,
)
from support.scripted_backend import scripted_answer

pytest_plugins = ["support.plugin_fixtures"]
expect.set_options(timeout=90_000)


def accept_all(editor):
    editor.page.locator(".lsf-auto-accept__action_type_accept").click()
    editor.wait_for(f"{ANNOTATION}.suggestions.size === 0")
    wait_for_paint(editor)


def wait_for_suggestions(editor, count):
    editor.wait_for(f"{ANNOTATION}.suggestions.size === {count}")


def saved_draft(editor):
    """Waits for the editor to save one by itself."""
    return editor.page.wait_for_event(
        "response", lambda reply: "/drafts" in reply.url and reply.request.post_data
    ).json()


def test_a_draft_that_is_saved_right_after_the_release_holds_the_box_as_a_prompt(editor, scripted, start):
    start()
    # On a busy machine the editor's autosave is overdue at the release, and runs before any timer of the plugin's.
    editor.page.evaluate(f"addEventListener('mouseup', () => window.draft = {ANNOTATION}.serializeAnnotation())")
    draw_box(editor, (30, 30), (60, 60))
    (box,) = (each for each in editor.page.evaluate("draft") if each["type"].startswith("rectangle"))
    assert "polysnap_prompt" in box.get("meta", {})


def test_each_suggestion_keeps_its_label_and_goes_with_its_prompt(editor, scripted, start):
    start(config=ready_config())
    editor.set_toggles(auto_accept=False)
    editor.pick_smart_tool("point")
    for label, x in [("Object", 15), ("Person", 40), ("Animal", 65)]:
        editor.pick_label(label)
        click(editor, (x, 15))
    editor.pick_label("Object")
    click(editor, (90, 15))
    press(editor, "Control+z")
    wait_until_idle(editor)
    wait_for_suggestions(editor, 3)
    accept_all(editor)
    assert labels_of(editor.results()) == ["Object", "Person", "Animal"]
    assert covered(editor.results("brush")[0], (15, 15), (90, 15)) == [True, False]

    click(editor, (90, 15))
    press(editor, "Control+z")
    wait_for_suggestions(editor, 0)
    editor.pick_smart_tool("box")
    for x in (10, 40, 70):
        draw_box(editor, (x, 50), (x + 20, 80))
    editor.pick_smart_tool("point")
    click(editor, (20, 60))
    editor.page.evaluate(f"{ANNOTATION}.selectArea({ANNOTATION}.regions.find(region => region.width > 15))")
    press(editor, "Backspace")
    wait_for_regions(editor, *["brush"] * 3, "rectangle", "rectangle")
    editor.page.get_by_title("Reject this suggestion").first.click()
    wait_for_regions(editor, *["brush"] * 3, "rectangle")

    editor.press_submit()
    expect(question(editor)).to_contain_text("1 suggestion is not accepted.")
    press(editor, "Enter")
    editor.wait_for("!Htx.isSubmitting")
    editor.pick_smart_tool("box")
    with held_up(editor, scripted):
        editor.drag((10, 85), (30, 95))
        accept_all(editor)
    wait_for_regions(editor, *["brush"] * 3, "polygon", "rectangle")
    assert outline(editor)[0] == near((70, 50))
    editor.page.get_by_title("Accept this suggestion").click()
    saved = editor.submit()
    assert types_of(saved) == ["brush"] * 3 + ["polygon"] * 2
    assert {result["origin"] for result in saved} == {"prediction"}


def test_one_undo_takes_back_one_gesture_and_its_late_result(editor, scripted, start):
    start(config=ready_config())
    with held_up(editor, scripted):
        editor.drag((10, 10), (25, 30))
        editor.drag((20, 20), (40, 40))
        editor.pick_smart_tool("point")
        press(editor, "Escape")
        for x in (40, 50, 60, 70):
            editor.click((x, 70))
        press(editor, "Control+z")
    wait_for_regions(editor, "brush", "polygon", "polygon")
    assert clicks_in(scripted.contexts[-1]) == [(near((x, 70)), True) for x in (40, 50, 60)]
    assert covered(editor.results("brush")[0], (40, 70), (50, 70), (60, 70), (70, 70)) == [True, True, True, False]

    def regions():
        """Answers that are let go together may come in any order."""
        return sorted(editor.results(), key=lambda result: (result["type"], result["id"]))

    asked, states = len(scripted.contexts), [regions()]
    for _ in range(5):
        press(editor, "Control+z")
        states.append(regions())
    assert [types_of(state) for state in states[2:]] == [["brush", *["polygon"] * 2], ["polygon"] * 2, ["polygon"], []]
    assert covered(states[2][0], (40, 70), (50, 70)) == [True, False]
    for state in reversed(states[:-1]):
        press(editor, "Control+Shift+z")
        assert regions() == state
    assert len(scripted.contexts) == asked

    scripted.answer = lambda _: {"result": []}
    editor.pick_smart_tool("box")
    draw_box(editor, (70, 10), (90, 30))
    assert message(editor).text_content() == "No region made. No object was found there."
    press(editor, "Control+z")
    assert regions() == states[1]


def test_a_backend_that_hangs_holds_up_neither_drafts_nor_submit(editor, scripted, start):
    start(config=ready_config())
    scripted.may_answer.clear()
    for x in range(5, 85, 10):
        editor.drag((x, 10), (x + 8, 30))
    expect(notice(editor)).to_contain_text("slow to answer")
    assert len(scripted.contexts) == 2

    press(editor, "Control+Enter")
    expect(question(editor)).to_contain_text("8 boxes have no answer.")
    question(editor).get_by_text("Keep working").click()
    assert types_of(saved_draft(editor)["result"]) == ["rectangle"] * 8

    def submit_and_wake_the_backend():
        press(editor, "Control+Enter")
        editor.wait_for("Htx.isSubmitting")
        scripted.may_answer.set()

    editor.wait_for("!Htx.isSubmitting")
    assert types_of(editor.submit(submit_and_wake_the_backend)) == ["polygon"] * 8
    assert question(editor).count() == notice(editor).count() == 0


def test_failed_prompts_are_kept_with_the_draft_and_sent_again(editor, new_editor, label_studio, scripted, start):
    project = start(label="Person", config=ready_config())
    scripted.answer = lambda _: {"result": [], "error": "The image is missing."}
    draw_box(editor, (20, 20), (40, 40))
    expect(notice(editor)).to_contain_text("The image is missing.")
    scripted.answer, scripted.is_down = scripted_answer, True
    editor.pick_smart_tool("point")
    with editor.holding("Alt"):
        editor.click((30, 30))
    press(editor, "Escape")
    click(editor, (70, 70))
    editor.page.evaluate(f"{ANNOTATION}.saveDraft()")
    editor.page.close()

    elsewhere = new_editor(label_studio)
    open_with_plugin(elsewhere, project)
    expect(notice(elsewhere)).to_contain_text("The Polysnap backend did not answer.")
    scripted.is_down = False
    wait_for_regions(elsewhere, "brush", "polygon")
    assert outline(elsewhere)[4:] == [near((30, 30))]
    assert [clicks_in(each) for each in scripted.contexts if "refine" in each] == [[(near((30, 30)), False)]]
    assert notice(elsewhere).count() == 0

    scripted.is_down = True
    elsewhere.pick_label("Object")
    draw_box(elsewhere, (60, 10), (80, 30))
    elsewhere.press_submit()
    expect(question(elsewhere)).to_contain_text("1 box has no answer.")
    saved = elsewhere.submit(question(elsewhere).get_by_text("Submit anyway").click)
    assert (types_of(saved), labels_of(saved)) == (["brush", "polygon"], ["Person"] * 2)
    assert not any("meta" in result for result in saved)


def test_the_label_stays_picked_and_with_none_the_editor_asks(editor, new_project, scripted):
    project = new_project(scripted.url, ready_config(), tasks=[{"image": sample("coffee.png")}] * 2)
    editor.page.goto(f"{editor.studio.url}/projects/{project.id}/data?labeling=1")
    wait_for_plugin(editor)
    editor.drag((10, 10), (20, 20))
    expect(notice(editor)).to_have_text("Pick a label for the new object.")
    assert scripted.contexts == []
    with request_sent(editor):
        press(editor, "2")
    wait_for_regions(editor, "polygon")

    for x, keys in [(30, "2"), (50, "Escape"), (70, "Control+z")]:
        press(editor, keys)
        draw_box(editor, (x, 10), (x + 10, 20))
    # A selected polygon shows its label in a folded row, where it must not stay on beside the next one.
    select_at(editor, (15, 15))
    draw_box(editor, (15, 15), (25, 40))
    press(editor, "3")
    draw_box(editor, (30, 50), (40, 60))
    assert labels_of(scripted.contexts[-1]["result"]) == ["Animal"]
    assert labels_of(editor.submit()) == ["Person"] * 4 + ["Animal"]

    editor.wait_for(f"Htx.task?.id === {project.tasks[1]}")
    wait_for_plugin(editor)
    editor.drag((10, 10), (20, 20))
    saved = editor.submit(lambda: editor.page.keyboard.press("Control+Enter"))
    assert (types_of(saved), labels_of(saved)) == (["polygon"], ["Animal"])


def test_the_hint_leaves_the_toolbar_free(editor, scripted, start):
    start()
    editor.pick_smart_tool("point")
    click(editor, (45, 45))
    hint(editor).get_by_role("button", name="Find similar").wait_for()
    bar, toolbar = hint(editor).bounding_box(), editor.page.locator(".lsf-toolbar").bounding_box()
    assert 0 <= bar["x"] <= toolbar["x"] - bar["width"] + 1
