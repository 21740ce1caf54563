"""The published weights that the frozen encoders are made from."""

import os
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from polysnap.errors import PolysnapError

FILE = "model.safetensors"


class Published(NamedTuple):
    repository: str
    revision: str

    def load(self) -> dict[str, Tensor]:
        """From the folder POLYSNAP_ENCODER, or else downloaded once into Hugging Face's cache."""
        place = Path(Path(self.repository).name, FILE)
        source = f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{FILE}"
        if folder := os.environ.get("POLYSNAP_ENCODER"):
            if not (folder / place).is_file():
                raise PolysnapError(f"POLYSNAP_ENCODER is {folder}, which has no {place}. Copy {source} there.")
            return load_file(folder / place)
        try:
            return load_file(hf_hub_download(self.repository, FILE, revision=self.revision))
        except Exception as error:  # The hub's client passes on its HTTP library's own errors.
            advice = f"Offline, save {source} as {place} in a folder, and name that folder in POLYSNAP_ENCODER."
            raise PolysnapError(f"The encoder could not be downloaded ({type(error).__name__}). {advice}") from error


SAM = Published("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5")
DINO = Published("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
