"""Reading a box out of a compressed or tiled TIFF, through tifffile's zarr store."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import zarr
from zarr.storage import WrapperStore


class _WithRanges(WrapperStore):
    """zarr 3.5 asks for parts of a chunk, which tifffile's store refuses."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        chunk = await super().get(key, prototype)
        if chunk is None or byte_range is None:
            return chunk
        return chunk[byte_range.start : byte_range.end]


def read_box(path: Path, series: int, box: Any) -> np.ndarray:
    with tifffile.TiffFile(path) as file, file.aszarr(series=series, level=0) as store:
        return np.asarray(zarr.open_array(_WithRanges(store), mode="r")[box])
