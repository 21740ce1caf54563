"""A provider with no network in it: the object is the patch of one colour under the prompt.

`python -m support.fake_provider serve` runs the real command with it.
"""

import cv2
import numpy as np

from polysnap import Mask, Polygon
from polysnap.geometry.outlines import mask_to_polygons
from polysnap.options import DEFAULTS
from polysnap.providers.registry import Registry


class FakeProvider:
    def __init__(self, weights=None):
        self.last_call = None

    def mask(self, frame, prompt, options=DEFAULTS):
        self.last_call = frame, prompt, options
        clicks = [(click.x, click.y) for click in prompt.clicks if click.positive]
        seeds = [prompt.box.corners.mean(axis=0), *clicks] if prompt.box else clicks
        found = np.zeros(frame.rgb.shape[:2], np.uint8)
        for x, y in np.clip(np.reshape(seeds, (-1, 2)), 0, np.array(frame.size) - 1).astype(int):
            colour = frame.rgb[y, x].astype(float)
            found |= cv2.inRange(frame.rgb, colour - 30, colour + 30)
        left, top, width, height = cv2.boundingRect(found)
        return Mask(found[top : top + height, left : left + width] > 0, left, top, 0.9) if width else None

    def polygons(self, frame, prompt, options=DEFAULTS):
        mask = self.mask(frame, prompt, options)
        return mask_to_polygons(mask, options.detail) if mask else []

    def repair(self, frame, drag, options=DEFAULTS):
        """Adds a vertex just before the moved one."""
        self.last_call = frame, drag, options
        added = (drag.points[drag.index - 1] + drag.points[drag.index]) / 2
        return Polygon(np.insert(drag.points, drag.index, added, axis=0), 0.8)


if __name__ in ("__main__", "__mp_main__"):  # The second is the server's worker.
    Registry.load = lambda self, name, weights: FakeProvider()

if __name__ == "__main__":
    from ls_backend.commands.cli import app

    app()
