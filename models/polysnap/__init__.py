"""Boxes, clicks and vertex drags to polygons and masks, on arrays."""

from polysnap.errors import PolysnapError
from polysnap.frame import Frame
from polysnap.nn.process import tune_process
from polysnap.options import Options
from polysnap.prompts import Box, Click, Drag, Prompt
from polysnap.providers.interface import Provider
from polysnap.providers.registry import load
from polysnap.shapes import Mask, Polygon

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
    "load",
    "tune_process",
]
