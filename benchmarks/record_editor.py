"""Records docs/editor.gif: the real editor and model, driven by a real mouse. Needs ffmpeg.

    .venv/bin/pytest -qs benchmarks/record_editor.py

GIF names another file. Frames are screenshots at a fixed pace, so the recording shows what the model answers,
and not how fast. It runs under pytest to share the tests' servers and browser.
"""

import os
import subprocess
from pathlib import Path

import numpy as np

from support.plugin import answered, message, open_with_plugin, outline, select_at, wait_for_paint

pytest_plugins = ["conftest", "browser.conftest"]

GIF = Path(os.environ.get("GIF", Path(__file__).parent.parent / "docs" / "editor.gif"))
MOST_BYTES = 1_500_000
FRAMES_PER_SECOND = 12
WIDTH = 760

# In percent of the photo of a cup. The box misses the handle, which the drag then brings in.
BOX = (27.5, 3), (69.5, 66)
INSIDE_CUP = (48, 30)
HANDLE_TIP = (35, 76)
SPOON = (59.5, 70)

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
        self.editor, self.frames, self.pointer = editor, [], (50, 50)
        editor.page.evaluate(POINTER)
        photo = editor.page.locator(".konvajs-content").bounding_box()
        # With the labels above the photo, the toolbar beside it and the hint below.
        margins = {"x": -10, "y": -54, "width": 62, "height": 100}
        self.view = {side: photo[side] + margin for side, margin in margins.items()}

    def hold(self, seconds=0):
        wait_for_paint(self.editor)
        self.frames += [self.editor.page.screenshot(clip=self.view)] * max(1, round(seconds * FRAMES_PER_SECOND))

    def glide_to(self, point, seconds=0.6):
        for position in np.linspace(self.pointer, point, round(seconds * FRAMES_PER_SECOND) + 1)[1:]:
            self.editor.page.mouse.move(*self.editor.on_screen(position))
            self.hold()
        self.pointer = point

    def drag(self, start, end):
        self.glide_to(start)
        self.editor.page.mouse.down()
        self.glide_to(end, seconds=0.9)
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
    open_with_plugin(editor, new_project(backend))
    editor.pick_label("Object")
    camera = Camera(editor)

    camera.drag(*BOX)
    camera.hold(1)
    camera.glide_to(INSIDE_CUP)
    select_at(editor, INSIDE_CUP)
    camera.hold(0.6)
    vertices = np.array(outline(editor))
    camera.drag(vertices[np.linalg.norm(vertices - HANDLE_TIP, axis=1).argmin()], HANDLE_TIP)
    camera.hold(1.8)

    editor.page.keyboard.press("Escape")
    editor.pick_label("Object")
    editor.pick_smart_tool("point")
    camera.glide_to(SPOON)
    with answered(editor):
        editor.click(SPOON)
    editor.wait_for("Htx.annotationStore.selected.regions.at(-1).imageData")
    camera.hold(2)

    assert message(editor).count() == 0
    camera.save(GIF)
    print(f"\nWrote {GIF}, {GIF.stat().st_size // 1000} kB.")
    assert GIF.stat().st_size < MOST_BYTES
