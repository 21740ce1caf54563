from dataclasses import dataclass

from polysnap.errors import PolysnapError


@dataclass(frozen=True)
class Options:
    """A project's settings. In a labelling config, each is the attribute `model_<name>` of the output tag."""

    detail: float = 1.0
    """Roughly a factor on the number of vertices."""

    def __post_init__(self) -> None:
        if not 0.25 <= self.detail <= 4:
            raise PolysnapError(f"detail must be from 0.25 to 4, not {self.detail}.")


DEFAULTS = Options()
