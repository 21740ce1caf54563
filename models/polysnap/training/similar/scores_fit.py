"""Fits the scores, on pictures that the detector has not learnt from, with a provider's own outlines."""

from typing import NamedTuple

import numpy as np
import shapely

from polysnap.options import DEFAULTS
from polysnap.rgbd.arrays import Floats
from polysnap.rgbd.logistic import Logistic, NamedCues, fit_logistic, stack_cues
from polysnap.similar.candidates import detected
from polysnap.similar.detector import shipped_detector
from polysnap.similar.outlines import OutlinesBoxes
from polysnap.similar.scoring import Outlined, cues_of
from polysnap.similar.suggestions import ious, outlines_of, without_overlaps
from polysnap.training.similar.episodes import Episode

RIDGE, MOST_OUTLINES = 1e-2, 24
"""The ridge was chosen by five-fold cross-validation on 48 searches."""


class Judged(NamedTuple):
    """An episode's outlines: their cues, and each one's best IoU with a wanted object."""

    cues: list[NamedCues]
    ious: Floats


def outlines_in(episode: Episode, provider: OutlinesBoxes) -> list[Outlined]:
    """Of a crowd, only the candidates in one corner, since few crops hold those."""
    candidates = detected(shipped_detector(), "object", episode.kind, episode.features.in_float32(), episode.coverage)
    nearest = sorted(candidates, key=lambda each: each.box.sum())[:MOST_OUTLINES]
    return outlines_of(episode.source.read().frame, nearest, provider, DEFAULTS, 0, episode.examples)


def judged(episode: Episode, outlines: list[Outlined]) -> Judged:
    """Outlines that would be dropped as duplicates, or that lie in an unlabelled crowd, teach nothing."""
    cues, best, unsure = [], [], shapely.union_all(episode.unsure)
    for each, left, _ in without_overlaps(outlines, [each.candidate.objectness for each in outlines], episode.examples):
        iou = ious(left, episode.wanted).max(initial=0)
        if iou > 0.5 or left.intersection(unsure).area < left.area / 2:
            cues.append(cues_of(each))
            best.append(iou)
    return Judged(cues, np.array(best, np.float32))


def fitted(episodes: list[Judged]) -> Logistic:
    """An outline is right at an IoU of 0.5."""
    every = [cues for each in episodes for cues in each.cues]
    names = tuple(every[0])
    stacked = np.hstack([stack_cues(cues, names) for cues in every])
    truth = ((np.concatenate([each.ious for each in episodes]) - 0.4) / 0.2).clip(0, 1)
    return Logistic(names, fit_logistic(stacked, truth, np.ones_like(truth), RIDGE))
