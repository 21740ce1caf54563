"""Snapshots of the RealSense Viewer, whose depth is a file with no header and a CSV file that describes it."""

import re
from io import BytesIO
from pathlib import Path

import numpy as np

from polysnap import PolysnapError
from polysnap.errors import naming

RAW = ".raw"


def metadata_of(frame: Path) -> Path:
    return frame.with_name(f"{frame.stem}_metadata.csv")


def raw_as_npy(raw: Path) -> bytes:
    metadata = metadata_of(raw)
    if not metadata.exists():
        raise PolysnapError(f"A .raw file does not give its size, and {metadata.name} is not beside it.")
    with naming(metadata):
        text = metadata.read_text("utf-8-sig", "replace")
    sides = [re.search(rf"(?i)resolution {axis}\W+(\d+)", text) for axis in "xy"]
    if not (sides[0] and sides[1] and "Z16" in text.upper()):
        raise PolysnapError(f"{metadata.name} does not give the format Z16, with a Resolution x and a Resolution y.")
    width, height = int(sides[0][1]), int(sides[1][1])
    if raw.stat().st_size != 2 * width * height:
        raise PolysnapError(f"{raw.name} does not hold the {width} x {height} pixels that {metadata.name} gives.")
    file = BytesIO()
    np.save(file, np.fromfile(raw, "<u2").reshape(height, width))
    return file.getvalue()
