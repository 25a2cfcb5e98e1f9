"""The set-up scripts' handling of Debian packages, against stand-ins for the system's tools."""

import runpy
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")
ENVIRONMENT = Path(__file__).parent.parent / "scripts" / "environment.py"
LISTING = "installed one\ninstalled two-t64 other, two (= 1.0)\nconfig-files three"


@pytest.fixture
def install(tmp_path, monkeypatch):
    tools = {
        "dpkg-query": f"echo '{LISTING}'",
        "apt-get": f'echo "$@" >> "{tmp_path}/calls"',
        "sudo": "exit 1",
    }
    for name, body in tools.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    return runpy.run_path(str(ENVIRONMENT))["install_debian_packages"]


def test_only_missing_packages_are_installed(install, tmp_path, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 0)
    install(["one", "two"])
    assert not (tmp_path / "calls").exists()
    install(["one", "two", "three", "four"])
    assert (tmp_path / "calls").read_text().endswith("--no-install-recommends three four\n")


def test_without_the_right_they_are_named(install, tmp_path, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    with pytest.raises(SystemExit, match=r"apt-get install three$"):
        install(["one", "three"])
    assert not (tmp_path / "calls").exists()
