"""The file that stores trained weights, of any recipe."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from polysnap.errors import PolysnapError
from polysnap.io.atomic import replacing

SHIPPED = Path(__file__).parent.parent / "weights" / "default.safetensors"
FORMAT_VERSION, READABLE_VERSIONS, DEFAULT_RECIPE = "2", ("1", "2"), "default"


class Header(NamedTuple):
    version: str
    recipe: str
    metadata: dict[str, str]


def default_path() -> Path:
    return Path(os.environ.get("POLYSNAP_WEIGHTS") or SHIPPED)


def write_tensors(module: nn.Module, path: Path, recipe: str, metadata: Mapping[str, str] | None = None) -> None:
    halved = {name: value.detach().cpu().half().contiguous() for name, value in module.state_dict().items()}
    with replacing(path) as partial:
        partial.write_bytes(save(halved, {"polysnap_format": FORMAT_VERSION, "recipe": recipe, **(metadata or {})}))


def read_header(path: Path) -> Header:
    with reading(path), safe_open(path, "pt") as file:
        metadata = file.metadata() or {}
    if (version := metadata.get("polysnap_format")) is None:
        raise PolysnapError(f"{path} was not written by `polysnap train`.")
    if version not in READABLE_VERSIONS:
        raise PolysnapError(
            f"{path} has format {version}; this release reads up to {FORMAT_VERSION}. Upgrade Polysnap."
        )
    return Header(version, metadata.get("recipe", DEFAULT_RECIPE), metadata)


def read_tensors(path: Path) -> dict[str, Tensor]:
    with reading(path):
        return load_file(path)


def read_into(module: nn.Module, path: Path) -> None:
    with reading(path):
        module.load_state_dict(load_file(path))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except PolysnapError:
        raise
    except (OSError, SafetensorError, RuntimeError, KeyError, ValueError) as error:
        raise PolysnapError(f"The weights in {path} cannot be read: {error}") from error
