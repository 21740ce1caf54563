"""From releasing the mouse to the redrawn shape, in Chromium and a real Label Studio with the plugin."""

import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from annotator import clicks_on
from over_http import backend
from table import Table

from ls_backend.demo.projects import sample
from ls_backend.demo.servers import free_port, run_label_studio
from ls_backend.plugin import write_plugin
from ls_backend.studio.projects import create_project
from support.chromium import chromium, logged_in
from support.configs import SHARED_LABELS
from support.editor import ANNOTATION
from support.plugin import annotate, answered, message, open_with_plugin, polygon_results, press, select_at
from support.scripted_backend import ScriptedBackend

LABEL_STUDIO = Path(__file__).resolve().parents[2] / ".venv-label-studio"
STOPWATCH = Path(__file__).with_name("stopwatch.js").read_text()
DELETE_ALL = "Control+Backspace"

# The saucer's rim in the photo of a cup, and an outline whose left side is too far in. Moving a vertex of a good
# outline would change nothing else, and then there is no redraw to time.
CENTRE, RADII, ANGLES = np.array([46.5, 58]), np.array([34, 39]), np.linspace(0, 2 * np.pi, 24, endpoint=False)
RIM = CENTRE + RADII * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
WRONG = np.flatnonzero(np.cos(ANGLES) < -0.6)
CUT = RIM.copy()
CUT[WRONG] += 0.35 * (CENTRE - RIM[WRONG])


@contextmanager
def servers_and_browser(scratch):
    if (LABEL_STUDIO / "migrated").exists():
        shutil.copytree(LABEL_STUDIO / "migrated", scratch / "studio")
    program, plugin = LABEL_STUDIO / "bin" / "label-studio", write_plugin(scratch / "plugin")
    with (
        run_label_studio(program, scratch / "studio", free_port(), plugin) as studio,
        backend(studio.api, scratch) as url,
        chromium() as browser,
    ):
        yield browser, studio, url


def gestures(plan, scratch):
    with servers_and_browser(scratch) as running:
        yield by_size(*running, plan)
        yield beside_an_idle_backend(*running, plan)


def by_size(browser, studio, url, plan):
    table = Table("Browser, release to redraw")
    with logged_in(browser, studio) as editor:
        for column, photo in plan.runs(1 / 6):
            open_photo(editor, url, ("photo.jpg", photo.unseen().jpeg), photo.size)
            for index in WRONG:
                table.add("Drag", column, timed_drag(editor, index))
            for bounds in photo.objects:
                press(editor, DELETE_ALL)
                editor.pick_smart_tool("box")
                editor.pick_label("Object")
                table.add("Box on another object", column, timed(editor, editor.drag, bounds[:2], bounds[2:]))
            press(editor, DELETE_ALL)
            editor.pick_smart_tool("point")
            for number, point in enumerate(clicks_on(photo.objects[0])):
                table.add("Later click" if number else "First click", column, timed(editor, editor.click, point))
    return table


def beside_an_idle_backend(browser, studio, url, plan):
    """The difference is what Polysnap adds. The two take turns, so that both see the same load."""
    table, editors = Table("Browser, a drag on 600 x 400 pixels"), {}
    with ExitStack() as running:
        idle = ScriptedBackend()
        running.callback(idle.stop)
        for name, address in [("A backend that only adds a vertex", idle.url), ("Polysnap", url)]:
            editors[name] = editor = running.enter_context(logged_in(browser, studio))
            open_photo(editor, address, sample("coffee.png"), (600, 400))
        for index in np.resize(WRONG, 2 * plan.repeats):
            for name, editor in editors.items():
                editor.page.bring_to_front()
                table.add(name, "Release to redraw", timed_drag(editor, index))
    return table


def open_photo(editor, url, file, size):
    """With the outline `CUT` selected."""
    project, (task,) = create_project(editor.studio.api, "Speed", SHARED_LABELS, [{"image": file}], url)
    annotate(editor, task, polygon_results(CUT.tolist(), original_width=size[0], original_height=size[1]))
    open_with_plugin(editor, SimpleNamespace(id=project), task)
    select_at(editor, CENTRE)
    editor.page.evaluate(STOPWATCH)


def timed(editor, gesture, *points):
    """None if the answer changed nothing, as there is then no redraw."""
    before = masks(editor)
    with answered(editor):
        gesture(*points)
    assert message(editor).count() == 0, message(editor).text_content()
    if masks(editor) != before:
        editor.wait_for("window.lap")  # The editor turns a mask into an image first.
    return editor.page.evaluate("window.lap")


def masks(editor):
    return editor.page.evaluate(f"{ANNOTATION}.regions.flatMap(region => region.rle?.join() ?? [])")


def timed_drag(editor, index):
    milliseconds = timed(editor, editor.drag, CUT[index], RIM[index])
    press(editor, "Control+z")
    return milliseconds
