"""The error in the length and the width of generated arcs.

python -m benchmarks.vessels
"""

import numpy as np

from benchmarks.tables import markdown, publish
from napari_ldf import measure


def random_arc(width, round_ends, seed):
    """A mask, and the length of its centre line: 90 to 400 pixels."""
    random = np.random.default_rng(seed)
    y, x = np.indices((220, 220)) - random.uniform(109, 110, (2, 1, 1))
    radius, angle = random.uniform(60, 100), random.uniform(1.5, 4)
    z = (x + 1j * y) * np.exp(6j * random.random())
    arc = (abs(abs(z) - radius) <= width / 2) & (abs(np.angle(z)) <= angle / 2)
    for end in (-0.5j, 0.5j) * round_ends:
        arc |= abs(z - radius * np.exp(end * angle)) <= width / 2
    return arc, radius * angle


def main():
    rows = []
    for width in (2, 3, 5, 8, 15):
        errors = []
        for seed in range(40):
            arc, length = random_arc(width, seed % 2, seed)
            row = measure(arc, skeleton=True).iloc[0]
            errors.append([100 * abs(row.length / length - 1), abs(row.mean_width - width)])
        rows.append([width, np.mean(errors, axis=0)[0], *np.max(errors, axis=0)])
    publish(
        "vessels", markdown(["Width", "Length, mean %", "Length, worst %", "Width, worst px"], rows)
    )


if __name__ == "__main__":
    main()
