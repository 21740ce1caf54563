"""The summary as people read it: headed tables of text, and the curves beside them."""

import math
from dataclasses import dataclass

from polysnap.evaluation.tables import Json

METHOD_NAMES = {"model": "Model", "square_box": "SquareBox", "grabcut": "GrabCut"}


@dataclass(frozen=True)
class Chart:
    """`lines` are (x, percent) points by name, and `ticks` the labels of the x axis by place."""

    x_label: str
    y_label: str
    ticks: dict[float, str]
    lines: dict[str, list[tuple[float, float]]]


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    chart: Chart | None = None


def sections(summary: Json) -> list[Section]:
    found = []
    if "iou" in summary:
        found += [_iou_by_class(summary["iou"]), _iou_by_size(summary["iou"])]
    if "corrections" in summary:
        found.append(_corrections(summary["corrections"]))
        if len(summary["corrections"]["by_class"]) > 1:
            found.append(_corrections_by_class(summary["corrections"]))
    if "drags" in summary:
        found.append(_effort(summary["drags"], "Drags", "From a loosely drawn box, on objects in one piece."))
    if "clicks" in summary:
        found.append(_effort(summary["clicks"], "Clicks", "With no box; each goes where the error is deepest."))
    return found


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def _iou_cells(table: Json, row: Json) -> list[str]:
    return [str(row.get("objects", "")), *(percent(row[method]) for method in table["methods"])]


def _iou_header(table: Json, first: str) -> list[str]:
    return [first, "Objects", *(METHOD_NAMES[method] for method in table["methods"])]


def _iou_by_class(table: Json) -> Section:
    rows = list(table["by_class"].items())
    if len(rows) > 1:
        rows += [("Mean of classes", table["mean_of_classes"]), ("All objects", table["all"])]
    rows.append(("Standard error", table["standard_error"]))
    cells = [[name, *_iou_cells(table, row)] for name, row in rows]
    return Section("IoU by class", "In percent, from the exact box.", _iou_header(table, "Class"), cells)


def _iou_by_size(table: Json) -> Section:
    rows = table["by_size"]
    names = [f"{row['from']}-{row['below'] - 1}" if row["below"] else f"{row['from']}+" for row in rows]
    lines: dict[str, list[tuple[float, float]]] = {
        METHOD_NAMES[method]: [(place, 100 * row[method]) for place, row in enumerate(rows)]
        for method in table["methods"]
    }
    return Section(
        "IoU by size",
        "By the box's longer side, in pixels.",
        _iou_header(table, "Size"),
        [[name, *_iou_cells(table, row)] for name, row in zip(names, rows, strict=True)],
        Chart("Longer side, pixels", "IoU, %", dict(enumerate(names)), lines),
    )


def _corrections(table: Json) -> Section:
    overall = table["all"]
    thresholds = overall["thresholds"]
    note = (
        "An error is corrected if it is over the threshold, in cells of a 28 x 28 grid. "
        f"The speed-up is the true outlines' {overall['true_vertices']:.1f} vertices over the corrections."
    )
    if table["by_drags"]:
        note += " Corrections are drags, and errors are measured to the outline, which is more lenient than the paper."
    if table["traced_objects"]:
        note += f" {table['traced_objects']} objects came as masks, so theirs are vertices of fitted polygons."
    rows = [["None", "0", percent(overall["unaided_iou"]), ""]]
    for row in thresholds:
        speed_up = f"{row['speed_up']:.1f}" if row["speed_up"] else ""
        rows.append([str(row["threshold"]), f"{row['corrections']:.2f}", percent(row["iou"]), speed_up])
    line = [(0, 100 * overall["unaided_iou"]), *((row["corrections"], 100 * row["iou"]) for row in thresholds[::-1])]
    chart = Chart("Corrections", "IoU, %", _whole_ticks(max(x for x, _ in line)), {"Model": line})
    return Section("Annotator in the loop", note, ["Threshold", "Corrections", "IoU", "Speed-up"], rows, chart)


def _corrections_by_class(table: Json) -> Section:
    header = ["Class", "Objects", *(f"T={row['threshold']}" for row in table["all"]["thresholds"])]
    rows = [
        [
            name,
            str(each["objects"]),
            *(f"{row['corrections']:.1f}, {percent(row['iou'])}" for row in each["thresholds"]),
        ]
        for name, each in table["by_class"].items()
    ]
    return Section("Annotator in the loop, by class", "Corrections and IoU at each threshold.", header, rows)


def _effort(table: Json, steps: str, protocol: str) -> Section:
    goal = f"{table['goal']:.0%} IoU"
    rows = [
        ["Objects", str(table["objects"])],
        [f"{steps} to {goal}", f"{table['to_goal']:.2f}"],
        ["Standard error", f"{table['standard_error']:.2f}"],
        [f"Short of it after {table['limit']}, %", percent(1 - table["at_goal_after"][-1])],
        *([f"IoU after {step}", percent(iou)] for step, iou in enumerate(table["iou_after"]) if step or iou),
    ]
    lines: dict[str, list[tuple[float, float]]] = {
        name: [(step, 100 * share) for step, share in enumerate(table[key])]
        for name, key in (("Mean IoU", "iou_after"), (f"Objects at {goal}", "at_goal_after"))
    }
    note = f"{protocol} An object that never gets there counts as {table['limit']}."
    return Section(steps, note, ["Figure", "Value"], rows, Chart(steps, "%", _whole_ticks(table["limit"]), lines))


def _whole_ticks(largest: float) -> dict[float, str]:
    step = max(1, math.ceil(largest / 10))
    return {place: str(place) for place in range(0, max(1, math.ceil(largest)) + step, step)}
