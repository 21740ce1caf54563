from dataclasses import dataclass, field
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from polysnap.errors import PolysnapError

MAX_PIXELS = 100_000_000
"""Of a picture or a depth file."""


@dataclass(frozen=True, eq=False)
class Frame:
    """An image to prompt. Providers cache their work under `key`, so reuse the frame and leave its arrays unchanged.

    `rgb` is (height, width, 3). `depth` is (height, width) in any unit, near is small, and NaN is no reading.
    """

    rgb: NDArray[np.uint8]
    depth: NDArray[np.float32] | None = None
    key: str = field(default_factory=lambda: uuid4().hex)

    def __post_init__(self) -> None:
        if self.rgb.dtype != np.uint8 or self.rgb.ndim != 3 or self.rgb.shape[2] != 3 or not self.rgb.size:
            found = f"{self.rgb.dtype} of shape {self.rgb.shape}"
            raise PolysnapError(f"An image must be uint8 of shape (height, width, 3), not {found}.")

    @property
    def size(self) -> tuple[int, int]:
        """(width, height)"""
        return self.rgb.shape[1], self.rgb.shape[0]
