"""What one annotator does on one photo. A door takes positions in percent, and turns them into calls."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from table import Table

DRAGS, LATER_CLICKS = 4, 2
PULL = 0.15
"""Of a vertex's distance from the middle of its outline."""


@dataclass(frozen=True)
class Setup:
    provider: str = "auto"
    with_depth: bool = False

    def __str__(self):
        return f"`{self.provider}`{' with depth' * self.with_depth}"


SHARES_OF_REPEATS = {
    Setup(): 1,
    Setup("auto", with_depth=True): 1 / 2,
    Setup("polygon-rnn"): 1 / 6,  # Without depth, `auto` is this very model.
    Setup("fcm-eccl"): 1 / 3,
    Setup("fcm-eccl", with_depth=True): 1 / 2,
}


def tables_by_setup(door, plan, title):
    for setup, share in SHARES_OF_REPEATS.items():
        table, runs = Table(f"{title}, {setup}"), list(plan.runs(share, setup.with_depth))
        annotate(door, runs[0][1], setup, partial(Table("Warm-up").timing, column=""))
        for column, photo in runs:
            annotate(door, photo, setup, partial(table.timing, column=column))
        yield table


def annotate(door, photo, setup, timing):
    """`timing(feature)` times a block. Every prompt differs from those before it, so no answer is a cached one."""
    first, second = photo.objects
    door.open(photo, setup)
    with timing("Box on a new image"):
        ring = door.outline(first)
    with timing("Later box, another object"):
        door.outline(second)
    with timing("Later box, same object"):
        door.outline(np.add(first, 0.2))
    with timing("Later box, as a brush"):
        door.paint(np.add(first, 0.1))
    if ring is not None:
        for index, target in pulls(ring):
            with timing("Drag"):
                door.drag(np.vstack([ring[:index], target, ring[index + 1 :]]), index, ring[index])

    door.open(photo, setup)
    clicks, mask = clicks_on(first), None
    for count in range(1, len(clicks) + 1):
        with timing("Later click" if count > 1 else "Click on a new image"):
            mask = door.click(clicks[:count], mask)

    if setup == Setup("fcm-eccl", with_depth=True):
        door.open(photo, setup)
        with timing("Nearest object on a new image"):
            door.nearest()


def pulls(ring):
    """Vertices all round the ring, and where each is dragged."""
    for index in np.linspace(0, len(ring), DRAGS, endpoint=False).astype(int).tolist():
        yield index, ring[index] + PULL * (ring.mean(axis=0) - ring[index])


def clicks_on(bounds):
    low, high = np.reshape(bounds, (2, 2))
    return [tuple((low + share * (high - low)).tolist()) for share in np.linspace(0.5, 0.3, 1 + LATER_CLICKS)]
