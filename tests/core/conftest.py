import numpy as np
import pytest
from skimage import data

import polysnap


@pytest.fixture(scope="session")
def model():
    return polysnap.load("polygon-rnn")


@pytest.fixture(scope="session")
def horse():
    """A brown horse on a grey, grainy ground, and its true mask."""
    truth = np.pad(~data.horse(), 60)
    grain = np.random.default_rng(0).normal(0, 6, (*truth.shape, 3))
    rgb = np.where(truth[..., None], (120, 70, 40), (170, 180, 175)) + grain
    return polysnap.Frame(rgb.clip(0, 255).astype(np.uint8)), truth
