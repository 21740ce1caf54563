from support.editor import ANNOTATION
from support.hold import wait_until
from support.plugin import SQUARE, answered, colour_at, near, outline, press, wait_for_colour

pytest_plugins = ["support.plugin_fixtures"]


def previews_asked(scripted):
    return [context for context in scripted.announced if context.get("preview")]


def steps(editor):
    return editor.page.evaluate(f"{ANNOTATION}.history.history.length")


def test_a_held_vertex_shows_the_newest_repair_and_esc_leaves_no_trace(editor, scripted, open_square):
    open_square()
    in_bulge = (66, 76.5)  # Of the repair for (70, 75), and outside the polygon that the editor draws.
    before, bare = (editor.results(), steps(editor)), colour_at(editor, in_bulge)

    editor.hold((60, 60))
    editor.move_to((62, 50))
    scripted.may_prepare.clear()
    editor.move_to((80, 50))
    asked = len(previews_asked(scripted))
    editor.move_to((80, 65))
    editor.move_to((70, 75))
    assert len(previews_asked(scripted)) <= asked + 1
    scripted.may_prepare.set()
    wait_for_colour(editor, in_bulge, lambda colour: colour != bare)
    assert len(previews_asked(scripted)) <= asked + 2
    assert previews_asked(scripted)[-1]["result"][0]["value"]["points"][2] == near((70, 75))
    assert len(outline(editor)) == 4

    press(editor, "Escape")
    editor.move_to((75, 85))
    editor.page.mouse.up()
    wait_for_colour(editor, in_bulge, lambda colour: colour == bare)
    assert (editor.results(), steps(editor)) == before and scripted.contexts == []

    with answered(editor):
        editor.drag((60, 60), (70, 75))
    assert len(outline(editor)) == 5
    press(editor, "Control+z")
    assert outline(editor) == SQUARE


def test_a_box_shows_its_polygon_while_it_is_drawn_and_esc_cancels_it(editor, scripted, start):
    start()
    scripted.prepared = {"result": [], "preview": None}
    before, bare = steps(editor), colour_at(editor, (80, 80))
    editor.hold((20, 20))
    editor.move_to((50, 60))
    wait_until(lambda: any(each["result"][0]["value"]["width"] > 29 for each in previews_asked(scripted)))
    # The backend dropped that one. It is asked for again though the pointer rests.
    scripted.prepared = {"result": [], "preview": [[70, 70], [90, 70], [90, 90], [70, 90]]}
    wait_for_colour(editor, (80, 80), lambda colour: colour != bare)

    press(editor, "Escape")
    editor.move_to((55, 65))
    editor.page.mouse.up()
    wait_for_colour(editor, (80, 80), lambda colour: colour == bare)
    assert (editor.results(), steps(editor), scripted.contexts) == ([], before, [])

    with answered(editor):
        editor.drag((20, 20), (50, 60))
    wait_for_colour(editor, (80, 80), lambda colour: colour == bare)
    assert outline(editor)[2] == near((50, 60)) and steps(editor) == before + 1
