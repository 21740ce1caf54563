"""How alike each superpixel is to what a click or a box points at."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import dijkstra

from polysnap.rgbd import fcm
from polysnap.rgbd.arrays import Flags, Floats, dot, length, squash, unit
from polysnap.rgbd.logistic import Coefficients, NamedCues
from polysnap.rgbd.merge_tree import MERGE_CUES, MergeTree
from polysnap.rgbd.regions import border_cues, colour_share, describe
from polysnap.rgbd.scene import Scene
from polysnap.shapes import Points

STEP_COST = 0.01
"""Of crossing a superpixel, where crossing a certain outline costs 1."""
SEAMLESS = 0.1
"""Superpixels whose borders are weaker than this form one patch of surface."""
MIN_PATCH_LIKENESS = 0.25
SPREADING_STEPS = 12


@dataclass(frozen=True, eq=False)
class Cues:
    """Each superpixel's or cell's, for the coefficients that `judgement` picks."""

    judgement: str
    values: NamedCues


class Similarity:
    def __init__(self, scene: Scene, coefficients: Coefficients) -> None:
        self.scene, self.superpixels, self.appearance = scene, scene.superpixels, describe(scene)
        self._coefficients = coefficients
        self.borders = coefficients[f"{scene.senses}.border"].probability(border_cues(scene, self.appearance))
        self.tree = MergeTree(self.superpixels, self.borders, self.appearance.lab)
        self._costs = self.superpixels.graph(self.borders + STEP_COST)
        self._links = self.superpixels.graph(self.superpixels.lengths * (1 - self.borders) ** 2)
        self._areas = self.superpixels.areas.astype(np.float32)
        self._own_weights = np.sqrt(self._areas)
        self._all_weights = self._links.sum(axis=1) + self._own_weights
        self._patches = self.tree.regions(SEAMLESS)

    def judge(self, cues: Cues) -> Floats:
        """From 0 to 1, and averaged with the neighbours that no outline parts it from."""
        return self._with_neighbours(self.probability(cues))

    def probability(self, cues: Cues) -> Floats:
        return self._coefficients[cues.judgement].probability(cues.values)

    def spread(self, values: Floats) -> Floats:
        """A value for each superpixel, evened out over the surface that it is part of."""
        for _ in range(SPREADING_STEPS):
            values = self._with_neighbours(values)
        return values

    def _with_neighbours(self, values: Floats) -> Floats:
        return np.asarray((self._links @ values + self._own_weights * values) / self._all_weights)

    def of_box(self, places: Points) -> Floats:
        return np.asarray(self.judge(self.box(places)) * (np.abs(places).max(axis=1) < 1.1))

    def of_first_click(self, seed: int) -> Floats:
        """Likeness fades with distance, but an object does not end in the middle of a seamless patch."""
        alike = self.judge(self.first_click(seed))
        mean = (np.bincount(self._patches, alike * self._areas) / np.bincount(self._patches, self._areas))[
            self._patches
        ]
        return np.where(mean > MIN_PATCH_LIKENESS, np.maximum(alike, np.sqrt(mean)), alike)

    def first_click(self, seed: int) -> Cues:
        return self._cues("first", self._to_seed(seed))

    def correction(self, seed: int, selected: Flags, agreeing: Flags, opposing: Flags) -> Cues:
        """For a click that asks to turn `seed` over. Earlier clicks are `agreeing` or `opposing` it."""
        places, appearance = self.superpixels.centres, self.appearance
        settled = selected != selected[seed]
        to_seed = length(places - places[seed])
        # People click in the middle of a mistake, so the room around the click hints at the mistake's size.
        room, size = to_seed[settled].min(initial=200), np.sqrt(self._areas[selected].sum()) + 1
        cues = {
            "distance_by_room": squash(to_seed / room, 1.5),
            "distance_by_size": squash(to_seed / size, 0.5),
            "room_by_size": squash(room / size, 0.2),
            **self._to_group("settled", settled, seed),
            **self._to_group("opposing", opposing, seed),
            "membership": self.fed_back(agreeing | self._only(seed), opposing, settled),
            "colour_share": colour_share(appearance.lab, selected.astype(np.float32), self._areas),
            "clicks": squash(float(agreeing.sum() + opposing.sum()), 3),
        }
        return self._cues("remove" if selected[seed] else "add", self._to_seed(seed) | cues)

    def box(self, places: Points) -> Cues:
        """`places` are the superpixels' centres, where the box spans -1 to 1 both ways."""
        appearance, reach = self.appearance, np.abs(places).max(axis=1)
        seed = int(length(places).argmin())
        inside = (reach < 1) | self._only(seed)
        core, near = (reach < 0.5) | self._only(seed), (reach < 1.6).astype(np.float32)
        cues = {
            "farther_axis": reach.clip(0, 2),
            "nearer_axis": np.abs(places).min(axis=1).clip(0, 2),
            "box_size": squash(np.sqrt(self._areas[inside].sum()), 50),
            **self._to_group("outside", ~inside, seed),
            "cost_to_far_outside": squash(self.path_cost(~inside & (reach > 1.2)), 0.5),
            "level_to_far_outside": self.tree.level_to(~inside & (reach > 1.2)),
            "membership": self.fed_back(core, np.zeros_like(core), ~inside),
            "colour_share": colour_share(appearance.lab, inside.astype(np.float32), self._areas * near + 1e-3),
        }
        return self._cues("box", self._to_seed(seed) | cues)

    def _cues(self, kind: str, cues: NamedCues) -> Cues:
        return Cues(f"{self.scene.senses}.{kind}", cues)

    def _only(self, seed: int) -> Flags:
        return np.asarray(np.arange(self.superpixels.count) == seed)

    def path_cost(self, seeds: Flags) -> Floats:
        return np.asarray(dijkstra(self._costs, indices=np.flatnonzero(seeds), min_only=True).clip(0, 10))

    def _to_seed(self, seed: int) -> NamedCues:
        appearance, places = self.appearance, self.superpixels.centres

        def own_and_seeds(name: str, values: Floats) -> NamedCues:
            return {name: values, f"seed_{name}": values[seed]}

        cues = {
            **dict(zip(MERGE_CUES, self.tree.meeting(seed), strict=True)),
            "path_cost": squash(self.path_cost(self._only(seed)), 0.5),
            "distance": squash(length(places - places[seed]), 35),
            "colour_step": squash(length(appearance.lab - appearance.lab[seed]), 20),
            "shared_membership": np.minimum(appearance.memberships, appearance.memberships[seed]).sum(axis=1),
            **own_and_seeds("backdrop", appearance.backdrop),
        }
        if self.scene.surface is None:
            return cues | own_and_seeds("texture", appearance.texture)
        step = (appearance.points - appearance.points[seed]) / appearance.points[seed, 2]
        return cues | {
            "depth_step": squash(np.abs(step[:, 2]), 0.08),
            "rise_over_seed": dot(unit(step), appearance.normals[seed]),
            "facing_away": dot(unit(step), appearance.normals),
            **own_and_seeds("support", appearance.support),
            **own_and_seeds("hole", appearance.hole),
        }

    def _to_group(self, name: str, group: Flags, seed: int) -> NamedCues:
        cues = {f"cost_to_{name}": squash(self.path_cost(group), 0.5), f"level_to_{name}": self.tree.level_to(group)}
        return cues | {f"seed_{cue}": values[seed] for cue, values in cues.items()}

    def fed_back(self, wanted: Flags, unwanted: Flags, settled: Flags) -> Floats:
        """Membership of the wanted side, once the prompts have joined the clusters as centres of their own.

        The picture's own clusters count for the other side by how much of them has `settled` there.
        """
        appearance = self.appearance
        ours, theirs = (appearance.features[side][:: 1 + side.sum() // 12] for side in (wanted, unwanted))
        held = appearance.memberships[settled].sum(axis=0) / (appearance.memberships.sum(axis=0) + 1e-6)
        memberships = fcm.memberships(appearance.features.T, np.vstack([ours, self.scene.centres, theirs]))
        return np.asarray(np.r_[np.ones(len(ours)), (1 - held) / 2, np.zeros(len(theirs))] @ memberships)
