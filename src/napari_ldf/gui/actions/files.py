"""Choosing files, and exporting labels."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from napari.layers import Image, Layer
from qtpy.QtCore import QObject, Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox, QWidget

from napari_ldf.analysis_settings import OBJECTS
from napari_ldf.api.summary import CLASSES
from napari_ldf.gui.context import Context
from napari_ldf.gui.experiment.classes import class_image
from napari_ldf.gui.experiment.lab import Lab
from napari_ldf.gui.experiment.state import BRANCHES
from napari_ldf.gui.labels.store import HUGE
from napari_ldf.gui.layer_file import file_path
from napari_ldf.gui.worker import Job, Update, Updates, at_once
from napari_ldf.image import Array
from napari_ldf.io import FORMATS, export
from napari_ldf.io.exporting import export_table

_OTHER_SUFFIXES = (".tiff", ".nii", ".zarr")


class Files(QObject):
    def __init__(self, context: Context, lab: Lab, window: QWidget) -> None:
        super().__init__(context)
        self.context, self.lab, self.window = context, lab, window
        self._folder: Path | None = None

    def export(self) -> None:
        """Write the objects that the table shows, less those that are out of range."""
        context, experiment = self.context, self.lab.with_objects()
        if experiment is None:
            return
        known = [*experiment.analysis.sets, *[BRANCHES] * experiment.analysis.skeleton]
        known += [CLASSES] * (experiment.taught(context) is not None)
        name = self.lab.shown if self.lab.shown in known else OBJECTS
        noun = "labels" if name == OBJECTS else name
        if not (answer := self.ask_to_save(f"Export {noun}", noun, FORMATS)):
            return
        path, overwrite = answer
        source, table = experiment.source, path.name.lower().endswith(".csv")

        def begin() -> Updates:
            if table or name == CLASSES or not experiment.is_plain:
                return write(experiment.steps(context, experiment.analysis), context.mask(source))
            labels = context.store(source).labels
            # A copy, so that a brush stroke cannot end up half in the file.
            labels = labels.copy() if labels.size <= HUGE else labels
            return at_once(
                f"Writing {path.name}",
                lambda: export(path, labels, source.label_layout, source.image, overwrite),
            )

        def write(steps: Updates, mask: Array | None) -> Updates:
            found = yield from steps
            yield Update(f"Writing {path.name}", 1.0)
            own = found.sets.get(name, found.sets[OBJECTS])
            if table:
                export_table(path, found.tables[name], overwrite)
            else:
                labels = class_image(own, mask) if name == CLASSES else own.kept_labels
                export(path, labels, source.label_layout, own.image, overwrite)

        saved = f"Saved {path}" if len(known) == 1 else f"Saved the {name} as {path}"
        context.worker.submit(Job(begin, lambda _: context.say(saved), layers=(source.layer,)))

    def ask_for_folder(self, title: str) -> Path | None:
        if not (name := QFileDialog.getExistingDirectory(self.window, title, str(self._start()))):
            return None
        self._folder = Path(name)
        return self._folder

    def ask_to_open(self, title: str, kinds: Mapping[str, str]) -> Path | None:
        name, _ = QFileDialog.getOpenFileName(
            self.window, title, str(self._start()), _filters(kinds)
        )
        if not name:
            return None
        self._folder = Path(name).parent
        return Path(name)

    def _start(self) -> Path:
        source = self.context.target.source
        path = file_path(source.layer) if source else None
        return self._folder or (Path(path).parent if path else Path.cwd())

    def ask_to_save(
        self, title: str, ending: str, kinds: Mapping[str, str]
    ) -> tuple[Path, bool] | None:
        """A path to write, and whether the user agreed to replace what is there."""
        source = self.context.target.source
        stem = re.sub(r"[^\w-]+", "_", source.name).strip("_-")[:100] if source else ""
        name, kind = QFileDialog.getSaveFileName(
            self.window,
            title,
            str(self._start() / f"{stem or 'image'}_{ending}"),
            _filters(kinds),
            # The dialog would ask about the name as typed, before it has its suffix.
            options=QFileDialog.Option.DontConfirmOverwrite,
        )
        if not name:
            return None
        suffix = kinds.get(kind.split(" (")[0], next(iter(kinds.values())))
        if suffix == ".overlay.png" and not name.lower().endswith(suffix):
            name = re.sub(r"(?i)\.png$", "", name)
        known = (*kinds.values(), *(_OTHER_SUFFIXES if kinds is FORMATS else ()))
        path = Path(name if name.lower().endswith(known) else name + suffix)
        self._folder = path.parent
        if not path.exists():
            return path, False
        if any(_holds(path, layer) for layer in self.context.viewer.layers):
            self.context.say(
                f"Not saved: {path.name} is an image that is open. Choose another name."
            )
            return None
        return (path, True) if self.ask(f"{path.name} exists already. Replace it?") else None

    def ask(self, text: str) -> bool:
        buttons = QMessageBox.StandardButton
        question = QMessageBox(self.window)
        question.setTextFormat(Qt.TextFormat.PlainText)
        question.setText(text)
        question.setStandardButtons(buttons.Yes | buttons.No)
        question.setDefaultButton(buttons.No)
        return question.exec() == buttons.Yes


def _filters(kinds: Mapping[str, str]) -> str:
    return ";;".join(f"{name} (*{suffix})" for name, suffix in kinds.items())


def _holds(path: Path, layer: Layer) -> bool:
    """Whether replacing a file or folder would destroy any of an image layer's own."""
    if not isinstance(layer, Image) or not (name := file_path(layer)) or not os.path.exists(name):
        return False
    path, image = path.resolve(), Path(name).resolve()
    return any(
        a.samefile(each) for a, b in ((path, image), (image, path)) for each in (b, *b.parents)
    )
