"""The trained networks, and the file that stores them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from polysnap.errors import PolysnapError
from polysnap.io.atomic import replacing
from polysnap.nn.pretrained import DINO, SAM
from polysnap.nn.runtime import fast_dtype
from polysnap.polygon_rnn.rnn import PolygonRnn
from polysnap.segmenter.mask_network import MaskDecoder, MaskNetwork

SHIPPED = Path(__file__).parent.parent / "weights" / "default.safetensors"
FORMAT_VERSION, DEFAULT_RECIPE = "1", "default"


class Networks(nn.Module):
    def __init__(self, decoder: MaskDecoder) -> None:
        super().__init__()
        self.evidence = MaskNetwork(decoder)
        self.rnn = PolygonRnn()

    def placed(self, device: torch.device) -> "Networks":
        networks: Networks = self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return networks.eval()

    def for_serving(self, device: torch.device) -> "Networks":
        """Rounds once the weights that mixed precision would round again at every pass."""
        for layer in self.placed(device).requires_grad_(False).modules():
            if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
                layer.to(fast_dtype(device))
        return self


def write_tensors(module: nn.Module, path: Path, recipe: str = DEFAULT_RECIPE) -> None:
    halved = {name: value.detach().cpu().half().contiguous() for name, value in module.state_dict().items()}
    encoders = dict([SAM, DINO]) if recipe == DEFAULT_RECIPE else {}
    with replacing(path) as partial:
        partial.write_bytes(save(halved, {"polysnap_format": FORMAT_VERSION, "recipe": recipe, **encoders}))


def default_path() -> Path:
    return Path(os.environ.get("POLYSNAP_WEIGHTS") or SHIPPED)


def recipe_of(path: Path) -> str:
    with _opened(path) as file:
        return str(file.metadata().get("recipe", DEFAULT_RECIPE))


def read_into(module: nn.Module, path: Path) -> None:
    with _opened(path) as file:
        module.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118


def load_weights(path: Path | None = None) -> Networks:
    path = path or default_path()
    if (recipe := recipe_of(path)) != DEFAULT_RECIPE:
        raise PolysnapError(f"{path} holds the {recipe} recipe's model. This needs the default recipe's.")
    networks = Networks(MaskDecoder())
    read_into(networks, path)
    return networks


@contextmanager
def _opened(path: Path) -> Iterator[safe_open]:
    try:
        with safe_open(path, "pt") as file:
            version = (file.metadata() or {}).get("polysnap_format")
            if version is None:
                raise PolysnapError(f"{path} was not written by `polysnap train`.")
            if version != FORMAT_VERSION:
                raise PolysnapError(
                    f"{path} has format {version}; this release reads {FORMAT_VERSION}. Upgrade Polysnap."
                )
            yield file
    except (OSError, SafetensorError, RuntimeError) as error:
        raise PolysnapError(f"The weights in {path} cannot be read: {error}") from error
