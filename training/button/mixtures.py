"""What each stage of the fit draws, and how often. Real sets must be marked `fit`."""

from typing import NamedTuple

from training.button import fine_scenes as fine
from training.button import hard_scenes as hard
from training.button import phantoms
from training.button import scenes as plain
from training.button.framing import crop_shape, tiny_shape


class Mixture(NamedTuple):
    kinds: dict
    sets: dict
    real_share: float
    shapes: list
    """The sizes and numbers of views that steps take in turn. A function draws a crop's shape."""
    halved_share: float = 0
    """The share of the classifier's reduced views that are levels of a pyramid."""
    black_share: float = 0
    """The share of views that are a whole image in a black frame."""
    narrow_share: float = 0
    """The share of views whose width hint is too narrow."""
    crop_share: float = 0
    """The share of the classifier's views that are tight crops."""
    steep_share: float = 0
    """The share of tight crops that lie on a steep ramp."""
    card_share: float = 0
    """The share of tight crops that are drawn anew, as one plain shape."""


FIRST = Mixture(
    {
        plain.compact: 28, plain.large: 6, plain.few_photons: 3, plain.spots: 5, plain.puncta: 5,
        plain.dish: 4, plain.strokes: 10, plain.ink: 4, plain.cracks: 6, plain.flat: 9,
        plain.spread_cells: 4, plain.tissue: 11, plain.nothing: 5,
    },
    {
        "nuclei": 5, "nuclei-uneven": 4, "angiograms": 6, "retina": 7, "bacteria": 3,
        "nuclei-3d": 4, "handwriting": 5, "brightfield-worms": 4, "sem-myelin": 5,
        "sem-particles-bright": 5, "stained-nuclei-colour": 6, "tem-nanoparticles-dark": 5,
        "phase-cells-with-halos": 3, "brightfield-nuclei-grey": 1, "sem-axons": 1,
        "superalloy-precipitates": 1,
    },
    0.45,
    [(128, 12), (192, 6)] * 4 + [(256, 4), (64, 32), (256, 4)],
)  # fmt: skip

SECOND = Mixture(
    FIRST.kinds | {
        plain.compact: 22, plain.few_photons: 4, plain.spots: 4, plain.cracks: 3, plain.tissue: 5,
        plain.nothing: 4, hard.dense_tissue: 10, hard.hairlines: 7, hard.clumps: 6, hard.masks: 4,
        hard.stitched: 2, hard.scan: 1.5, hard.sensor: 2, hard.glow: 2.5,
    },
    FIRST.sets | {
        "nuclei": 6, "angiograms": 9, "retina": 6, "nuclei-3d": 3, "nuclei-3d, side": 4,
        "brightfield-worms": 6, "sem-particles-bright": 7,
    },
    0.48,
    [(128, 14), (192, 6), (256, 4)] * 4 + [(64, 32)],
)  # fmt: skip

THIRD = SECOND._replace(
    kinds=SECOND.kinds | {
        plain.puncta: 8, plain.flat: 6, hard.hairlines: 9, hard.masks: 5, hard.sensor: 3.5,
        hard.stitched: 3, hard.glow: 3.5, phantoms.card: 5, phantoms.discs: 5, phantoms.dots: 2,
        phantoms.small_print: 2, phantoms.figure: 5, phantoms.two_sizes: 4,
    },
    sets=SECOND.sets | {
        "angiograms": 11, "nuclei": 7, "handwriting": 7, "sem-myelin": 6,
        "stained-nuclei-colour": 7,
    },
)  # fmt: skip

FOURTH = THIRD._replace(
    kinds=THIRD.kinds | {
        plain.compact: 17, plain.puncta: 4, plain.few_photons: 6, hard.dense_tissue: 13,
        hard.hairlines: 11, hard.bare: 3, hard.halos: 2, hard.dim_puncta: 5, phantoms.card: 7,
        phantoms.figure: 3, phantoms.holes: 3, phantoms.sheet: 1,
    },
    sets=THIRD.sets | {"handwriting": 10, "nuclei-3d, side": 5},
    real_share=0.5,
)  # fmt: skip

FIFTH = FOURTH._replace(
    kinds=FOURTH.kinds | {
        hard.dense_tissue: 18, hard.hairlines: 14, hard.sensor: 7, hard.dim_puncta: 7,
        phantoms.card: 12, phantoms.boxes: 14, phantoms.holes: 8, phantoms.two_sizes: 9,
    },
    real_share=0.46,
)  # fmt: skip

SIXTH = FIFTH._replace(
    kinds=FIFTH.kinds | {
        plain.compact: 22, plain.strokes: 12, plain.few_photons: 3, hard.dense_tissue: 15,
        hard.hairlines: 16, hard.clumps: 8, hard.sensor: 3, hard.bare: 5, hard.halos: 4,
        hard.stitched: 4, phantoms.card: 8, phantoms.boxes: 7, phantoms.holes: 4,
        phantoms.two_sizes: 4, phantoms.sheet: 2, fine.foci: 6, fine.wide_and_tiny: 6,
        fine.bands: 3, fine.long_masks: 4, fine.starved: 5, fine.dark_frame: 2.5,
        fine.open_nuclei: 10,
    },
    sets=FIFTH.sets | {"nuclei-3d": 5, "nuclei-3d, side": 6, "stained-nuclei-colour": 9},
    real_share=0.48,
    shapes=[(128, 14), (192, 6), (256, 4)] * 3 + [(crop_shape, 32), (128, 14)],
    black_share=0.08,
    narrow_share=0.08,
)  # fmt: skip

SEVENTH = SIXTH._replace(
    kinds=SIXTH.kinds | {
        plain.flat: 8, plain.ink: 5, hard.stitched: 5, phantoms.figure: 5, phantoms.card: 10,
        phantoms.boxes: 10, phantoms.small_print: 3, fine.dark_frame: 4, fine.bands: 4,
        fine.tree_masks: 2, fine.typeset: 6, fine.fundus: 3,
    },
    sets=SIXTH.sets | {"angiograms": 14, "handwriting": 12, "retina": 7, "nuclei": 8},
    real_share=0.5,
    steep_share=0.25,
)  # fmt: skip

EIGHTH = SEVENTH._replace(
    kinds=SEVENTH.kinds | {
        hard.bare: 7, hard.masks: 7, fine.starved: 9, fine.bands: 5, fine.wide_masks: 22,
    },
    real_share=0.48,
    shapes=[(128, 14), (192, 6), (256, 4)] * 3 + [(crop_shape, 32), (256, 4), (tiny_shape, 24)],
    black_share=0.05,
    card_share=0.3,
)  # fmt: skip

# Polarity and scale are hardest to tell on wide, flat figures.
CLASSIFIER = THIRD._replace(
    kinds=THIRD.kinds | {phantoms.figure: 26, phantoms.card: 8}, real_share=0.38
)
SECOND_CLASSIFIER = FOURTH._replace(
    kinds=FOURTH.kinds | {phantoms.figure: 18, phantoms.card: 18, phantoms.dots: 7, hard.sensor: 6},
    real_share=0.38,
    halved_share=0.6,
)
THIRD_CLASSIFIER = SECOND_CLASSIFIER._replace(
    kinds=SECOND_CLASSIFIER.kinds | {phantoms.boxes: 16, phantoms.two_sizes: 9, phantoms.discs: 3}
)
FOURTH_CLASSIFIER = SIXTH._replace(
    kinds=SIXTH.kinds | {
        hard.hairlines: 22, phantoms.figure: 18, phantoms.card: 18, phantoms.dots: 7,
        phantoms.boxes: 12, fine.wide_and_tiny: 10, fine.bands: 5,
    },
    real_share=0.42,
    halved_share=0.6,
    black_share=0.1,
    crop_share=0.1,
    steep_share=0.25,
)  # fmt: skip
