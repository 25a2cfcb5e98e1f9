"""Time every feature through Python, the command line and the widget, beside its peers.

python -m benchmarks.speed [--quick] [--data FOLDER]     (with no display: xvfb-run -a python ...)
"""

import subprocess
import sys

from benchmarks.speed_segment import options

PARTS = "first", "segment", "solvers", "split", "clicks", "measure", "features", "cli", "widget"


def main():
    chosen = options(__doc__)
    for part in PARTS:
        print(f"\n## {part}\n", flush=True)
        flags = ["--quick"] * chosen.quick
        if part == "segment" and chosen.data:
            flags += ["--data", chosen.data]
        # A process for each, so that one part's memory and threads do not slow the next.
        subprocess.run([sys.executable, "-m", f"benchmarks.speed_{part}", *flags], check=True)


if __name__ == "__main__":
    main()
