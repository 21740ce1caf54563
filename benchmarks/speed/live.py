"""How often the preview is updated while the pointer keeps moving, in Chromium and a real Label Studio."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from threading import Event

import numpy as np
from in_browser import CUT, DELETE_ALL, RIM, WRONG, open_photo, servers_and_browser
from over_http import TEAM
from table import Table

from ls_backend.studio.backends import backends_of
from ls_backend.studio.projects import create_project
from support.chromium import logged_in
from support.configs import SHARED_LABELS
from support.plugin import press

COUNTER = Path(__file__).with_name("live.js").read_text()
SECONDS, MOVES_PER_SECOND = 5, 30
BOX_START, BOX_ENDS = np.array([28.0, 5.0]), np.array([(55.0, 50.0), (72.0, 75.0)])


def previews(plan, scratch):
    table = Table("Browser, previews a second")
    with servers_and_browser(scratch) as (browser, studio, url), logged_in(browser, studio) as editor:
        for megapixels in plan.sizes:
            column, photo = f"{megapixels} MP", plan.photo(megapixels)
            open_photo(editor, url, ("photo.jpg", photo.unseen().jpeg), photo.size)
            editor.page.evaluate(COUNTER)
            drags = [(CUT[index], np.array([CUT[index], RIM[index]])) for index in WRONG[:3]]
            for drag in drags:
                table.add("A held vertex", column, updates_a_second(editor, *drag))
            with colleagues(studio.api, url, photo, editor.page.evaluate("previews")):
                for drag in drags:
                    table.add("A held vertex, eight annotators at once", column, updates_a_second(editor, *drag))
            press(editor, DELETE_ALL)
            editor.pick_label("Object")
            for shift in range(3):
                start = BOX_START + 4 * shift
                table.add("A box", column, updates_a_second(editor, start, BOX_ENDS + 4 * shift))
    yield table


def updates_a_second(editor, start, ends):
    """Presses at `start`, moves slowly from one of `ends` to the other, and cancels."""
    first, last = (np.array(editor.on_screen(end)) for end in ends)
    editor.hold(start)
    editor.page.evaluate("updates = 0")
    began = time.monotonic()
    while (elapsed := time.monotonic() - began) < SECONDS:
        editor.page.mouse.move(*(first + (last - first) * (0.1 + 0.9 * elapsed / SECONDS)))
        time.sleep(-(time.monotonic() - began) % (1 / MOVES_PER_SECOND))
    updates = editor.page.evaluate("updates")
    press(editor, "Escape")
    editor.page.mouse.up()
    return updates / elapsed


@contextmanager
def colleagues(api, url, photo, contexts):
    """The rest of the team send these previews through Label Studio with no pause, each on a task of their own."""
    tasks = [{"image": ("photo.jpg", photo.unseen().jpeg)} for _ in range(TEAM - 1)]
    project, tasks = create_project(api, "Team", SHARED_LABELS, tasks, url)
    path, done = f"/api/ml/{backends_of(api, project)[0].id}/interactive-annotating", Event()

    def ask(task, context):
        assert "error" not in api.call("POST", path, json={"task": task, "context": context})["data"]

    def keep_dragging(task):
        for context in cycle(contexts):
            if done.is_set():
                return
            ask(task, context)

    for task in tasks:
        ask(task, contexts[0])
    with ThreadPoolExecutor(len(tasks)) as pool:
        work = [pool.submit(keep_dragging, task) for task in tasks]
        try:
            yield
        finally:
            done.set()
    for each in work:
        each.result()
