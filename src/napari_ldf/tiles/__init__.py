"""Segmenting an image tile by tile, on dask.

`grid` cuts the image, `pieces` segments one tile, `seams` joins the pieces, and `graph`
ties these together.
"""

from napari_ldf.tiles.graph import as_lazy, lazy_result, run

__all__ = ["as_lazy", "lazy_result", "run"]
