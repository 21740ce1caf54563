"""SAM 2.1 tiny's published weights."""

import os
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from polysnap.errors import PolysnapError

REPOSITORY = "facebook/sam2.1-hiera-tiny"
REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
FILE = "model.safetensors"
SOURCE = f"https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE}"


def load_sam() -> dict[str, Tensor]:
    """From the folder POLYSNAP_ENCODER, or else downloaded once into Hugging Face's cache."""
    if folder := os.environ.get("POLYSNAP_ENCODER"):
        path = Path(folder, FILE)
        if not path.is_file():
            raise PolysnapError(f"POLYSNAP_ENCODER is {folder}, which has no {FILE}. Copy {SOURCE} there.")
        return load_file(path)
    try:
        return load_file(hf_hub_download(REPOSITORY, FILE, revision=REVISION))
    except OSError as error:
        advice = f"Offline, copy {SOURCE} into a folder and name that folder in POLYSNAP_ENCODER."
        raise PolysnapError(f"The encoder could not be downloaded ({type(error).__name__}). {advice}") from error


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
