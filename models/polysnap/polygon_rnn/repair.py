"""A drag as the mask network's prompt, and its answer as the repaired ring."""

from functools import partial

from polysnap.geometry.crops import Crop
from polysnap.geometry.rings import pairwise_distances
from polysnap.geometry.splicing import drag_length, nearest_part, one_way, spliced, through, undragged
from polysnap.polygon_rnn.decoding import Decoder
from polysnap.prompts import Drag
from polysnap.segmenter.prompt_encoder import CropPrompt, coverage
from polysnap.shapes import Points

MISS = 0.04
"""Of the diagonal. A mask that is this much further from the vertex than it was dragged says nothing of that place."""
SURE_DOUBT, POINTS_BESIDE = 0.006, 60
"""Of the diagonal. Beside a less sure edge, a repair only adds or only cuts, as the drag does.

On held-out COCO photos that rule doubles a repair's gain, and halves the share that do harm.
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
    is_sure = edge.doubts[beside].mean() < SURE_DOUBT * decoder.diagonal
    return spliced(drag, edge.points if is_sure else one_way(drag, edge.points), partial(decoder.stretch, edge))
