"""Milliseconds from releasing a vertex to the redrawn outline, in Chromium and a real Label Studio.

    .venv/bin/pytest -qs benchmarks/editor_latency.py

The real backend is compared with one that does nothing but add a vertex. Drags on the two take turns, so that
both see the same load. DRAGS sets their number. It runs under pytest to share the tests' servers and browser.
"""

import os

import numpy as np

from support.plugin import annotate, answered, message, open_with_plugin, polygon_results, press, select_at

pytest_plugins = ["conftest", "browser.conftest", "support.plugin_fixtures"]

DRAGS = int(os.environ.get("DRAGS", 40))
VERTICES = 24
SAUCER_CENTRE, SAUCER_RADII = np.array([46.5, 58]), np.array([34, 39])

# Notes the first paint of an outline that differs from the one that was showing when the answer came.
STOPWATCH = """() => {
    const layer = Htx.annotationStore.selected.names.get('image').stageRef.findOne('.selection-regions-layer');
    const drawnOutline = () => String(layer.findOne('._transformable')?.points());
    const fetchUntimed = window.fetch;
    let released, beforeAnswer;
    addEventListener('pointerup', event => {
        [released, beforeAnswer, window.lap] = [event.timeStamp, null, null];
    }, true);
    window.fetch = async (url, init) => {
        const response = await fetchUntimed(url, init);
        if (String(url).includes('interactive-annotating')) beforeAnswer = drawnOutline();
        return response;
    };
    layer.on('draw', () => {
        if (beforeAnswer && drawnOutline() !== beforeAnswer) window.lap ??= performance.now() - released;
    });
}"""


def outline_that_cuts_the_saucer():
    """Its true rim, and that rim with the vertices of the left side too far in."""
    angles = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    rim = SAUCER_CENTRE + SAUCER_RADII * directions
    return rim, np.where(directions[:, :1] < -0.6, SAUCER_CENTRE + 0.65 * SAUCER_RADII * directions, rim)


def time_one_drag(editor, start, end):
    """None if the answer changed nothing, as there is then no redraw."""
    editor.page.bring_to_front()
    with answered(editor):
        editor.drag(start, end)
    assert message(editor).count() == 0
    milliseconds = editor.page.evaluate("window.lap")
    press(editor, "Control+z")
    return milliseconds


def test_release_to_redraw(new_editor, label_studio, new_project, scripted, backend):
    rim, cut = outline_that_cuts_the_saucer()
    wrong = np.flatnonzero((rim != cut).any(axis=1))
    editors = {}
    for name, url in [("does nothing", scripted.url), ("Polysnap", backend)]:
        editor = editors[name] = new_editor(label_studio)
        project = new_project(url)
        annotate(editor, project.tasks[0], polygon_results(cut.tolist()))
        open_with_plugin(editor, project)
        select_at(editor, SAUCER_CENTRE)
        editor.page.evaluate(STOPWATCH)

    laps = {name: [] for name in editors}
    for index in np.resize(wrong, DRAGS + 1):
        for name, editor in editors.items():
            laps[name].append(time_one_drag(editor, cut[index], rim[index]))

    print("\n\n| Backend | First drag (ms) | Median (ms) | 95th percentile (ms) | Redraws |\n|---|---|---|---|---|")
    medians = []
    for name, (first, *later) in laps.items():
        redraws = [lap for lap in later if lap is not None]
        assert len(redraws) > DRAGS / 2, "Too few drags changed the outline."
        median, slow = np.percentile(redraws, [50, 95])
        medians.append(median)
        print(f"| {name} | {round(first) if first else 'no change'} | {median:.0f} | {slow:.0f} | {len(redraws)} |")
    print(f"\nPolysnap adds {medians[1] - medians[0]:.0f} ms at the median.")
