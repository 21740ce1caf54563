"""Classes that are learnt from labelled pictures with no training run, and proposed in others."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import permutations

import numpy as np
import shapely

from polysnap.errors import PolysnapError
from polysnap.frame import Frame
from polysnap.options import DEFAULTS, Options
from polysnap.similar.candidates import detected
from polysnap.similar.detector import shipped_detector
from polysnap.similar.features import Tiling, encoded
from polysnap.similar.grid import Area
from polysnap.similar.kind import Kind, Patches, relative_sides, spread
from polysnap.similar.labelled import LabelledPicture
from polysnap.similar.outlines import OutlinesBoxes
from polysnap.similar.suggestions import THRESHOLD, Suggestions, check_threshold, suggested

FEWEST_EXAMPLES = 3
"""A label with fewer objects is not proposed."""
MOST_PICTURES, MOST_PATCHES = 60, 6000
"""That one class is learnt from."""


class Classes:
    """Threads may share one once its pictures are added. It keeps the newest 60 pictures of each label."""

    def __init__(self, pictures: Iterable[LabelledPicture] = ()) -> None:
        self.counts = Counter[str]()
        """How many objects of each label were added."""
        self._pictures: list[LabelledPicture] = []
        self._nested: set[frozenset[str]] = set()
        self._kinds: dict[str, Kind] | None = None
        for picture in pictures:
            self.add(picture)

    def add(self, picture: LabelledPicture) -> None:
        self.counts.update({label: len(areas) for label, areas in picture.objects.items()})
        pairs = permutations(picture.objects.items(), 2)
        self._nested |= {frozenset([inner, outer]) for (inner, a), (outer, b) in pairs if _lie_within(a, b)}
        seen, kept = Counter[str | None](), []
        for each in [picture, *reversed(self._pictures)]:
            labels: list[str | None] = [*each.objects] or [None]
            seen.update(labels)
            if any(seen[label] <= MOST_PICTURES for label in labels):
                kept.append(each)
        self._pictures, self._kinds = kept[::-1], None

    @property
    def labels(self) -> list[str]:
        """Those that are proposed."""
        return sorted(label for label, count in self.counts.items() if count >= FEWEST_EXAMPLES)

    def propose(
        self,
        frame: Frame,
        provider: OutlinesBoxes,
        options: Options = DEFAULTS,
        threshold: float = THRESHOLD,
    ) -> Suggestions:
        """Outlines overlap only if their labels did in the labelled pictures, as a lesion lies on a leaf."""
        check_threshold(threshold)
        if not self.labels:
            raise PolysnapError(f"A label needs {FEWEST_EXAMPLES} outlined objects before it can be proposed.")
        if (kinds := self._kinds) is None:
            kinds = self._kinds = {label: kind_in(self._pictures, label) for label in self.labels}
        patches = np.quantile([np.prod(each.features.patches.shape[:2]) for each in self._pictures], 0.6)
        features, candidates = encoded(frame, Tiling.of(frame.size, float(patches))), []
        for label, kind in kinds.items():
            candidates += detected(shipped_detector(), label, kind, features)
        return suggested(frame, candidates, provider, options, threshold, nested=self._nested)


def kind_in(pictures: Sequence[LabelledPicture], label: str) -> Kind:
    """Each picture gives as many patches. All that is not labelled so counts against."""
    having = [each for each in pictures if label in each.objects][-MOST_PICTURES:]
    used = having + [each for each in pictures if label not in each.objects][-MOST_PICTURES // 2 :]
    share, parts = min(MOST_PATCHES // len(used), 400) // 3, []
    for picture in used:
        others = [area for name, areas in picture.objects.items() if name != label for area in areas]
        patches = Patches.of(picture.features, picture.objects.get(label, []), others)
        is_background = patches.inside < 0.15
        groups = ~is_background, patches.against, is_background & ~patches.against
        chosen = np.concatenate([spread(each, share) for each in groups])
        parts.append(patches._replace(against=is_background).at(chosen))
    sides = [relative_sides(each.objects[label], each.features.grid.frame_size) for each in having]
    return Kind.of(Patches.joined(parts), np.vstack(sides))


def _lie_within(inner: list[Area], outer: list[Area]) -> bool:
    """Whether most do."""
    shares = shapely.area(shapely.intersection(inner, shapely.union_all(outer))) / shapely.area(inner)
    return bool((shares > 0.7).mean() > 0.5)
