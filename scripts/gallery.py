"""Draw the README's gallery of hard cases, at defaults: ``python -m scripts.gallery``."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from skimage import data

from benchmarks.clicks import innermost
from napari_ldf import samples, segment, segment_at
from napari_ldf.cell_samples import culture

PICTURE = Path(__file__).resolve().parent.parent / "docs" / "images" / "gallery.jpg"
COLOURS = np.array([(255, 215, 0), (0, 230, 255), (255, 80, 200), (90, 255, 90)]) / 255


def button_cases():
    """Each case's title, image, settings, and the square to show."""
    grains = samples.grains(3).truth[:256, :256]
    faint = samples.light(grains, 24, 120, 16, blur=1)
    return [
        ("Coins on uneven ground", data.coins(), {}, np.s_[:300, :300]),
        ("Vessels in a round colour field", data.retina(), {}, np.s_[150:750, 50:650]),
        ("Ink among shadows", data.text(), {}, np.s_[:172, 130:302]),
        ("Faint grains that touch (split)", faint, {"split": True}, np.s_[:, :]),
    ]


def click_cases():
    """Each case's title, image, and one point for each object."""
    spiral = np.pad(samples.silhouette("spiral", 280), 10)
    walled = culture((200, 200), membranes=True, cover=1, seed=3).channels["membrane"]
    stones = [(104, 96), (46, 114), (40, 72), (113, 147), (40, 32), (105, 27)]
    return [
        ("A cell with a dark halo", data.cell()[250:510, 290:550], [(125, 138)]),
        ("Stones among stones", data.gravel()[:170, :170], stones),
        ("Cells with broken membranes", walled, [(26, 55), (120, 67), (110, 121), (73, 175)]),
        ("A spiral in noise", samples.light(spiral, 70, 120, 30), [innermost(spiral)]),
    ]


def draw(axes, title, image, labels, points=()):
    low, high = np.percentile(image, (0.2, 99.8))
    axes.imshow(((image - low) / (high - low)).clip(0, 1), "gray")
    for label in np.unique(labels[labels > 0]):
        axes.contour(labels == label, [0.5], colors=[COLOURS[label % 4]], linewidths=0.7)
    for row, column in points:
        axes.plot(column, row, "r+")
    axes.set_title(title, fontsize=10)
    axes.set_axis_off()


def main():
    figure = Figure((11, 6), layout="constrained")
    top, bottom = figure.subplots(2, 4)
    for axes, (title, image, settings, box) in zip(top, button_cases(), strict=True):
        draw(axes, title, image[box], segment(image, **settings).labels[box])
    for axes, (title, image, points) in zip(bottom, click_cases(), strict=True):
        labels = np.zeros(image.shape[:2], int)
        for label, point in enumerate(points, 1):
            labels[segment_at(image, point, taken=labels).labels > 0] = label
        draw(axes, title, image, labels, points)
    figure.savefig(PICTURE, dpi=120, pil_kwargs={"quality": 85, "subsampling": 0})


if __name__ == "__main__":
    main()
