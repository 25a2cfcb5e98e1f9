"""The processes that compile on idle cores after installing."""

import gc
import os
import subprocess
import sys

import numba
import pytest
from numba.core import event

from benchmarks.tables import ROOT
from napari_ldf import precompile

PLANNED = "napari_ldf.snake.gibbs"


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    """A new installation on three cores. Gives the commands of the helpers that are started."""
    started, endings = [], []
    monkeypatch.setenv("NAPARI_LDF_THREADS", "3")
    monkeypatch.setattr(precompile, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(
        precompile.subprocess, "Popen", lambda command, **_: started.append(command)
    )
    monkeypatch.setattr(precompile.atexit, "register", lambda end, *on: on or endings.append(end))
    monkeypatch.setitem(event._registered, "numba:compile", [])
    yield started
    for end in endings:
        end()


def compile_in(module, function=None):
    function = function or (lambda: 1)
    function.__module__, function.__name__ = module, "_sweep"
    with event.install_listener("numba:compile", precompile._Compiling()):
        assert numba.njit(function)() == 1


def test_only_one_process_starts_helpers_and_only_for_a_planned_kernel(helpers):
    compile_in("numpy")
    compile_in("napari_ldf.cells.fronts")
    assert not helpers
    compile_in(PLANNED)
    compile_in(PLANNED)
    assert len(helpers) == 2


@pytest.mark.parametrize(("cached", "count"), [("other.pyc", 2), ("kernel.nbi", 0)])
def test_importing_starts_helpers_only_if_nothing_is_compiled(helpers, tmp_path, cached, count):
    (tmp_path / cached).touch()
    precompile.watch()
    assert len(helpers) == count


def test_nothing_starts_on_one_thread(helpers, monkeypatch):
    monkeypatch.setenv("NAPARI_LDF_THREADS", "1")
    compile_in(PLANNED)
    assert not helpers


@pytest.mark.parametrize("program", ["/opt/Fiji/fiji", None])
def test_nothing_starts_without_a_python(helpers, monkeypatch, program):
    monkeypatch.setattr(sys, "executable", program)
    compile_in(PLANNED)
    assert not helpers


def test_garbage_is_collected_again_after_compiling_even_if_that_fails(helpers):
    compile_in(PLANNED)
    assert gc.isenabled()
    with pytest.raises(numba.TypingError):
        compile_in(PLANNED, lambda: object())
    assert gc.isenabled()


def test_a_helper_goes_backwards_and_leaves_out_what_is_claimed(tmp_path, monkeypatch):
    compiled = []
    monkeypatch.setattr(
        numba.core.dispatcher.Dispatcher, "compile", lambda *job: compiled.append(job)
    )
    precompile.compile_unclaimed(tmp_path)
    button = precompile.PLAN.read_text().split("\n\n")[0].splitlines()[1:]
    assert [f"{precompile.name_of(k)} {given}" for k, given in compiled[: len(button)]] == button[
        ::-1
    ]
    compiled.clear()
    precompile.compile_unclaimed(tmp_path)
    assert not compiled


def test_the_plan_is_what_the_first_uses_compile(tmp_path):
    command = sys.executable, "-m", "scripts.plan_compiling", tmp_path / "plan.txt"
    subprocess.run(command, check=True, cwd=ROOT, env={**os.environ, "NAPARI_LDF_THREADS": "1"})
    now, planned = (set(p.read_text().splitlines()) for p in (command[-1], precompile.PLAN))
    assert now == planned, "run scripts.plan_compiling"
