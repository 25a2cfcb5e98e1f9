"""Set-up shared by ``run-demo`` and ``run-tests``. It needs nothing but Python."""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# What Qt and OpenGL need to open a window on Debian, and a screen for it to open on.
WINDOW_PACKAGES = [
    "libdbus-1-3",
    "libegl1",
    "libfontconfig1",
    "libgl1",
    "libgl1-mesa-dri",
    "libglib2.0-0",
    "libxcb-cursor0",
    "libxcb-icccm4",
    "libxcb-keysyms1",
    "libxcb-shape0",
    "libxkbcommon-x11-0",
]
VIRTUAL_SCREEN_PACKAGES = ["xauth", "xvfb"]


def prepare(name, extras, debian_packages):
    """Make the environment ``.venv-NAME``, unless it is up to date, and return its Python."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"napari-ldf needs Python 3.11 or later, but this is {sys.version.split()[0]}.")
    if importlib.util.find_spec("ensurepip") is None:
        # Debian ships this part of Python as a package of its own.
        debian_packages = [*debian_packages, f"python3.{sys.version_info.minor}-venv"]
    install_debian_packages(debian_packages)

    # pip compiles no modules here, so Python must keep those that it compiles on import.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    folder = ROOT / f".venv-{name}"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    target = f".[{extras}]" if extras else "."
    inputs = repr((str(ROOT), sys.version, target, (ROOT / "pyproject.toml").read_bytes()))
    stamp = folder / f"ready-{hashlib.sha256(inputs.encode()).hexdigest()[:16]}"
    if not stamp.exists():
        print(f"Setting up {folder.name}, which takes a few minutes once.", flush=True)
        venv.create(folder, clear=True, symlinks=os.name != "nt", with_pip=True)
        if run(python, "-m", "pip", "install", "--quiet", "--no-compile", "--editable", target):
            sys.exit("The installation failed: see pip's message above.")
        stamp.touch()
    return python


def install_debian_packages(packages):
    """Install those that are missing or, without the right to, stop and name them."""
    if not packages or not shutil.which("apt-get") or not shutil.which("dpkg-query"):
        return
    # A renamed package, such as libglib2.0-0t64, provides its old name.
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Provides}\n"]
    lines = subprocess.check_output(query, text=True).replace(",", " ").splitlines()
    present = {word for line in lines if line.startswith("installed ") for word in line.split()}
    missing = [package for package in packages if package not in present]
    if not missing:
        return
    print(f"Missing Debian packages: {' '.join(missing)}", flush=True)
    root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    if not root or shutil.which("sudo"):
        apt = [*root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run(*apt, "update")
        if run(*apt, "install", "--yes", "--no-install-recommends", *missing) == 0:
            return
    sys.exit(
        "They could not be installed. Run this as an administrator, then try again:\n"
        f"    apt-get update && apt-get install {' '.join(missing)}"
    )


def run(*command):
    """Run a command at the top of the repository, and return its exit status."""
    return subprocess.call([str(part) for part in command], cwd=ROOT)
