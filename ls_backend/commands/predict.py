from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ls_backend.commands.console import plain_errors


class Shape(StrEnum):
    POLYGON = "polygon"
    MASK = "mask"


def predict(
    image: Annotated[Path, typer.Argument(help="The photo.")],
    box: Annotated[list[str] | None, typer.Option(metavar="X,Y,WIDTH,HEIGHT", help="One for each object.")] = None,
    point: Annotated[list[str] | None, typer.Option(metavar="X,Y", help="A point on the object. Repeatable.")] = None,
    negative: Annotated[list[str] | None, typer.Option(metavar="X,Y", help="A point off it. Repeatable.")] = None,
    depth: Annotated[Path | None, typer.Option(help="Its depth file. With no prompt, finds the nearest thing.")] = None,
    disparity: Annotated[bool, typer.Option("--disparity", help="In the depth file, near is large.")] = False,
    shape: Annotated[Shape, typer.Option(help="What to print. A mask is COCO's RLE.")] = Shape.POLYGON,
    overlay: Annotated[Path | None, typer.Option(help="Also draw the answer into this picture file.")] = None,
    provider: Annotated[str, typer.Option(help="auto, polygon-rnn or fcm-eccl.")] = "auto",
    detail: Annotated[float, typer.Option(help="A factor on the number of vertices, from 0.25 to 4.")] = 1.0,
    weights: Annotated[Path | None, typer.Option(help="A file from `polysnap train`.")] = None,
) -> None:
    """Outline objects in one photo, and print JSON.

    Coordinates are pixels from the top left of the photo as a viewer shows it.
    """
    import json

    from ls_backend.commands.one_picture import as_json, check_overlay_path, find_objects, parse_prompts, save_overlay
    from ls_backend.media.disk import read_frame
    from polysnap import Options

    with plain_errors():
        options, frame = Options(detail=detail), read_frame(image, depth, disparity)
        prompts = parse_prompts(box or [], point or [], negative or [], frame)
        if overlay:
            check_overlay_path(overlay, [image, *([depth] if depth else [])])
        objects = find_objects(frame, prompts, provider, weights, options, as_mask=shape is Shape.MASK)
        typer.echo(json.dumps(as_json(objects, frame.size, as_mask=shape is Shape.MASK)))
        if overlay:
            save_overlay(overlay, frame, objects)
