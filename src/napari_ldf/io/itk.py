"""DICOM and NRRD, through SimpleITK."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_ldf.image import Array
from napari_ldf.io.layout import Layout
from napari_ldf.io.source import Source, check_fits, choose_series, optional

_MODALITY, _DESCRIPTION, _POSITION = "0008|0060", "0008|103e", "0020|0032"
_FRAME_TIMES = ("0018|1063", "0018|1065")
_PIXEL_SPACINGS = ("0028|0030", "0018|1164", "0018|2010")
_VOLUME_MODALITIES = ("CT", "MR", "PT", "NM", "OPT")


def _itk() -> Any:
    itk = optional("SimpleITK", "medical")
    itk.ProcessObject.SetGlobalWarningDisplay(False)
    return itk


def _header(path: Path | str, kind: str) -> Any:
    reader = _itk().ImageFileReader()
    reader.SetImageIO(kind)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _tag(header: Any, key: str) -> str:
    return header.GetMetaData(key).strip() if header.HasMetaDataKey(key) else ""


def _layout(header: Any, axes: str, unit: str | None) -> Layout:
    spatial = min(3, header.GetDimension())
    direction = np.reshape(header.GetDirection(), (header.GetDimension(),) * 2)
    affine = np.eye(4)
    affine[:spatial, :spatial] = (direction * header.GetSpacing())[:spatial, :spatial]
    affine[:spatial, 3] = header.GetOrigin()[:spatial]
    affine[:2] *= -1  # ITK's x and y point left and back, NIfTI's right and forward
    return Layout(axes, dict(zip("XYZ", header.GetSpacing(), strict=False)), unit, affine)


def _source(reader: Any, shape: tuple[int, ...], layout: Layout) -> Source:
    def levels() -> list[Array]:
        check_fits(math.prod(shape) * 4)
        return [_itk().GetArrayFromImage(reader.Execute()).reshape(shape)]

    return Source(shape, layout, levels)


def _bands(header: Any) -> tuple[int, ...]:
    return (count,) if (count := header.GetNumberOfComponents()) > 1 else ()


def open_nrrd(path: Path, series: int | None) -> Source:
    header = _header(path, "NrrdImageIO")
    bands = _bands(header)
    kinds = [_tag(header, f"NRRD_kinds[{axis}]") for axis in range(header.GetDimension())]
    axes = "".join(
        "T" if kind == "time" else axis for kind, axis in zip(kinds, "XYZQQ", strict=False)
    )
    colour = any("color" in _tag(header, key) for key in header.GetMetaDataKeys() if "kinds" in key)
    colour |= bands in ((3,), (4,)) and header.GetPixelID() == _itk().sitkVectorUInt8
    # Without a unit, a file that names an anatomical space is in millimetres by convention.
    unit = _tag(header, "NRRD_space units[0]") or ("mm" if _tag(header, "NRRD_space") else None)
    layout = _layout(header, axes[::-1] + ("S" if colour else "C") * len(bands), unit)
    return _source(header, header.GetSize()[::-1] + bands, layout)


def dicom_series(folder: Path) -> list[tuple[str, ...]]:
    """The files of each series in a folder, in slice order."""
    reader = _itk().ImageSeriesReader
    return [
        reader.GetGDCMSeriesFileNames(str(folder), series)
        for series in sorted(reader.GetGDCMSeriesIDs(str(folder)))
    ]


def is_volume(files: tuple[str, ...]) -> bool:
    """Whether a series is single slices, each at a position of its own."""
    headers = [_header(file, "GDCMImageIO") for file in files]
    positions = {_tag(header, _POSITION) for header in headers}
    flat = all(header.GetSize()[2] == 1 for header in headers)
    planes = {tuple(np.round(header.GetDirection(), 3)) for header in headers}
    return len(files) == len(positions) > 1 and flat and len(planes) == 1


def open_dicom(path: Path, series: int | None) -> Source:
    if path.is_dir():
        return _open_series(path, series)
    header = _header(path, "GDCMImageIO")
    width, height, frames = header.GetSize()
    volume = _tag(header, _MODALITY) in _VOLUME_MODALITIES
    timed = any(_tag(header, key) for key in _FRAME_TIMES)
    stack = "" if frames == 1 else "T" if timed else "Z" if volume else "Q"
    bands = _bands(header)
    layout = _layout(header, stack + "YX" + "S" * len(bands), "mm")
    if {*header.GetSpacing()} == {1} and not any(_tag(header, key) for key in _PIXEL_SPACINGS):
        layout = replace(layout, sizes={})
    return _source(header, (frames,) * len(stack) + (height, width) + bands, layout)


def _open_series(folder: Path, series: int | None) -> Source:
    found = dicom_series(folder)
    if not found:
        raise ValueError("it is a folder, and holds neither a zarr store nor a DICOM series")
    names = [_tag(_header(files[0], "GDCMImageIO"), _DESCRIPTION) or "unnamed" for files in found]
    files = found[choose_series(names, series)]
    if len(files) == 1:
        return open_dicom(Path(files[0]), None)
    if not is_volume(files):
        raise ValueError("its DICOM files are not the slices of one volume; read them one by one")
    headers = [_header(file, "GDCMImageIO") for file in files]
    steps = np.diff([header.GetOrigin() for header in headers], axis=0) * (-1, -1, 1)
    step = steps.mean(axis=0)
    if np.abs(steps - step).max() > 0.1 * np.linalg.norm(step):
        raise ValueError("its DICOM slices are unevenly spaced: some are missing or damaged")
    bands = _bands(headers[0])
    layout = _layout(headers[0], "ZYX" + "S" * len(bands), "mm")
    affine = np.array(layout.affine)
    # A tilted gantry steps obliquely to the slices, so their thickness is less than the step.
    thickness = abs(step @ affine[:3, 2]) / layout.sizes["Z"]
    affine[:3, 2] = step
    layout = replace(layout, sizes={**layout.sizes, "Z": thickness}, affine=affine)
    reader = _itk().ImageSeriesReader()
    reader.SetFileNames(files)
    return _source(reader, (len(files), *headers[0].GetSize()[1::-1], *bands), layout)
