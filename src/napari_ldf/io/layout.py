"""What an array's axes mean, and how large its pixels are."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_ldf.image import Array, is_lazy
from napari_ldf.measuring.planes import Planes

# Not pint, which takes longer to load than a small image takes to segment.
METRES = {
    "Å": 1e-10, "pm": 1e-12, "nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0,
    "inch": 0.0254,
}  # fmt: skip
UNIT_NAMES = {
    "Å": "angstrom", "pm": "picometer", "nm": "nanometer", "µm": "micrometer", "mm": "millimeter",
    "cm": "centimeter", "m": "meter", "inch": "inch",
}  # fmt: skip
_SECONDS = {
    "us": 1e-6, "µs": 1e-6, "usec": 1e-6, "microsecond": 1e-6, "ms": 1e-3, "msec": 1e-3,
    "millisecond": 1e-3, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600,
    "hr": 3600, "hour": 3600, "d": 86400, "day": 86400,
}  # fmt: skip
_SPELLINGS = {word: unit for unit, name in UNIT_NAMES.items() for word in (name, unit.lower())} | {
    "um": "µm", "\N{GREEK SMALL LETTER MU}m": "µm", "\\u00b5m": "µm", "micron": "µm",
    "\\u00c5": "Å", "in": "inch", "inche": "inch",
}  # fmt: skip


def unit_symbol(name: str | None) -> str | None:
    """One spelling for each unit of length; None for no unit. Unknown names are kept."""
    key = (name or "").strip().lower().replace("metre", "meter").removesuffix("s")
    return None if key in ("", "pixel", "px", "unknown") else _SPELLINGS.get(key, name)


def in_seconds(time: Any, unit: str | None) -> float | None:
    """A file's time in seconds; None if it gives none, or in a unit that is not one of time."""
    unit = (unit or "").strip().lower()
    factor = _SECONDS.get(unit) or _SECONDS.get(unit.removesuffix("s"))
    return float(time) * factor if time and factor else None


def conversion(unit: str | None, target: str | None) -> float:
    """The factor that turns lengths in `unit` into `target`; 1 if either is unknown."""
    return METRES[unit] / METRES[target] if unit in METRES and target in METRES else 1.0


@dataclass(frozen=True, eq=False)
class Layout:
    """The axes and geometry of an array.

    Attributes
    ----------
    axes : a letter for each axis: T (time), C (channel), Z, Y, X, S (RGB or RGBA), or Q for a
        stack whose meaning the file does not give.
    sizes : the pixel size along Z, Y and X, where known.
    unit : the unit of `sizes` and `affine`.
    affine : the 4 x 4 matrix from voxel (x, y, z) to the scanner's RAS coordinates, as in NIfTI.
    channels : the channels' names.
    origin : the position of the first pixel along Z, Y and X, as in OME-Zarr.
    size_from : where `sizes` came from, in words to show to the user.
    offered : the size along Y and X, in µm, that the file's print resolution would give. It is
        true only of a scan, so it is not used until `with_offered_size` is called.
    anatomical : whether the file says which side of the patient is which. If not, the directions
        in `affine` mean nothing.
    calibration : the measured value of each stored value, if the array still holds stored ones.
    orientation : the EXIF orientation by which the array was turned upright; 1 if it was not.
    interval : the seconds from one frame to the next, where known.
    nifti_header : a NIfTI source's header, whose qform and sform an export keeps.
    """

    axes: str
    sizes: Mapping[str, float] = field(default_factory=dict)
    unit: str | None = None
    affine: np.ndarray | None = field(default=None, repr=False)
    channels: tuple[str, ...] = ()
    origin: Mapping[str, float] = field(default_factory=dict)
    size_from: str = ""
    offered: Mapping[str, float] = field(default_factory=dict)
    anatomical: bool = False
    calibration: np.ndarray | None = field(default=None, repr=False)
    orientation: int = field(default=1, repr=False)
    nifti_header: Any = field(default=None, repr=False)
    interval: float | None = None

    def __post_init__(self) -> None:
        named = self.axes.replace("Q", "")
        if not {*"YX"} <= {*named} <= {*"TCZYXS"} or len({*named}) < len(named):
            raise ValueError(
                f"the axes {self.axes!r} must hold Y and X, and may hold T, C, Z and S once each"
            )
        if not isinstance(self.sizes, Mapping) or not {*self.sizes} <= {*"TCZYXSQ"}:
            raise ValueError(f"sizes must look like {{'Y': 0.5, 'X': 0.5}}, not {self.sizes}")
        sizes = {axis: float(size) for axis, size in self.sizes.items() if 0 < size < math.inf}
        object.__setattr__(self, "sizes", sizes)
        if self.interval is not None and not 0 < self.interval < math.inf:
            object.__setattr__(self, "interval", None)
        object.__setattr__(self, "unit", unit_symbol(self.unit) if sizes else None)
        if self.unit is None and {*sizes.values()} <= {1}:  # what formats hold in place of a size
            object.__setattr__(self, "size_from", "")

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The pixel size along the Z, Y and X axes, in array order; None unless all are known."""
        spatial = [axis for axis in self.axes if axis in "ZYX"]
        known = all(axis in self.sizes for axis in spatial)
        return tuple(self.sizes[axis] for axis in spatial) if known else None

    @property
    def label_spacing(self) -> tuple[float, ...] | None:
        """A size for each axis but the channels', X's where it has none; None if none is known."""
        axes, default = self.without("CS").axes, self.sizes.get("X", 1.0)
        return tuple(self.sizes.get(axis, default) for axis in axes) if self.sizes else None

    @property
    def offer(self) -> str:
        """The offered size in words, such as "150 dpi, 169.3 µm"; empty if there is none."""
        size = self.offered.get("X")
        return f"{conversion('inch', 'µm') / size:.5g} dpi, {size:.4g} µm" if size else ""

    def with_sizes(self, sizes: Mapping[str, float], unit: str | None, size_from: str) -> "Layout":
        """The layout with some sizes overruled. The other axes' sizes are brought to `unit`.

        A size that the user gives comes first, then one that was saved with this very image, then
        the file's own. Without `unit`, the layout's is meant.
        """
        unit = unit or self.unit
        rest = self.in_unit(unit)
        return replace(rest, sizes={**rest.sizes, **sizes}, unit=unit, size_from=size_from)

    def with_saved_size(self, spacing: Sequence[float], unit: str | None) -> "Layout":
        """The layout with a `label_spacing` that was saved for this very image, if it differs."""
        pairs = zip(self.without("CS").axes, spacing, strict=True)
        saved = {axis: size for axis, size in pairs if axis in "ZYX"}
        corrected = self.with_sizes(saved, unit, "the saved work")
        before = self.in_unit(corrected.unit).spacing
        if before is None or bool(self.unit) != bool(corrected.unit):
            return corrected
        return self if np.allclose(before, [*saved.values()], rtol=1e-6, atol=0) else corrected

    def with_offered_size(self) -> "Layout":
        """The layout of a scan, whose resolution is the specimen's. Unchanged without an offer."""
        if not self.offered:
            return self
        scan = replace(self, sizes={}, offered={})
        return scan.with_sizes(self.offered, "µm", "the file's resolution")

    def calibrated(self, pixels: Array) -> Array:
        """The measured values of stored pixels, such as Hounsfield units."""
        table = self.calibration
        if table is None or pixels.dtype.kind not in "iu" or 256**pixels.itemsize != len(table):
            return pixels
        return look_up(table, pixels)

    def in_unit(self, unit: str | None) -> "Layout":
        """The same geometry in another unit."""
        factor = conversion(self.unit, unit_symbol(unit))
        sizes, origin = (
            {axis: length * factor for axis, length in each.items()}
            for each in (self.sizes, self.origin)
        )
        affine = None if self.affine is None else np.diag([factor] * 3 + [1]) @ self.affine
        return replace(self, sizes=sizes, unit=unit, affine=affine, origin=origin)

    def planes(self, shape: tuple[int, ...]) -> Planes:
        """How labels of this layout are measured."""
        return Planes.of(shape, self.spacing, self.unit, self.without("CS").axes, self.interval)

    def without(self, axes: str) -> "Layout":
        """The layout of the array that is left when some axes are picked from."""
        return replace(self, axes="".join(axis for axis in self.axes if axis not in axes))


def look_up(table: np.ndarray, pixels: Array) -> Array:
    """Each pixel's entry in a table. Lazy pixels stay lazy."""
    return pixels.map_blocks(table.take, dtype=table.dtype) if is_lazy(pixels) else table[pixels]


def with_units(sizes: Mapping[str, tuple[float, str | None]]) -> tuple[dict, str | None]:
    """Bring pixel sizes that each have their own unit to the unit of X."""
    unit = unit_symbol(sizes["X"][1]) if "X" in sizes else None
    return {
        axis: size * conversion(unit_symbol(own), unit) for axis, (size, own) in sizes.items()
    }, unit
