import numpy as np
from annotator import tables_by_setup

import polysnap
from polysnap import Box, Click, Drag, Frame, Prompt
from polysnap.io.pictures import decode_picture
from polysnap.rgbd.depth_files import read_depth
from polysnap.rgbd.nearest import nearest_object


def calls(plan, _):
    return tables_by_setup(PythonDoor(), plan, "Python")


class PythonDoor:
    """Takes arrays, so decoding is not timed. Brushes stay arrays."""

    def __init__(self):
        self._decoded = {}

    def open(self, photo, setup):
        if photo.jpeg not in self._decoded:
            depth = read_depth(photo.depth_png, photo.size) if photo.depth_png else None
            self._decoded = {photo.jpeg: (decode_picture(photo.jpeg), depth)}
        self.frame, self.provider = Frame(*self._decoded[photo.jpeg]), polysnap.load(setup.provider)
        polysnap.tune_process()
        self.scale = np.divide(photo.size, 100)

    def outline(self, bounds):
        polygons = self.provider.polygons(self.frame, self._box(bounds))
        return polygons[0].points / self.scale if polygons else None

    def paint(self, bounds):
        self.provider.mask(self.frame, self._box(bounds))

    def drag(self, ring, index, origin):
        self.provider.repair(self.frame, Drag(ring * self.scale, index, tuple(origin * self.scale), (index,)))

    def click(self, points, previous):
        clicks = tuple(Click(*point * self.scale) for point in points)
        return self.provider.mask(self.frame, Prompt(None, clicks, previous))

    def nearest(self):
        nearest_object(self.frame)

    def _box(self, bounds):
        low, high = np.reshape(bounds, (2, 2)) * self.scale
        return Prompt(Box(*low, *(high - low)))
