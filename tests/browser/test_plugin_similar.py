from support.plugin import (
    answered,
    colour_at,
    draw_box,
    held_up,
    hint,
    labels_of,
    press,
    question,
    request_sent,
    wait_for_colour,
)
from support.scripted_backend import SIMILAR_ROW

pytest_plugins = ["support.plugin_fixtures"]


def found_ids(results):
    return sorted({each["id"] for each in results if each["id"].startswith("like")})


def wait_for_count(editor, count):
    hint(editor).get_by_role("button", name=f"Accept {count}").wait_for()


def test_suggestions_are_sifted_with_no_request_and_accepted_in_one_step(editor, scripted, start):
    start(label="Animal")
    draw_box(editor, (70, 10), (80, 20))
    editor.pick_label("Person")
    draw_box(editor, (10, 10), (20, 20))
    before, bare = editor.results(), colour_at(editor, (90, SIMILAR_ROW))
    with held_up(editor, scripted):  # The key does not wait for the second example's answer.
        with request_sent(editor):
            editor.drag((30, 10), (40, 20))
        press(editor, "f")
    wait_for_count(editor, 4)
    examples, context = editor.results(), scripted.contexts[-1]
    assert context["result"] == examples and len(examples) == len(before) + 2
    assert set(context["find_similar"]["region_ids"]) == {each["id"] for each in examples[2:]}

    asked = len(scripted.contexts)
    assert colour_at(editor, (90, SIMILAR_ROW)) == bare
    hint(editor).get_by_role("slider").fill("5")
    wait_for_colour(editor, (90, SIMILAR_ROW), lambda colour: colour != bare)
    for x, count in ((30, 4), (50, 3), (50, 4)):
        editor.click((x, SIMILAR_ROW))
        wait_for_count(editor, count)
    for count in (3, 4):
        press(editor, "Control+z")
        wait_for_count(editor, count)
    assert editor.results() == examples and len(scripted.contexts) == asked

    press(editor, "Enter")
    accepted = editor.results()
    assert found_ids(accepted) == ["like-10", "like-50", "like-70", "like-90"]
    assert labels_of(accepted) == ["Animal"] + ["Person"] * 6
    press(editor, "Control+z")
    assert editor.results() == examples

    with answered(editor):
        hint(editor).get_by_role("button", name="Find similar").click()
    assert found_ids(scripted.contexts[-1]["find_similar"]["counter_examples"]) == ["like-30"]


def test_a_new_region_takes_a_suggestions_place_and_submit_asks_about_the_rest(editor, scripted, open_square):
    open_square()
    with answered(editor):
        press(editor, "f")
    assert scripted.contexts[-1]["find_similar"]["region_ids"] == ["square"]
    wait_for_count(editor, 4)
    editor.pick_label("Object")
    draw_box(editor, (26, SIMILAR_ROW - 4), (36, SIMILAR_ROW + 6))
    wait_for_count(editor, 3)

    editor.press_submit()
    question(editor).get_by_text("3 suggestions are not accepted.").wait_for()
    question(editor).get_by_role("button", name="Keep working").click()
    press(editor, "Escape")
    hint(editor).get_by_role("button", name="Find similar").wait_for()

    before = editor.results()
    for key in ("Escape", "Control+z"):
        with held_up(editor, scripted):
            with request_sent(editor):
                press(editor, "f")
            press(editor, key)
            assert not editor.page.evaluate("Htx.awaitingSuggestions")
        press(editor, "Enter")
        assert editor.results() == before
