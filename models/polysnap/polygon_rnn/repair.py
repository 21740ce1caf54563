"""A drag as the mask network's prompt, and its answer as the repaired ring."""

import math
from functools import partial

from polysnap.geometry.crops import Crop
from polysnap.geometry.rings import pairwise_distances
from polysnap.geometry.splicing import asked_for, drag_length, nearest_part, spliced, through, undragged
from polysnap.polygon_rnn.decoding import Decoder
from polysnap.prompts import Drag
from polysnap.segmenter.prompt_encoder import CropPrompt, coverage
from polysnap.shapes import Points

MISS = 0.04
"""Of the diagonal. A mask that is this much further from the vertex than it was dragged says nothing of that place."""
POINTS_BESIDE = 60
"""Of the traced edge, nearest to the vertex. Their mean doubt says how visible the edge is there."""
VISIBLE_DOUBT, TOUCHING = 0.012, 0.015
"""Of the diagonal. Beside a less visible edge, a repair takes only the changes that touch the vertex."""
SURE_DOUBT, THICK = 0.006, 0.005
"""Of the diagonal. Only beside so sure an edge does a repair go against the drag, and only to mend so thick an error.

These two and the two above were set on 1,450 simulated drags on held-out training photos.
"""


def drag_prompt(drag: Drag, crop: Crop) -> CropPrompt:
    pins = [*(index for index in drag.pinned if index != drag.index), drag.index]
    return CropPrompt(
        pins=crop.to_unit(drag.points[pins]),
        previous=coverage(crop.to_unit(drag.points)),
        undragged=coverage(crop.to_unit(undragged(drag))),
    )


def repaired(drag: Drag, decoder: Decoder) -> Points:
    part, pin = nearest_part(decoder.parts, drag.points) if decoder.parts else None, drag.points[drag.index]
    if part is None or pairwise_distances(pin[None], part).min() > drag_length(drag) + MISS * decoder.diagonal:
        return spliced(drag, None, lambda path: path)
    edge = decoder.edge(through(part, pin))
    beside = pairwise_distances(pin[None], edge.points)[0].argsort()[:POINTS_BESIDE]
    doubt = edge.doubts[beside].mean() / decoder.diagonal
    reach = math.inf if doubt < VISIBLE_DOUBT else TOUCHING * decoder.diagonal
    least_against = THICK * decoder.diagonal if doubt < SURE_DOUBT else math.inf
    return spliced(drag, asked_for(drag, edge.points, reach, least_against), partial(decoder.stretch, edge))
