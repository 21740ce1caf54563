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
    key: str = field(init=False, default_factory=lambda: uuid4().hex)

    def __post_init__(self) -> None:
        rgb = np.asarray(self.rgb)
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            found = f"{rgb.dtype} of shape {rgb.shape}"
            raise PolysnapError(f"An image must be uint8 of shape (height, width, 3), not {found}.")
        object.__setattr__(self, "rgb", rgb)
        if self.depth is not None:
            depth = np.asarray(self.depth)
            if depth.dtype.kind not in "fiu" or depth.shape != rgb.shape[:2]:
                found = f"{depth.dtype} of shape {depth.shape}"
                raise PolysnapError(f"Depth must be numbers of the image's shape {rgb.shape[:2]}, not {found}.")
            object.__setattr__(self, "depth", depth.astype(np.float32, copy=False))

    @classmethod
    def of_content(cls, digest: str, rgb: NDArray[np.uint8], depth: NDArray[np.float32] | None = None) -> "Frame":
        """A frame that shares its cached work with all others of this `digest`, which must follow both arrays."""
        frame = cls(rgb, depth)
        object.__setattr__(frame, "key", digest)
        return frame

    @property
    def size(self) -> tuple[int, int]:
        """(width, height)"""
        return self.rgb.shape[1], self.rgb.shape[0]
