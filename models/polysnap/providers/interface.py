"""The interface that every segmenter has."""

from typing import Protocol

from polysnap.frame import Frame
from polysnap.options import DEFAULTS, Options
from polysnap.prompts import Drag, Prompt
from polysnap.shapes import Mask, Polygon


class Provider(Protocol):
    """Threads may share one provider. An answer depends on the arguments alone."""

    def polygons(self, frame: Frame, prompt: Prompt, options: Options = DEFAULTS) -> list[Polygon]:
        """One simple polygon inside the frame for each sizeable part of the object, the largest first."""

    def mask(self, frame: Frame, prompt: Prompt, options: Options = DEFAULTS) -> Mask | None:
        """The object's pixels, or None if nothing is there."""

    def repair(self, frame: Frame, drag: Drag, options: Options = DEFAULTS) -> Polygon:
        """The ring with the stretch around the moved vertex predicted again. Other vertices are returned as given."""
