"""Logistic regression on cues and their pairwise products: how this package weighs one cue against another."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save
from scipy.special import expit

from polysnap.io.atomic import replacing
from polysnap.rgbd.arrays import Floats

SHIPPED = Path(__file__).parent.parent / "weights" / "fcm_eccl.safetensors"
FORMAT_VERSION = "1"

NamedCues = dict[str, Floats]
"""Each lies between about -1 and 1. A single number stands for every item."""


@dataclass(frozen=True, eq=False)
class Logistic:
    """`matrix` is (cues + 1, cues + 1), in the order of `names`. Its first row and column go with a constant."""

    names: tuple[str, ...]
    matrix: Floats

    def probability(self, cues: NamedCues) -> Floats:
        values = stack_cues(cues, self.names)
        return np.asarray(expit(np.einsum("ci,ci->i", self.matrix @ values, values)))


Coefficients = Mapping[str, Logistic]
"""By the judgement that each makes, such as "depth.border"."""


def stack_cues(cues: NamedCues, names: tuple[str, ...]) -> Floats:
    """(cues + 1, items)"""
    return np.array(np.broadcast_arrays(1, *(cues[name] for name in names)), np.float32)


def read_coefficients(path: Path) -> Coefficients:
    with safe_open(path, "numpy") as file:
        names = json.loads(file.metadata()["cues"])
        return {judgement: Logistic(tuple(cues), file.get_tensor(judgement)) for judgement, cues in names.items()}


def write_coefficients(coefficients: Coefficients, path: Path) -> None:
    names = json.dumps({judgement: each.names for judgement, each in coefficients.items()})
    matrices = {judgement: each.matrix for judgement, each in coefficients.items()}
    with replacing(path) as partial:
        partial.write_bytes(save(matrices, {"polysnap_format": FORMAT_VERSION, "cues": names}))


@cache
def shipped_coefficients() -> Coefficients:
    return read_coefficients(SHIPPED)


def fit_logistic(cues: Floats, truth: Floats, weights: Floats, ridge: float) -> Floats:
    """Newton's method on the weighted mean log loss. `cues` are stacked, and the result is a `Logistic.matrix`."""
    upper = np.triu_indices(len(cues))
    centring = np.eye(len(cues), dtype=np.float32)
    centring[1:, 0] = -np.average(cues[1:], axis=1, weights=weights)
    centred = centring @ cues
    terms, share = centred[upper[0]] * centred[upper[1]], (weights / weights.sum()).astype(np.float32)
    solution = np.zeros(len(terms))
    for _ in range(10):
        guess = expit(solution.astype(np.float32) @ terms)
        scaled = terms * np.sqrt(share * (guess * (1 - guess) + 1e-3))
        slope = terms @ (share * (guess - truth)).astype(np.float32) + ridge * solution
        step = np.linalg.solve(scaled @ scaled.T + ridge * np.eye(len(terms)), slope)
        solution -= step
        if step @ slope < 1e-3:
            break
    matrix = np.zeros((len(cues), len(cues)))
    matrix[upper] = solution
    return np.asarray(centring.T @ matrix @ centring, np.float32)
