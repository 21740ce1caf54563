"""Builds the providers that have weights."""

from pathlib import Path

from polysnap.nn.runtime import best_device
from polysnap.paper.provider import PaperProvider
from polysnap.polygon_rnn.provider import PolygonRnnProvider
from polysnap.polygon_rnn.weights import DEFAULT_RECIPE, default_path, load_weights, recipe_of
from polysnap.providers.interface import Provider
from polysnap.rgbd.fusion import DepthAdviser


def from_weights(weights: Path | None) -> dict[str, Provider]:
    """By name. They share their networks, so that a server holds them once."""
    weights = weights or default_path()
    if recipe_of(weights) != DEFAULT_RECIPE:  # The paper's model has no mask for depth to join.
        return dict.fromkeys(("auto", "polygon-rnn"), PaperProvider(weights))
    networks = load_weights(weights).for_serving(best_device())
    return {"auto": PolygonRnnProvider(networks, DepthAdviser()), "polygon-rnn": PolygonRnnProvider(networks)}
