"""The default recipe's trained networks, to and from a weights file."""

from pathlib import Path

import torch
from torch import nn

from polysnap.errors import PolysnapError
from polysnap.nn.pretrained import DINO, SAM
from polysnap.nn.runtime import fast_dtype
from polysnap.nn.weights_file import DEFAULT_RECIPE, default_path, read_header, read_tensors, reading, write_tensors
from polysnap.polygon_rnn import format_1
from polysnap.polygon_rnn.rnn import PolygonRnn
from polysnap.segmenter.adapters import Adapters
from polysnap.segmenter.image_encoder import InputSize
from polysnap.segmenter.mask_decoder import MaskDecoder
from polysnap.segmenter.mask_network import MaskNetwork


class Networks(nn.Module):
    def __init__(self, decoder: MaskDecoder, size: InputSize) -> None:
        super().__init__()
        self.adapters = Adapters()
        self.mask_network = MaskNetwork(decoder, size)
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

    def save(self, path: Path) -> None:
        size = {name: str(value) for name, value in self.mask_network.size._asdict().items()}
        write_tensors(self, path, DEFAULT_RECIPE, dict([SAM, DINO]) | size)


def load_networks(path: Path | None = None) -> Networks:
    path = path or default_path()
    version, recipe, metadata = read_header(path)
    if recipe != DEFAULT_RECIPE:
        raise PolysnapError(f"{path} holds the {recipe} recipe's model. This needs the default recipe's.")
    with reading(path):
        is_format_1, state = version == "1", read_tensors(path)
        size = format_1.INPUT_SIZE if is_format_1 else InputSize(*(int(metadata[name]) for name in InputSize._fields))
        networks = Networks(MaskDecoder(), size)
        networks.load_state_dict(format_1.migrated(state, networks.state_dict()) if is_format_1 else state)
    return networks
