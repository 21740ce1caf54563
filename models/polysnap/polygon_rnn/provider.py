from dataclasses import replace

import numpy as np

from polysnap.frame import Frame
from polysnap.geometry.crops import Crop
from polysnap.geometry.rings import is_simple
from polysnap.options import DEFAULTS, Options
from polysnap.polygon_rnn import repair
from polysnap.polygon_rnn.decoding import Decoder
from polysnap.polygon_rnn.weights import Networks
from polysnap.prompts import Drag, Prompt
from polysnap.segmenter.image_encoder import shared_encoder
from polysnap.segmenter.predictor import Adviser, MaskPrediction, MaskPredictor
from polysnap.shapes import Mask, Polygon


class PolygonRnnProvider:
    """The learned model. See `polysnap.Provider` for its methods."""

    def __init__(self, networks: Networks, adviser: Adviser | None = None) -> None:
        self.networks = networks
        self.observer = MaskPredictor(shared_encoder(next(networks.parameters()).device), networks.evidence, adviser)

    def polygons(self, frame: Frame, prompt: Prompt, options: Options = DEFAULTS) -> list[Polygon]:
        evidence = self.observer.observe(frame, prompt, options)
        if evidence is None:
            return []
        if prompt.box and not prompt.clicks:
            # A box says that something is there, so a faint object gets its likeliest outline.
            evidence = replace(evidence, logits=evidence.logits + max(0, 1 - evidence.logits.max()))
        return [Polygon(ring, evidence.score) for ring in self.decoder(frame, evidence, options).rings()]

    def mask(self, frame: Frame, prompt: Prompt, options: Options = DEFAULTS) -> Mask | None:
        evidence = self.observer.observe(frame, prompt, options)
        return evidence.mask() if evidence else None

    def repair(self, frame: Frame, drag: Drag, options: Options = DEFAULTS) -> Polygon:
        if repair.is_nudge(drag) and is_simple(drag.points):
            return Polygon(drag.points)
        crop = Crop.around(np.vstack([drag.points, drag.origin]), frame.size)
        evidence = self.observer.look(frame, crop, repair.drag_hints(drag, crop), options)
        return Polygon(repair.repaired(drag, self.decoder(frame, evidence, options)), evidence.score)

    def decoder(self, frame: Frame, evidence: MaskPrediction, options: Options) -> Decoder:
        features = self.observer.encoder.features(frame, evidence.crop)
        return Decoder(self.networks.rnn, features, evidence, options.detail)
