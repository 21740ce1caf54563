import numpy as np
import pytest
from skimage import data

from polysnap import Frame
from polysnap.training.rgbd.table_scenes import Solid, plain, render


@pytest.fixture(scope="session")
def table():
    """A box (0) with a can (1) standing on it, a ball (2) nearest the camera, and a box (3) of the table's colour."""
    wood = plain(190, 160, 120)
    objects = [
        Solid("box", (-0.1, 0.06, 0.03), (0.09, 0.07, 0.03), data.coffee(), (0, 0, 20)),
        Solid("can", (-0.1, 0.08, 0.11), (0.035, 0.035, 0.05), plain(40, 90, 200)),
        Solid("ball", (0.02, -0.16, 0.045), (0.045, 0.045, 0.045), plain(40, 170, 60)),
        Solid("box", (0.17, 0.05, 0.05), (0.05, 0.04, 0.05), wood, (0, 0, 35)),
    ]
    return render(objects, [Solid("box", (0, 0, -0.02), (2, 2, 0.02), wood)])


@pytest.fixture(scope="session")
def frame(table):
    noise = np.random.default_rng(0).normal(0, 0.0007, table.depth.shape)
    return Frame(table.rgb, (table.depth + noise).astype(np.float32))
