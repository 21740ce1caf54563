from dataclasses import replace

import numpy as np

from polysnap.frame import Frame
from polysnap.geometry.borders import mask_beside, polygons_beside, true_neighbours
from polysnap.geometry.crops import Crop
from polysnap.geometry.rings import is_simple
from polysnap.geometry.splicing import is_nudge
from polysnap.options import DEFAULTS, Options
from polysnap.polygon_rnn import repair
from polysnap.polygon_rnn.decoding import Decoder
from polysnap.polygon_rnn.networks import Networks
from polysnap.prompts import Box, Drag, Prompt
from polysnap.segmenter.image_encoder import shared_encoder
from polysnap.segmenter.inference import CropModel
from polysnap.segmenter.prediction import MaskPrediction
from polysnap.segmenter.predictor import DepthFusion, MaskPredictor
from polysnap.segmenter.prompt_encoder import CropPrompt
from polysnap.shapes import Mask, Polygon


class PolygonRnnProvider:
    """The learned model. See `polysnap.Provider` for its methods."""

    def __init__(self, networks: Networks, depth: DepthFusion | None = None) -> None:
        self.networks = networks
        encoder = shared_encoder(next(networks.parameters()).device, networks.adapters)
        self.model = CropModel(encoder, networks.mask_network)
        # For repairs and crowds. The edge head is a ninth of their time, and on held-out photos adds no IoU to them.
        self.quick_model = CropModel(encoder, networks.mask_network, with_edge_head=False)
        self.predictor = MaskPredictor(self.model, depth)

    def polygons(self, frame: Frame, prompt: Prompt, options: Options = DEFAULTS) -> list[Polygon]:
        prompt = replace(prompt, neighbours=true_neighbours(prompt))
        prediction = self.predictor.predict(frame, prompt, options)
        if prediction is None:
            return []
        prediction = _never_empty(prediction) if prompt.box and not prompt.clicks else prediction
        return polygons_beside(self._outlined(frame, prediction, options), prompt.neighbours)

    def polygons_in(self, frame: Frame, crop: Crop, box: Box, options: Options) -> list[Polygon]:
        """In a crop of the caller's choice, so that many boxes can share its encoding."""
        prediction = self.quick_model.predict(frame, crop, CropPrompt(box=crop.to_unit(box.corners)))
        return self._outlined(frame, _never_empty(self.predictor.settled(frame, prediction, options)), options)

    def mask(self, frame: Frame, prompt: Prompt, options: Options = DEFAULTS) -> Mask | None:
        prompt = replace(prompt, neighbours=true_neighbours(prompt))
        prediction = self.predictor.predict(
            frame, prompt, options, lambda found: self.decoder(frame, found, options).sharpened()
        )
        mask = prediction.mask() if prediction else None
        return mask_beside(mask, prompt.neighbours, frame.size) if mask else None

    def repair(self, frame: Frame, drag: Drag, options: Options = DEFAULTS) -> Polygon:
        if is_nudge(drag) and is_simple(drag.points):
            return drag.unrepaired()
        crop = Crop.around(np.vstack([drag.points, drag.origin]), frame.size)
        prediction = self.quick_model.predict(frame, crop, repair.drag_prompt(drag, crop), drag.hypothesis)
        prediction = self.predictor.settled(frame, prediction, options)
        return Polygon(repair.repaired(drag, self.decoder(frame, prediction, options)), prediction.score)

    def decoder(self, frame: Frame, prediction: MaskPrediction, options: Options) -> Decoder:
        return Decoder(self.networks.rnn, frame, prediction, options.detail)

    def _outlined(self, frame: Frame, prediction: MaskPrediction, options: Options) -> list[Polygon]:
        return [Polygon(ring, prediction.score) for ring in self.decoder(frame, prediction, options).rings()]


def _never_empty(prediction: MaskPrediction) -> MaskPrediction:
    """A box says that something is there, so a faint object gets its likeliest outline."""
    return replace(prediction, logits=prediction.logits + max(0, 1 - prediction.logits.max()))
