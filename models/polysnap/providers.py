"""The interface that every segmenter has, and the table of them."""

from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

from polysnap.errors import PolysnapError
from polysnap.frame import Frame
from polysnap.options import DEFAULTS, Options
from polysnap.prompts import Drag, Prompt
from polysnap.shapes import Mask, Polygon


class Provider(Protocol):
    """Threads may share one provider. An answer depends on the arguments alone."""

    def polygons(self, frame: Frame, prompt: Prompt, options: Options = DEFAULTS) -> list[Polygon]:
        """One simple polygon inside the frame for each sizeable part of the object, the largest first."""

    def mask(self, frame: Frame, prompt: Prompt, options: Options = DEFAULTS) -> Mask | None:
        """The object's pixels, or None if nothing is there."""

    def repair(self, frame: Frame, drag: Drag, options: Options = DEFAULTS) -> Polygon:
        """The ring with the stretch around the moved vertex predicted again. Other vertices are returned as given."""


# By name, so that importing polysnap does not import torch.
PROVIDERS = {
    "auto": "polysnap.learned:with_depth",
    "polygon-rnn": "polysnap.learned:from_weights",
    "fcm-eccl": "polysnap.rgbd.provider:FcmEcclProvider",
}
WITHOUT_WEIGHTS = {"fcm-eccl"}


def load(name: str = "auto", weights: Path | None = None) -> Provider:
    """The named provider, built on first use. `weights` is a file from `polysnap train`, and is read only then."""
    if name not in PROVIDERS:
        raise PolysnapError(f"Unknown provider {name!r}. Choose from {', '.join(PROVIDERS)}.")
    arguments = () if weights is None or name in WITHOUT_WEIGHTS else (Path(weights),)
    return _built(PROVIDERS[name], *arguments)


@lru_cache(maxsize=16)
def _built(target: str, *arguments: Path) -> Provider:
    provider: Provider = resolve_name(target)(*arguments)
    return provider
