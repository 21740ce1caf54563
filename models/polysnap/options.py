from dataclasses import dataclass

from polysnap.errors import PolysnapError


@dataclass(frozen=True)
class Options:
    """A project's settings. In a labelling config, each is the attribute `model_<name>` of the output tag."""

    detail: float = 1.0
    """Roughly a factor on the number of vertices."""
    clusters: int = 0
    """How many clusters Fuzzy C-Means makes. 0 chooses from the image."""
    features: str = "rgb-depth"
    """What Fuzzy C-Means clusters: "rgb-depth" or "grey-depth"."""
    similarity: float = 0.4
    """ECCL's threshold. The higher it is, the less a click takes."""
    superpixel_size: int = 14
    """A superpixel's side in pixels, were the photo 640 x 480."""
    plain: bool = False
    """Whether `fcm-eccl` keeps to the paper's method, with none of our additions."""

    def __post_init__(self) -> None:
        if not 0.25 <= self.detail <= 4:
            raise PolysnapError(f"detail must be from 0.25 to 4, not {self.detail}.")
        if self.clusters and not 2 <= self.clusters <= 16:
            raise PolysnapError(f"clusters must be 0 (automatic) or from 2 to 16, not {self.clusters}.")
        if self.features not in ("rgb-depth", "grey-depth"):
            raise PolysnapError(f"features must be rgb-depth or grey-depth, not {self.features!r}.")
        if not 0 < self.similarity < 1:
            raise PolysnapError(f"similarity must be between 0 and 1, not {self.similarity}.")
        if not 8 <= self.superpixel_size <= 64:
            raise PolysnapError(f"superpixel_size must be from 8 to 64, not {self.superpixel_size}.")


DEFAULTS = Options()
