"""Tells what holds boxes, where it is not a YOLO folder."""

import re
from collections.abc import Iterable
from pathlib import Path

from polysnap import PolysnapError
from polysnap.errors import naming

TO_COCO = "which `convert` does not read. Export them as COCO or YOLO"
OTHER_FORMATS = {
    rb"<annotation[\s>]": f"Pascal VOC annotations, {TO_COCO}",
    rb"<annotations[\s>]": f"CVAT's XML annotations, {TO_COCO}",
    rb'^[^\[]*"shapes"\s*:\s*\[': f"labelme annotations, {TO_COCO}",
    rb'^\W*\[\s*\{[^\[]*"(annotations|annotator)"\s*:': "Label Studio's tasks. Convert their project, with --project",
}
"""By what their files start with."""


def coco_files(files: Iterable[Path]) -> list[Path]:
    """Raises if there is none, but annotations in a format that is known and not read."""
    found, refusal = [], None
    for file in files:
        if file.suffix.lower() in (".json", ".xml"):
            with naming(file):
                content = file.read_bytes().replace(b"\0", b"")  # Which makes UTF-16 legible too.
            if kind := next((kind for mark, kind in OTHER_FORMATS.items() if re.search(mark, content[:4096])), None):
                refusal = refusal or PolysnapError(f"{file} holds {kind}.")
            elif b'"images"' in content and b'"annotations"' in content:
                found.append(file)
    if refusal and not found:
        raise refusal
    return found
