"""One HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files

import cv2
import numpy as np
from jinja2 import Environment, StrictUndefined

from polysnap.evaluation.run import Result
from polysnap.evaluation.sections import percent, sections
from polysnap.evaluation.tables import Json
from polysnap.evaluation.wording import findings, terms
from polysnap.io.overlay import CYAN, Colour, overlay

WORST_CASES, PICTURE_SIDE, CONTEXT = 12, 300, 0.25
TRUTH_COLOUR: Colour = (255, 190, 0)


def html_report(summary: Json, results: Sequence[Result], settings: dict[str, str], notes: Sequence[str] = ()) -> str:
    """`settings` say what was measured, and `notes` what a reader of the summary must know."""
    outlined = (each for each in results if "model" in each.ious)
    worst = sorted(outlined, key=lambda each: each.ious["model"])[:WORST_CASES]
    pages = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = pages.from_string((files(__package__) / "report.html").read_text("utf-8"))
    return template.render(
        findings=[*findings(summary), *notes],
        terms=terms(summary),
        settings=settings,
        sections=sections(summary),
        worst=[(each, percent(each.ious["model"]), _picture(each)) for each in worst],
        model_colour=CYAN,
        truth_colour=TRUTH_COLOUR,
    )


def _picture(result: Result) -> str:
    """A base64 JPEG of the object's surroundings, with the true mask and the model's polygons."""
    corner, size = np.reshape(result.bounds, (2, 2))
    reach = size.max() * (0.5 + CONTEXT)
    low, high = np.clip([corner + size / 2 - reach, corner + size / 2 + reach], 0, result.instance.size).astype(int)
    window = np.s_[low[1] : high[1], low[0] : high[0]]
    scale = PICTURE_SIDE / (high - low).max()
    shown = np.ceil((high - low) * scale).astype(int)
    smoothing = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    rgb = np.asarray(cv2.resize(result.instance.rgb()[window], shown.tolist(), interpolation=smoothing), np.uint8)
    truth = result.instance.mask()[window].astype(np.uint8)
    truth_shown = np.asarray(cv2.resize(truth, shown.tolist(), interpolation=cv2.INTER_NEAREST_EXACT), np.bool_)
    rgb = overlay(rgb, masks=[truth_shown], colour=TRUTH_COLOUR, opacity=0.25)
    rgb = overlay(rgb, [(ring - low) * shown / (high - low) for ring in result.rings], opacity=0)
    _, jpeg = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])
    return b64encode(jpeg.tobytes()).decode()
