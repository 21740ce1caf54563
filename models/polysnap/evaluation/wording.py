"""What the figures come to, in plain words, and what the terms in the tables mean."""

from statistics import fmean

from polysnap.evaluation.tables import Json

GOOD_IOU, POOR_IOU = 0.9, 0.5
FEW_OBJECTS = 30
FEWEST_IN_A_CLASS = 5

_TERMS = [
    (None, "True outline", "What a person drew or corrected. The model is measured against it."),
    (
        None,
        "IoU",
        "Intersection over union: the area that two outlines share, divided by the area that either covers. "
        "100% is a perfect match.",
    ),
    (None, "Standard error", "How much a mean would vary with other objects. A gap under twice this may be chance."),
    ("iou", "Exact box", "The tightest box round the true outline. People draw looser ones."),
    ("square_box", "SquareBox", "A baseline with no model: the box itself, at 80% of its width and height."),
    ("grabcut", "GrabCut", "A baseline with no learning, which tells object from background by colour."),
    ("drags", "Drag", "A simulated annotator moves one vertex onto the true edge, and the model repairs the outline."),
    ("clicks", "Click", "A simulated annotator clicks where the mask is most wrong, to add or to remove that part."),
    ("corrections", "Correction", "One change by a simulated annotator, who mends every error over the threshold."),
    ("corrections", "Threshold, T", "The error that is let pass, in cells of about a twentieth of the object's size."),
    ("corrections", "Speed-up", "The vertices of the true outline, divided by the corrections that replace them."),
]
"""Each with the table or method that uses it."""


def terms(summary: Json) -> dict[str, str]:
    shown = {None, *summary, *summary.get("iou", {}).get("methods", ())}
    return {term: meaning for needed, term, meaning in _TERMS if needed in shown}


def findings(summary: Json) -> list[str]:
    few = " That is few, so take the figures as rough." * (summary["objects"] < FEW_OBJECTS)
    found = [f"Measured on {_counted(summary['objects'], 'object')} in {_counted(summary['images'], 'image')}.{few}"]
    if "model" in summary.get("iou", {}).get("methods", ()):
        found += _from_a_box(summary["iou"], [row["iou"]["model"] for row in summary["per_object"]])
    for name, start in (("drags", "From a loosely drawn box"), ("clicks", "With no box")):
        if table := summary.get(name):
            short = 1 - table["at_goal_after"][-1]
            found.append(
                f"{start}, reaching {table['goal']:.0%} overlap takes {table['to_goal']:.1f} {name} on average."
                + f" {short:.0%} of the objects do not get there in {table['limit']}." * (short > 0)
            )
    return found


def _from_a_box(table: Json, ious: list[float]) -> list[str]:
    good, poor = fmean(iou >= GOOD_IOU for iou in ious), fmean(iou < POOR_IOU for iou in ious)
    found = [
        f"From a tight box, the model's outline overlaps the true one by {table['all']['model']:.0%} on average (IoU).",
        f"{good:.0%} of its outlines overlap by {GOOD_IOU:.0%} or more, and {poor:.0%} by less than {POOR_IOU:.0%}.",
    ]
    classes = {name: row["model"] for name, row in table["by_class"].items() if row["objects"] >= FEWEST_IN_A_CLASS}
    if len(classes) > 1:
        worst, *_, best = sorted(classes, key=classes.__getitem__)
        found.append(f"It does best on {best} ({classes[best]:.0%}) and worst on {worst} ({classes[worst]:.0%}).")
    return found


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
