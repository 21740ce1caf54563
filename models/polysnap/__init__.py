"""Boxes, clicks and vertex drags to polygons and masks, on arrays."""

from typing import TYPE_CHECKING

from polysnap.errors import PolysnapError
from polysnap.frame import Frame
from polysnap.nn.process import tune_process
from polysnap.options import Options
from polysnap.prompts import Box, Click, Drag, Prompt
from polysnap.providers.interface import Provider
from polysnap.providers.registry import load
from polysnap.shapes import Mask, Polygon

if TYPE_CHECKING:
    from polysnap.similar import find_similar

__all__ = [
    "Box",
    "Click",
    "Drag",
    "Frame",
    "Mask",
    "Options",
    "Polygon",
    "PolysnapError",
    "Prompt",
    "Provider",
    "find_similar",
    "load",
    "tune_process",
]


def __getattr__(name: str) -> object:
    """So that `import polysnap` does not import torch."""
    if name != "find_similar":
        raise AttributeError(f"module 'polysnap' has no attribute {name!r}")
    from polysnap.similar import find_similar

    return find_similar
