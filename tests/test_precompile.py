"""The processes that compile on idle cores after installing."""

import sys

import numba
import pytest
from numba.core import event
from skimage import data

from napari_ldf import precompile, segment, segment_at, teach


@pytest.fixture
def first_compile(tmp_path, monkeypatch):
    """Compile a function of some module in a fresh installation; gives the processes started."""
    started = []
    monkeypatch.setenv("NAPARI_LDF_THREADS", "3")
    monkeypatch.setattr(precompile, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(precompile.atexit, "register", lambda _, process: started.append(process))

    def compile_in(module):
        def function():
            return 1

        function.__module__ = module
        with event.install_listener("numba:compile", precompile._FirstCompile()):
            assert numba.njit(function)() == 1
        return started

    return compile_in


def test_the_stages_are_shared_out_once_and_run(first_compile):
    assert not first_compile("numpy")
    first_compile("napari_ldf.snake.pixels")
    one, two = first_compile("napari_ldf.snake.pixels")
    assert one.args[4] == "snake"
    assert sorted(one.args[4:] + two.args[4:]) == sorted(precompile.STAGES)
    assert one.wait() == two.wait() == 0


def test_nothing_starts_on_one_thread(first_compile, monkeypatch):
    monkeypatch.setenv("NAPARI_LDF_THREADS", "1")
    assert not first_compile("napari_ldf.snake.pixels")


@pytest.mark.parametrize("program", ["/opt/Fiji/fiji", "/no/such/python", None])
def test_nothing_starts_without_a_python(first_compile, monkeypatch, program):
    monkeypatch.setattr(sys, "executable", program)
    assert not first_compile("napari_ldf.snake.pixels")


def test_the_stages_compile_only_what_real_runs_use():
    def compiled():
        modules = [each for name, each in sys.modules.items() if name.startswith("napari_ldf.")]
        values = [value for module in modules for value in vars(module).values()]
        return sum(len(each.signatures) for each in values if numba.extending.is_jitted(each))

    segment(data.coins(), split=True)
    segment_at(data.coins(), (54, 100))
    teach(data.coins(), 1 + (data.coins() > 100))
    before = compiled()
    for stage in precompile.STAGES.values():
        stage()
    assert compiled() == before
