"""Fits the coefficients with which `fcm-eccl` weighs its cues."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from polysnap.frame import Frame
from polysnap.geometry.rings import iou
from polysnap.options import Options
from polysnap.prompts import Box
from polysnap.rgbd.arrays import Flags, Floats
from polysnap.rgbd.eccl import Selection, click_cues, grow, places_in_box
from polysnap.rgbd.logistic import Coefficients, Logistic, fit_logistic, stack_cues
from polysnap.rgbd.regions import border_cues, describe
from polysnap.rgbd.scene import Scene, prepare_scene
from polysnap.rgbd.similarity import Cues, Similarity
from polysnap.rgbd.view import View
from polysnap.shapes import Mask
from polysnap.training import annotator
from polysnap.training.rgbd.drag_fit import drag_rows
from polysnap.training.rgbd.frames import LabelledFrame, table_frame

SCENES = 240
OBJECTS_PER_SCENE, CLICKS = 6, 5
ROUNDS = np.s_[:, 0::3, 1::3, 2::3]
"""The samples that each round simulates prompts on."""
ROWS_PER_PROMPT, ROWS_PER_SCENE = 50, 400
DRAGGED_PER_SCENE, ROWS_PER_DRAG = 3, 150
CORRECTIONS = ("add", "remove")
"""Their rows add up over the rounds. The other judgements are fitted once."""
RIDGE = 1e-5
REAL_WEIGHT = 2
"""Of a real RGB-D scene against a synthetic one."""


@dataclass(frozen=True)
class Sample:
    scene: Scene
    masks: list[Flags]
    """On the scene's grid."""
    weight: float


class Rows:
    """Training rows for each judgement. The rare and the hard are drawn more often, and weigh less for it."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self._rows: dict[str, list[Floats]] = defaultdict(list)
        self._names: dict[str, tuple[str, ...]] = {}

    def add(self, cues: Cues, truth: Floats, weights: Floats, interest: Floats, count: int) -> None:
        names = self._names.setdefault(cues.judgement, tuple(cues.values))
        chance = np.minimum(1, count * interest / max(interest.sum(), 1e-9))
        drawn = self.random.random(len(chance)) < chance
        rows = np.vstack([stack_cues(cues.values, names)[:, drawn], truth[drawn], weights[drawn] / chance[drawn]])
        self._rows[cues.judgement].append(rows.astype(np.float32))

    def fit(self) -> dict[str, Logistic]:
        tables = {name: np.hstack(rows) for name, rows in self._rows.items()}
        self._rows = defaultdict(list, {name: rows for name, rows in self._rows.items() if name.endswith(CORRECTIONS)})
        return {
            name: Logistic(self._names[name], fit_logistic(table[:-2], table[-2], table[-1], RIDGE))
            for name, table in tables.items()
        }


def prepared(example: LabelledFrame, weight: float = 1, with_depth: bool = True) -> Sample:
    frame = example.frame if with_depth else Frame(example.frame.rgb)
    view = View.around(frame.size)
    masks = [view.cells_of(Mask(mask)) for mask in example.masks]
    return Sample(prepare_scene(frame, view, Options()), [mask for mask in masks if mask.any()], weight)


def fit_borders(samples: list[Sample]) -> dict[str, Logistic]:
    rows = Rows()
    for each in samples:
        superpixels = each.scene.superpixels
        shares = np.array([np.full(superpixels.count, 0.5), *map(superpixels.mean, each.masks)])
        a, b = shares.argmax(axis=0)[[superpixels.first, superpixels.second]]
        # Two pieces of background may or may not be one thing, so only borders that touch an object count.
        counted = ((a > 0) | (b > 0)).astype(np.float32)
        cues = Cues(f"{each.scene.senses}.border", border_cues(each.scene, describe(each.scene)))
        rows.add(cues, (a != b).astype(np.float32), each.weight * superpixels.lengths, counted + 0.02, ROWS_PER_SCENE)
    return rows.fit()


def simulate(each: Sample, similarity: Similarity, rows: Rows, fitted: set[str], with_box: bool) -> None:
    """Prompt some objects as an annotator would, and note what each prompt should have taken."""
    superpixels, random = similarity.superpixels, rows.random
    for index in random.permutation(len(each.masks))[:OBJECTS_PER_SCENE]:
        mask = each.masks[index]
        share, weights = superpixels.mean(mask), each.weight * superpixels.areas / mask.sum()
        if with_box:
            corners = annotator.draw_box(mask, random.choice([0.05, 0.05, 0.2]), random) / each.scene.view.scale
            places = places_in_box(each.scene, Box(*corners[0], *corners[2] - corners[0]))
            inside = (np.abs(places).max(axis=1) < 1.2).astype(np.float32)
            rows.add(similarity.box(places), share, weights, inside, ROWS_PER_PROMPT)
        selection = Selection.of(np.zeros(superpixels.count, np.bool_))
        for _ in range(CLICKS):
            cells = selection.chosen[superpixels.labels]
            if iou(cells, mask) > 0.9:
                break
            ((x, y),), positive = annotator.click(mask, cells, random)
            seed = int(superpixels.labels[int(y), int(x)])
            if selection.chosen[seed] == positive:
                continue
            cues, is_open = click_cues(similarity, selection, seed), selection.chosen != positive
            wrong = share if positive else 1 - share
            parts = superpixels.components(is_open & (wrong > 0.5))
            wanted = wrong * ((parts == parts[seed]) | (wrong < 0.5))
            nearby = 1 / (1 + (np.linalg.norm(superpixels.centres - (x, y), axis=1) / np.sqrt(mask.sum())) ** 4)
            # Far more of a mistake than the object's own area matters little more than that area.
            damped = weights / max(1, float((weights * wanted * is_open).sum()) / each.weight)
            # Other mistakes are for other clicks: taking them is neither right nor wrong.
            interest = is_open * (wanted + nearby + 0.01) * ((wanted > 0) | (wrong == 0))
            if cues.judgement not in fitted or cues.judgement.endswith(CORRECTIONS):
                rows.add(cues, wanted, damped, interest, ROWS_PER_PROMPT)
            if cues.judgement not in fitted:
                break
            selection = grow(similarity, selection, seed, positive, Options().similarity)


def fit_prompts(samples: list[Sample], coefficients: dict[str, Logistic]) -> None:
    """Each round makes its mistakes with the last round's coefficients, so that corrections learn from real ones."""
    rows, similarities = Rows(), [Similarity(each.scene, coefficients) for each in samples]
    for number, part in enumerate(ROUNDS):
        for each, similarity in zip(samples[part], similarities[part], strict=True):
            simulate(each, similarity, rows, set(coefficients), with_box=number == 0)
        coefficients.update(rows.fit())


def fit_drags(samples: list[Sample], coefficients: Coefficients) -> dict[str, Logistic]:
    rows = Rows()
    for each in samples:
        similarity = Similarity(each.scene, coefficients)
        for index in rows.random.permutation(len(each.masks))[:DRAGGED_PER_SCENE]:
            for cues, truth, weights, interest in drag_rows(similarity, each.masks[index], rows.random):
                rows.add(cues, truth, each.weight * weights, interest, ROWS_PER_DRAG)
    return rows.fit()


def samples_of(real: list[LabelledFrame], photos: list[LabelledFrame], scenes: int) -> list[Sample]:
    """`real` have depth, and `photos` have none. Ray-cast scenes are added, textured with the photos."""
    synthetic = [table_frame(seed, [photo.frame.rgb for photo in photos]) for seed in range(scenes)]
    samples = [*map(prepared, synthetic), *(prepared(each, REAL_WEIGHT) for each in real), *map(prepared, photos)]
    return samples + [prepared(each, with_depth=False) for each in real[::2] + synthetic[::8]]


def fit(real: list[LabelledFrame], photos: list[LabelledFrame], scenes: int = SCENES) -> dict[str, Logistic]:
    samples = samples_of(real, photos, scenes)
    coefficients = fit_borders(samples)
    fit_prompts(samples, coefficients)
    return coefficients | fit_drags(samples, coefficients)
