"""Records docs/editor.gif: the real editor and model, driven by a real mouse. Needs ffmpeg.

    .venv/bin/pytest -qs benchmarks/record_editor.py

GIF names another file. Frames are screenshots at a fixed pace, so the recording shows what the model answers,
and not how fast. It runs under pytest to share the tests' servers and browser.
"""

import os
import subprocess
from pathlib import Path

import numpy as np
from skimage import data

from ls_backend.demo.projects import sample
from support.plugin import answered, hint, message, open_with_plugin, outline, select_at, wait_for_paint
from support.wire import encoded

pytest_plugins = ["conftest", "browser.conftest"]

GIF = Path(os.environ.get("GIF", Path(__file__).parent.parent / "docs" / "editor.gif"))
MOST_BYTES = 1_500_000
FRAMES_PER_SECOND = 12
WIDTH = 760

# In percent of the photo of a cup. The box misses the handle, which the drag then brings in.
BOX = (27.5, 3), (69.5, 66)
INSIDE_CUP = (48, 30)
HANDLE_TIP = (35, 76)
# In percent of the photo of coins, which is cut to fit the same frame.
COINS, COINS_HEIGHT = [((5.5, 13), (17.5, 33)), ((34, 43), (46, 64))], 234

# Screenshots do not show the pointer.
POINTER = """() => {
    const pointer = document.createElement('div');
    pointer.style.cssText = `position: fixed; z-index: 9999; width: 15px; height: 23px; pointer-events: none;
        background: #fff; clip-path: polygon(0 0, 100% 62%, 58% 64%, 80% 94%, 62% 100%, 40% 70%, 0 88%)`;
    const outlined = document.createElement('div');
    outlined.style.cssText = 'position: fixed; left: 0; top: 0; z-index: 9999; filter: drop-shadow(0 0 1.5px #000)';
    outlined.append(pointer);
    document.body.append(outlined);
    addEventListener('pointermove', ({clientX, clientY}) => {
        Object.assign(pointer.style, {left: `${clientX}px`, top: `${clientY}px`});
    }, true);
}"""


class Camera:
    def __init__(self, editor):
        self.editor, self.frames, self.pointer = editor, [], (700, 450)
        self.view, self.requests = None, set()
        editor.page.on("request", lambda request: "interactive" in request.url and self.requests.add(request))
        for ending in ("requestfinished", "requestfailed"):
            editor.page.on(ending, lambda request: self.requests.discard(request))

    def open(self, project, task):
        open_with_plugin(self.editor, project, task)
        self.editor.pick_label("Object")
        self.editor.page.evaluate(POINTER)
        photo = self.editor.page.locator(".konvajs-content").bounding_box()
        # With the labels above the photo, the toolbar beside it and the hint below.
        margins = {"x": -10, "y": -54, "width": 62, "height": 100}
        self.view = self.view or {side: photo[side] + margin for side, margin in margins.items()}

    def hold(self, seconds=0):
        """Waits for the preview, so that the recording is the same on any machine."""
        wait_for_paint(self.editor)
        while self.requests:
            self.editor.page.wait_for_timeout(100)
        wait_for_paint(self.editor)
        self.frames += [self.editor.page.screenshot(clip=self.view)] * max(1, round(seconds * FRAMES_PER_SECOND))

    def glide_to(self, point, seconds=0.6):
        self.glide_on_screen(self.editor.on_screen(point), seconds)

    def glide_on_screen(self, end, seconds=0.6):
        for position in np.linspace(self.pointer, end, round(seconds * FRAMES_PER_SECOND) + 1)[1:]:
            self.editor.page.mouse.move(*position)
            self.hold()
        self.pointer = end

    def press_button(self, name):
        box = hint(self.editor).get_by_role("button", name=name).bounding_box()
        self.glide_on_screen((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2))
        self.hold(0.4)
        self.editor.page.mouse.click(*self.pointer)

    def drag(self, start, end, seconds):
        self.glide_to(start)
        self.editor.page.mouse.down()
        self.glide_to(end, seconds)
        self.hold(0.3)
        with answered(self.editor):
            self.editor.page.mouse.up()

    def save(self, path):
        # One palette and a fixed dither pattern, so that a frame stores only the pixels that changed.
        palette = "split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=bayer:bayer_scale=4:diff_mode=rectangle"
        filters = f"scale={WIDTH}:-1:flags=lanczos,{palette}"
        command = ["ffmpeg", "-y", "-v", "error", "-f", "image2pipe", "-framerate", str(FRAMES_PER_SECOND), "-i", "-"]
        subprocess.run([*command, "-filter_complex", filters, path.absolute()], input=b"".join(self.frames), check=True)


def test_record(editor, new_project, backend):
    coins = "coins.png", encoded(data.coins()[:COINS_HEIGHT])
    project = new_project(backend, tasks=[{"image": sample("coffee.png")}, {"image": coins}])
    camera = Camera(editor)

    camera.open(project, project.tasks[0])
    camera.drag(*BOX, seconds=1)
    camera.hold(1)
    camera.glide_to(INSIDE_CUP)
    select_at(editor, INSIDE_CUP)
    camera.hold(0.6)
    vertices = np.array(outline(editor))
    camera.drag(vertices[np.linalg.norm(vertices - HANDLE_TIP, axis=1).argmin()], HANDLE_TIP, seconds=1.5)
    camera.hold(1.5)
    assert message(editor).count() == 0

    camera.open(project, project.tasks[1])
    for box in COINS:
        camera.drag(*box, seconds=0.4)
    camera.hold(0.4)
    with answered(editor):
        camera.press_button("Find similar")
    camera.hold(1.5)
    camera.press_button("Accept")
    camera.hold(2)

    assert message(editor).count() == 0 and len(editor.results("polygon")) > 15
    camera.save(GIF)
    print(f"\nWrote {GIF}, {GIF.stat().st_size // 1000} kB.")
    assert GIF.stat().st_size < MOST_BYTES
