"""Objects' results to tables, as plain JSON values."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean, pstdev
from typing import Any

from polysnap.evaluation import clicks, drags
from polysnap.evaluation.corrections import THRESHOLDS
from polysnap.evaluation.run import Result

Json = dict[str, Any]
FORMAT_VERSION = 1
SIZES = (0, 28, 56, 112, 224, 448, 896)
"""Where each size class starts, by the box's longer side in pixels. The paper counts in multiples of 28."""


def summarise(results: Sequence[Result]) -> Json:
    """A table is there only if some object was measured for it."""
    tables = {
        "iou": _iou_table([each for each in results if each.ious]),
        "corrections": _corrections_table([each for each in results if each.corrected]),
        "drags": _effort([each.drag_ious for each in results], drags.GOAL, drags.MAX_DRAGS, drags.ALWAYS_MADE),
        "clicks": _effort([each.click_ious for each in results], clicks.GOAL, clicks.MAX_CLICKS, clicks.ALWAYS_MADE),
    }
    return {
        "format_version": FORMAT_VERSION,
        "objects": len(results),
        "images": len({each.instance.image for each in results}),
        **{name: table for name, table in tables.items() if table},
        "per_object": [_object_row(each) for each in results],
    }


def _by_class(results: Sequence[Result]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[result.instance.category].append(result)
    return dict(sorted(groups.items()))


def _mean_ious(results: Sequence[Result]) -> Json:
    return {"objects": len(results), **{name: fmean(each.ious[name] for each in results) for name in results[0].ious}}


def _iou_table(results: Sequence[Result]) -> Json | None:
    if not results:
        return None
    methods = list(results[0].ious)
    by_class = {name: _mean_ious(group) for name, group in _by_class(results).items()}
    by_size = []
    for low, high in zip(SIZES, (*SIZES[1:], None), strict=True):
        if group := [each for each in results if low <= max(each.bounds[2:]) < (high or float("inf"))]:
            by_size.append({"from": low, "below": high, **_mean_ious(group)})
    return {
        "methods": methods,
        "all": _mean_ious(results),
        "standard_error": {name: _standard_error([each.ious[name] for each in results]) for name in methods},
        "mean_of_classes": {name: fmean(row[name] for row in by_class.values()) for name in methods},
        "by_class": by_class,
        "by_size": by_size,
    }


def _corrections_table(results: Sequence[Result]) -> Json | None:
    if not results:
        return None
    return {
        "by_drags": any(each.corrected.by_drags for each in results if each.corrected),
        "traced_objects": sum(not each.instance.rings for each in results),
        "all": _corrections(results),
        "by_class": {name: _corrections(group) for name, group in _by_class(results).items()},
    }


def _corrections(results: Sequence[Result]) -> Json:
    runs = [each.corrected for each in results if each.corrected]
    vertices = fmean(run.true_vertices for run in runs)
    rows = []
    for threshold in THRESHOLDS:
        count, iou = fmean(run.counts[threshold] for run in runs), fmean(run.ious[threshold] for run in runs)
        speed_up = vertices / count if count else None
        rows.append({"threshold": threshold, "corrections": count, "iou": iou, "speed_up": speed_up})
    unaided = fmean(run.unaided_iou for run in runs)
    return {"objects": len(runs), "true_vertices": vertices, "unaided_iou": unaided, "thresholds": rows}


def _effort(all_runs: Sequence[list[float] | None], goal: float, limit: int, always_made: int) -> Json | None:
    """Each run is the IoU before any drag or click, and after each."""
    runs = [ious for ious in all_runs if ious]
    if not runs:
        return None
    counts = [drags.steps_to(goal, ious, limit) for ious in runs]
    return {
        "objects": len(runs),
        "goal": goal,
        "limit": limit,
        "to_goal": fmean(counts),
        "standard_error": _standard_error(counts),
        "iou_after": [fmean(ious[step] for ious in runs) for step in range(always_made + 1)],
        "at_goal_after": [fmean(max(ious[: step + 1]) >= goal for ious in runs) for step in range(limit + 1)],
    }


def _standard_error(values: Sequence[float]) -> float:
    return pstdev(values) / math.sqrt(len(values))


def _object_row(result: Result) -> Json:
    figures = {
        "iou": result.ious,
        "corrections": asdict(result.corrected) if result.corrected else None,
        "drag_ious": result.drag_ious,
        "click_ious": result.click_ious,
    }
    return {
        "image": str(result.instance.image),
        **({"source": result.instance.source} if result.instance.source else {}),
        "class": result.instance.category,
        "box": list(result.bounds),
        **{name: value for name, value in figures.items() if value},
    }
