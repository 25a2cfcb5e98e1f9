"""The demo itself, which ``run-demo`` starts inside its environment."""

import sys
from pathlib import Path

import napari_ldf
from napari_ldf import samples


def open_viewer():
    import napari
    from qtpy.QtCore import QTimer

    viewer = napari.Viewer()
    viewer.window.add_plugin_dock_widget("napari-ldf", "Segment")
    viewer.open_sample("napari-ldf", "grains")
    QTimer.singleShot(300, viewer.reset_view)  # once the widget has taken its share of the window
    print("Press Segment image.", flush=True)
    napari.run()


def write_picture(path):
    from napari_ldf.io import export

    print("No display, so segmenting the sample here. The first run compiles.", flush=True)
    image = samples.grains().image
    result = napari_ldf.segment(image, split=True)
    path.parent.mkdir(exist_ok=True)
    export(path, result.labels, image=image, overwrite=True)
    print(f"{result.message} See {path}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        write_picture(Path(sys.argv[1]))
    else:
        open_viewer()
