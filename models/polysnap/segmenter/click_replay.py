"""Each click corrects the answer to those before it, as the annotator saw it. A cold cache replays them."""

from collections.abc import Callable, Hashable
from functools import partial

from polysnap.cache import BoundedCache
from polysnap.prompts import Click
from polysnap.segmenter.prediction import ExactPrediction, MaskPrediction

Step = Callable[[tuple[Click, ...], MaskPrediction | None], MaskPrediction]
"""From the clicks so far, and the answer before the last of them, to the next answer."""

CACHE_BYTES = 64 << 20


def _size_of(prediction: MaskPrediction) -> int:
    exact = prediction.exact if isinstance(prediction, ExactPrediction) else None
    return 3 * prediction.logits.nbytes + (exact.pixels.nbytes if exact else 0)


class ClickReplay:
    def __init__(self) -> None:
        self._answers = BoundedCache[MaskPrediction](CACHE_BYTES, _size_of)

    def answer(self, key: Hashable, clicks: tuple[Click, ...], first: int, step: Step) -> MaskPrediction:
        """After all the clicks, starting with `first` of them. `key` stands for all else that `step` depends on."""
        # Only the newest answer that is kept is touched, so that an object takes one place however long its chain.
        known = next(
            (count for count in range(len(clicks), first, -1) if (key, clicks[:count]) in self._answers), first
        )
        earlier = partial(self.before, key, clicks[:known], first, step)
        answer = self._answers.get((key, clicks[:known]), lambda: step(clicks[:known], earlier()))
        for count in range(known + 1, len(clicks) + 1):
            answer = self._answers.get((key, clicks[:count]), partial(step, clicks[:count], answer))
        return answer

    def before(self, key: Hashable, clicks: tuple[Click, ...], first: int, step: Step) -> MaskPrediction | None:
        """The answer that the last click corrects."""
        return self.answer(key, clicks[:-1], first, step) if len(clicks) > first else None
