"""Builds the providers that have weights."""

from pathlib import Path

from polysnap.nn.runtime import best_device
from polysnap.nn.weights_file import DEFAULT_RECIPE, default_path, read_header
from polysnap.paper.provider import PaperProvider
from polysnap.polygon_rnn.networks import load_networks
from polysnap.polygon_rnn.provider import PolygonRnnProvider
from polysnap.providers.interface import Provider
from polysnap.rgbd.fusion import LearnedFusion
from polysnap.rgbd.fusion_network import FusionNetwork


def from_weights(weights: Path | None) -> dict[str, Provider]:
    """By name. They share their networks, so that a server holds them once."""
    weights = weights or default_path()
    if read_header(weights).recipe != DEFAULT_RECIPE:  # The paper's model has no mask for depth to join.
        return dict.fromkeys(("auto", "polygon-rnn"), PaperProvider(weights))
    networks = load_networks(weights).for_serving(best_device())
    return {
        "auto": PolygonRnnProvider(networks, LearnedFusion(FusionNetwork.load())),
        "polygon-rnn": PolygonRnnProvider(networks),
    }
