"""What the prior, the LDF force and the length term each earn, as Dice.

python -m benchmarks.ablation [FOLDER]
"""

import argparse

import numpy as np
from skimage import data

from benchmarks.datasets import load_sets
from benchmarks.measures import dice
from benchmarks.tables import markdown, publish
from napari_ldf import samples, segment
from napari_ldf.image import relative_spacing
from napari_ldf.levelset.energy import length_weight
from napari_ldf.levelset.global_solver import minimise
from napari_ldf.result import drain

MODELS = (
    "Prior alone", "Prior and length", "Prior and LDF", "All three", "All three, GMM",
    "LDF and length",
)  # fmt: skip


def regions(image, **given):
    """The region under each of `MODELS`. All share one polarity and one downsampling."""
    result = segment(image, **given)
    fields, settings = result.fields(), result.settings
    given |= dict(settings)
    ignored = np.isnan(fields["force"])
    prior = np.where(ignored, np.nan, fields["prior"])
    spacing = relative_spacing(settings.spacing, prior.ndim)
    smoothed = drain(minimise(prior, length_weight(settings), spacing, settings.max_steps))[0] > 0
    mixture = segment(image, **given | {"operator": "gmm"})
    published = segment(image, **given | {"preset": "paper", "solver": "global"})
    return prior > 0, smoothed, fields["force"] > 0, result.labels, mixture.labels, published.labels


def scores(cases, **given):
    """The mean Dice of each model, over cases of an image, its truth and its mask."""
    return np.mean(
        [
            [dice(region, truth, mask) for region in regions(image, mask=mask, **given)]
            for image, truth, mask in cases
        ],
        axis=0,
    ).tolist()


def generated():
    def lit(truths, **light):
        return [(samples.light(truth, **light), truth, None) for truth in truths]

    def silhouettes(size):
        return [np.pad(samples.silhouette(kind, size), size // 10) for kind in samples.SILHOUETTES]

    yield "Wide: silhouettes of 1,200 px", lit(silhouettes(1200))
    yield "Noisy: silhouettes of 120 px, noise half the contrast", lit(silhouettes(120), noise=20)
    yield (
        "Noisy: silhouettes of 600 px, noise equal to the contrast",
        lit(silhouettes(600), noise=40),
    )
    yield "Intricate: silhouettes of 60 px", lit(silhouettes(60))
    yield "Intricate: a horse", lit([~data.horse()])
    yield "Intricate: vessels", lit([samples.vessels(seed).truth for seed in range(3)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", help="a data folder; five images of each set are used")
    folder = parser.parse_args().folder
    rows = [[name, *scores(cases)] for name, cases in generated()]
    real = []
    for found in load_sets(folder, task="whole") if folder else ():
        cases = [(case.image, case.truth, case.mask) for case in found.spread(5)]
        real.append([found.name, *scores(cases, spacing=found.spacing)])
    if real:
        rows += [*real, ["**Mean of the real sets**", *np.mean([row[1:] for row in real], axis=0)]]
    publish("ablation", markdown(["Dice", *MODELS], rows))


if __name__ == "__main__":
    main()
