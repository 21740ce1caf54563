"""Logistic regression on cues and their pairwise products: how this package weighs one cue against another."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy.special import expit

from polysnap.rgbd.arrays import Floats

Coefficients = Mapping[str, Floats]
"""For each judgement, a (cues + 1, cues + 1) matrix whose first row and column go with a constant."""
COEFFICIENTS_FILE = Path(__file__).with_name("coefficients.safetensors")


@cache
def shipped_coefficients() -> Coefficients:
    return load_file(COEFFICIENTS_FILE)


def stack_cues(*cues: Floats | float) -> Floats:
    """(cues + 1, items) from cues that lie between about -1 and 1. A single number stands for every item."""
    return np.array(np.broadcast_arrays(1, *cues), np.float32)


def log_odds(matrix: Floats, cues: Floats) -> Floats:
    return np.asarray(np.einsum("ci,ci->i", matrix @ cues, cues))


def probability(matrix: Floats, cues: Floats) -> Floats:
    return np.asarray(expit(log_odds(matrix, cues)))


def fit_logistic(cues: Floats, truth: Floats, weights: Floats, ridge: float) -> Floats:
    """Newton's method on the weighted mean log loss."""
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
