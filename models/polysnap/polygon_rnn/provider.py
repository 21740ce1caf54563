from dataclasses import replace
from pathlib import Path

import numpy as np

from polysnap.frame import Frame
from polysnap.geometry import is_simple
from polysnap.options import DEFAULTS, Options
from polysnap.polygon_rnn import repair, runtime
from polysnap.polygon_rnn.crop import Crop
from polysnap.polygon_rnn.decoding import Decoder
from polysnap.polygon_rnn.encoder import shared_encoder
from polysnap.polygon_rnn.observer import Evidence, Observer
from polysnap.polygon_rnn.weights import load_weights
from polysnap.prompts import Drag, Prompt
from polysnap.shapes import Mask, Polygon


class PolygonRnnProvider:
    """The learned model. See `polysnap.Provider` for its methods."""

    def __init__(self, weights: Path | None = None) -> None:
        runtime.tune_process()
        device = runtime.best_device()
        self.networks = load_weights(weights).for_serving(device)
        self.observer = Observer(shared_encoder(device), self.networks.evidence)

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

    def decoder(self, frame: Frame, evidence: Evidence, options: Options) -> Decoder:
        features = self.observer.encoder.features(frame, evidence.crop)
        return Decoder(self.networks.rnn, features, evidence, options.detail)
