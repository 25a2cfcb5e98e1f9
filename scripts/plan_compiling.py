"""List the kernels that each first use compiles, for the processes that compile ahead.

Run it after adding a kernel or changing one's arguments:

    python -m scripts.plan_compiling src/napari_ldf/precompile.txt
"""

import sys
from pathlib import Path
from unittest import mock

from numba.core.dispatcher import Dispatcher

from napari_ldf import first_uses
from napari_ldf.precompile import name_of


def main(path):
    lines, from_python = [], Dispatcher._compile_for_args

    # numba calls this once for each signature, whether or not it is in the cache.
    def note(kernel, *arguments):
        line = f"{name_of(kernel)} {tuple(map(kernel.typeof_pyval, arguments))}"
        if line.startswith("napari_ldf.") and line not in lines:
            lines.append(line)
        return from_python(kernel, *arguments)

    with mock.patch.object(Dispatcher, "_compile_for_args", note):
        for use in first_uses.run_each():
            lines += ["", f"# {use}"]
    Path(path).write_text("\n".join(lines[1:]) + "\n", "utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
