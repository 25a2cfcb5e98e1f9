"""TIFF, through tifffile."""

import math
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, RESUNIT

from napari_ldf.image import Array, is_lazy
from napari_ldf.io.layout import METRES, Layout, conversion, with_units
from napari_ldf.io.source import Picture, Source, choose_series, optional
from napari_ldf.memory import fits_in_memory

# Programs write these when they know nothing of the subject's size.
_SCREEN_DPI = (1, 72, 96)
_TILE = 512


def open_tiff(path: Path, series: int | None) -> Source:
    with ExitStack() as stack:
        file = stack.enter_context(tifffile.TiffFile(path))
        _check_whole(file)
        # Far smaller images are a slide's thumbnail, label and overview.
        images = [n for n, s in enumerate(file.series) if s.size * 16 > file.series[0].size]
        names = [file.series[n].name or "x".join(map(str, file.series[n].shape)) for n in images]
        index = images[choose_series(names, series)]
        image = file.series[index]
        page = image.keyframe
        layout = _layout(file, index)
        meaning = partial(
            _as_meant,
            photometric=page.photometric,
            palette=_palette(page, file.is_imagej),
            alpha=any(page.extrasamples),
            # These writers use "white is zero" for the display alone.
            white=None if file.is_imagej or file.is_shaped else 2**page.bitspersample - 1,
        )
        pixels = _Pixels(
            path.absolute(), index, image.shape, image.dtype, image.dataoffset is not None
        )
        handle = stack.pop_all()

    def levels() -> list[Array]:
        return [image.asarray() if fits_in_memory(4 * image.nbytes) else pixels.lazy(layout.axes)]

    return Source(image.shape, layout, levels, meaning, handle.close)


def _check_whole(file: tifffile.TiffFile) -> None:
    """Refuse a stack that was cut short: tifffile would give the planes that are left."""
    if not file.series:
        raise ValueError("it holds no image, or is cut short")
    promised = 1 if file.is_ome else (file.imagej_metadata or {}).get("images", 1)
    lost = file.series[0].size < promised * file.series[0].keyframe.size
    handle, form = file.filehandle, file.tiff
    handle.seek(file.pages.next_page_offset or 0)
    link = handle.read(form.offsetsize)
    order = "little" if file.byteorder == "<" else "big"
    if lost or len(link) < form.offsetsize or int.from_bytes(link, order) >= handle.size:  # type: ignore[arg-type]
        raise ValueError("it is cut short: some of its planes are missing")
    if file.is_ome and file.series[0].dataoffset is None and None in file.series[0].pages:
        raise ValueError("some of its planes are missing; keep the files of an OME set together")


def _layout(file: tifffile.TiffFile, index: int) -> Layout:
    image = file.series[index]
    page = image.keyframe
    axes = "".join(axis if axis in "TCZYXS" else "Q" for axis in image.axes)
    colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and axes.endswith("S")
    if not (colour and image.shape[-1] in (3, 4)):
        axes = axes.replace("S", "Q" if "C" in axes else "C")
    sizes, channels = _ome(file, index) if image.kind == "ome" else ({}, ())
    if not sizes:
        sizes = _resolution(page, file.imagej_metadata)
    return Layout(axes, *with_units(sizes), channels=channels)


def _ome(file: tifffile.TiffFile, index: int) -> tuple[dict, tuple[str, ...]]:
    pixels = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image/{*}Pixels")[index]
    sizes = {
        axis: (float(size), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "ZYX"
        if (size := pixels.get(f"PhysicalSize{axis}"))
    }
    return sizes, tuple(channel.get("Name", "") for channel in pixels.findall("{*}Channel"))


def _resolution(page: Any, imagej: dict | None) -> dict[str, tuple[float, str | None]]:
    across, down = page.resolution
    if not (across > 0 and down > 0):
        return {}
    imagej = imagej or {}
    microns = {RESUNIT.INCH: 25_400, RESUNIT.CENTIMETER: 10_000}.get(page.resolutionunit)
    if page.resolutionunit == RESUNIT.INCH and round(across) in _SCREEN_DPI:
        microns = None
    if microns and "unit" not in imagej:
        return {"Y": (microns / down, "µm"), "X": (microns / across, "µm")}
    if "unit" not in imagej and "spacing" not in imagej and across == down:
        return {}
    unit = imagej.get("unit")
    sizes = {"Y": (1 / down, imagej.get("yunit", unit)), "X": (1 / across, unit)}
    if imagej:  # ImageJ leaves out a spacing of 1
        sizes["Z"] = (abs(imagej.get("spacing", 1.0)), imagej.get("zunit", unit))
    return sizes


def _palette(page: Any, imagej: bool) -> np.ndarray | None:
    """The colours that pixel values stand for; None where the values are the measurement."""
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    colours = page.colormap.T
    colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
    # A gradual palette from ImageJ is a display table (Fire, Green, inverted grey).
    if imagej and np.abs(np.diff(colours.astype(int), axis=0)).max() <= 32:
        return None
    return colours


def _as_meant(
    pixels: Array,
    layout: Layout,
    photometric: int,
    palette: np.ndarray | None,
    alpha: bool,
    white: int | None,
) -> Picture:
    channel = layout.axes.find("C")
    if palette is not None:
        bands = [
            pixels.map_blocks(band.take, dtype=band.dtype) if is_lazy(pixels) else band.take(pixels)
            for band in palette.T
        ]
        return np.stack(bands, axis=-1), replace(layout, axes=layout.axes + "S")
    if photometric == PHOTOMETRIC.MINISWHITE and white and pixels.dtype.kind in "bu":
        pixels = ~pixels if pixels.dtype == bool else white - pixels
    if channel >= 0 and photometric == PHOTOMETRIC.RGB and pixels.dtype == np.uint8:
        # Colour stored plane by plane. Deeper planes stay channels: tifffile calls any three RGB.
        colour = np.moveaxis(pixels, channel, -1)[..., :3]
        return colour, replace(layout, axes=layout.without("C").axes + "S")
    if channel >= 0 and photometric == PHOTOMETRIC.SEPARATED and pixels.shape[channel] == 4:
        full = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
        paper = full - np.moveaxis(pixels, channel, -1).astype(np.float32)  # CMYK inks
        colour = (paper[..., :3] * paper[..., 3:] / full).astype(pixels.dtype)
        return colour, replace(layout, axes=layout.without("C").axes + "S")
    if channel >= 0 and alpha and pixels.shape[channel] == 2:
        return pixels[(slice(None),) * channel + (0,)], layout.without("C")
    return pixels, layout


@dataclass(frozen=True)
class _Pixels:
    """One image in a file. It holds no open handle, so that a cluster's workers can read it."""

    path: Path
    series: int
    shape: tuple[int, ...]
    dtype: Any
    contiguous: bool

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def lazy(self, axes: str) -> Array:
        import dask.array

        if not self.contiguous:
            optional("zarr", "zarr")
        chunks = [{"Y": 2048, "X": 2048, "S": -1}.get(axis, 1) for axis in axes]
        meta = np.empty((0,) * self.ndim, self.dtype)
        return dask.array.from_array(self, tuple(chunks), name=False, fancy=False, meta=meta)

    def __getitem__(self, box: Any) -> np.ndarray:
        if self.contiguous:
            mapped = tifffile.memmap(self.path, series=self.series, mode="r")
            return np.array(mapped[box], self.dtype)
        from napari_ldf.io.tiff_chunks import read_box

        return read_box(self.path, self.series, box)


def write_tiff(path: Path, labels: Array, layout: Layout) -> None:
    """An ImageJ hyperstack where ImageJ can hold the labels, and otherwise an OME-TIFF."""
    sizes, unit = layout.sizes, layout.unit
    metadata: dict[str, Any] = {"axes": layout.axes}
    options: dict[str, Any] = {"photometric": "minisblack", "metadata": metadata}
    options |= {"compression": "zlib", "compressionargs": {"level": 1}}
    imagej = labels.dtype == np.uint16 and labels.nbytes < 2**31 and layout.axes != "ZTYX"
    flat = "X" in sizes and "Y" in sizes
    if imagej and not path.name.lower().endswith((".ome.tif", ".ome.tiff")):
        if flat:
            options["resolution"] = (1 / sizes["X"], 1 / sizes["Y"])
            spelled = {"µm": "um", None: "pixel"}.get(unit, unit) or ""
            metadata["unit"] = spelled.encode("unicode_escape").decode()
        if "Z" in sizes:
            metadata["spacing"] = sizes["Z"]
        tifffile.imwrite(path, np.asarray(labels), imagej=True, **options)
        return
    for axis, size in sizes.items():
        metadata[f"PhysicalSize{axis}"] = size
        metadata[f"PhysicalSize{axis}Unit"] = (
            {"inch": "in"}.get(unit, unit) if unit in METRES else "pixel"
        )
    if flat and unit in METRES:
        per_cm = conversion("cm", unit)
        options["resolution"] = tuple(min(per_cm / sizes[axis], 2**32 - 1) for axis in "XY")
        options["resolutionunit"] = "CENTIMETER"
    tifffile.imwrite(
        path, _tiles(labels), shape=labels.shape, dtype=labels.dtype, tile=(_TILE, _TILE),
        ome=True, bigtiff=labels.nbytes >= 2**31, buffersize=2**25, **options,
    )  # fmt: skip


def _tiles(labels: Array) -> Any:
    """The tiles in file order, reading lazy labels a band at a time."""
    height, width = labels.shape[-2:]
    planes = math.prod(labels.shape[:-2])
    # A lazy volume's chunks span many planes: read as many at once as is cheap to hold.
    depth = max(1, 2**26 // (height * width)) if planes > 1 else 1
    rows = height if depth > 1 else max(1, 2**26 // (width * _TILE)) * _TILE
    stack = labels[None] if labels.ndim == 2 else labels
    for index in np.ndindex(stack.shape[:-3]):
        for front in range(0, stack.shape[-3], depth):
            for top in range(0, height, rows):
                box = (*index, slice(front, front + depth), slice(top, top + rows))
                for band in np.asarray(stack[box]):
                    for y in range(0, len(band), _TILE):
                        for x in range(0, width, _TILE):
                            yield band[y : y + _TILE, x : x + _TILE].copy()
