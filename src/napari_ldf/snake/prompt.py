"""What the user pointed at."""

from dataclasses import dataclass

import numpy as np

from napari_ldf.image import Array


@dataclass(frozen=True, eq=False)
class Prompt:
    """A checked image and the marks on it. Points are rows of pixel indices."""

    image: Array
    shape: tuple[int, ...]
    include: np.ndarray
    """The click, then any further points of the object. Empty asks for the automatic seed."""
    exclude: np.ndarray
    start: np.ndarray | None = None
    """A rough outline, in array coordinates."""
    taken: Array | None = None
    """Nonzero on kept objects."""
