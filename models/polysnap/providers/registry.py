"""Providers by name. Their modules are imported on first use, so that `import polysnap` does not import torch."""

from pathlib import Path

from polysnap.cache import BoundedCache
from polysnap.errors import PolysnapError
from polysnap.providers.interface import Provider

PROVIDERS = ("auto", "polygon-rnn", "fcm-eccl")
MOST_WEIGHTS = 8


class Registry:
    """Keeps the providers of the weights that were used last. Threads may share it."""

    def __init__(self) -> None:
        self._learned = BoundedCache[dict[str, Provider]](MOST_WEIGHTS, lambda _: 1)

    def load(self, name: str, weights: Path | None) -> Provider:
        if name not in PROVIDERS:
            raise PolysnapError(f"Unknown provider {name!r}. Choose from {', '.join(PROVIDERS)}.")
        if name == "fcm-eccl":
            from polysnap.rgbd.provider import FcmEcclProvider

            return FcmEcclProvider()
        from polysnap.providers.learned import from_weights

        path = None if weights is None else Path(weights)
        return self._learned.get(path, lambda: from_weights(path))[name]


_shared = Registry()


def load(name: str = "auto", weights: Path | None = None) -> Provider:
    """The named provider, built on first use. `weights` is a file from `polysnap train`, and is read only then."""
    return _shared.load(name, weights)
