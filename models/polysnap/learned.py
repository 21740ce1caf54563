"""Builds the providers that have weights."""

from copy import copy
from pathlib import Path

from polysnap.paper.provider import PaperProvider
from polysnap.polygon_rnn.observer import Observer
from polysnap.polygon_rnn.provider import PolygonRnnProvider
from polysnap.polygon_rnn.weights import DEFAULT_RECIPE, default_path, recipe_of
from polysnap.providers import Provider, load
from polysnap.rgbd.fusion import DepthAdviser


def from_weights(weights: Path | None = None) -> Provider:
    """The model of the recipe that wrote them."""
    weights = weights or default_path()
    return PolygonRnnProvider(weights) if recipe_of(weights) == DEFAULT_RECIPE else PaperProvider(weights)


def with_depth(weights: Path | None = None) -> Provider:
    """Shares its networks with `polygon-rnn`, so that a server holds them once."""
    provider = copy(load("polygon-rnn", weights))
    if isinstance(provider, PolygonRnnProvider):  # The paper's model has no evidence for depth to join.
        provider.observer = Observer(provider.observer.encoder, provider.observer.network, DepthAdviser())
    return provider
