import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from polysnap.datasets.instance import Instance, rings_to_rle
from polysnap.geometry.outlines import rasterise
from polysnap.paper.training import train
from polysnap.paper.vgg import Vgg
from support.shapes import painted

SIZE = (200, 150)
ARROW = np.array([(40, 60), (100, 60), (100, 30), (160, 75), (100, 120), (100, 90), (40, 90)], float)


@pytest.fixture(scope="session")
def arrow(tmp_path_factory):
    image = tmp_path_factory.mktemp("arrow") / "arrow.png"
    Image.fromarray(painted(rasterise(ARROW, *SIZE)).rgb).save(image)
    return Instance(image, rings_to_rle([ARROW], SIZE), "arrow", (ARROW,), held_out=False)


@pytest.fixture(scope="session")
def random_vgg(tmp_path_factory):
    """A folder for POLYSNAP_ENCODER, so that no test downloads VGG."""
    folder = tmp_path_factory.mktemp("encoders")
    (folder / "vgg16.tv_in1k").mkdir()
    torch.manual_seed(1)
    weights = Vgg().state_dict()
    for name, tensor in weights.items():
        if name.endswith("weight"):  # So that the picture still shows after 13 layers.
            torch.nn.init.kaiming_normal_(tensor, nonlinearity="relu")
    save_file(weights, folder / "vgg16.tv_in1k" / "model.safetensors")
    return folder


@pytest.fixture(scope="session")
def one_step(arrow, random_vgg, tmp_path_factory):
    """The weights after one step of the published recipe, on a batch of one."""
    held_out = Instance(arrow.image, arrow.rle, "arrow", held_out=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POLYSNAP_ENCODER", str(random_vgg))
        patch.setattr("polysnap.paper.stage.BATCH", 1)
        return train([arrow, held_out], tmp_path_factory.mktemp("run"), minutes=1e-6)
