"""A drag as the paper's correction: the moved vertex is fed in, and the model goes on clockwise from it."""

import numpy as np

from polysnap.geometry.crops import Crop
from polysnap.geometry.rings import is_simple, signed_area
from polysnap.geometry.splicing import undragged
from polysnap.paper.decoding import Pen
from polysnap.paper.grid import END, MAX_STEPS, chessboard, to_cells, to_unit
from polysnap.prompts import Drag
from polysnap.shapes import Points

REJOIN_CELLS = 1


def repaired(drag: Drag, pen: Pen, crop: Crop) -> Points:
    """New vertices up to where the old outline is rejoined, before the next pin. Failing that, the ring as dragged."""
    count, turn = len(drag.points), 1 if signed_area(undragged(drag)) >= 0 else -1
    # Clockwise from the vertex after the moved one, so that the moved one comes last.
    order = (drag.index + turn * np.arange(1, count + 1)) % count
    old = drag.points[order]
    cells = to_cells(crop.to_unit(old))
    # The furthest vertex that may be rejoined plays the first vertex, so that the end token leads to it.
    goal = min([(count - 1) // 2, *np.flatnonzero(np.isin(order, drag.pinned)).tolist()])
    for cell in [cells[goal], *cells[goal + 1 :][1 - MAX_STEPS :]]:
        if [cell] != pen.cells[-1:]:
            pen.add(int(cell))

    new: list[int] = []
    while len(new) < MAX_STEPS:
        gaps = chessboard(cells[: goal + 1], pen.choice)
        if pen.choice == END or gaps.min() <= REJOIN_CELLS:
            rejoined = goal if pen.choice == END else int(gaps.argmin())
            ring = np.vstack([crop.to_pixels(to_unit(new)), old[rejoined:]])[::turn]
            if is_simple(ring):
                # The ring starts where it did, if that vertex is still there.
                return np.roll(ring, -int((ring == drag.points[0]).all(1).argmax()), axis=0)
        if pen.choice in (END, *new):
            break
        new.append(pen.choice)
        pen.add(pen.choice)
    return drag.points
