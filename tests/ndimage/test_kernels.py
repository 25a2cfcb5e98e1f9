"""The thread pool."""

import threading

import pytest

from napari_ldf.ndimage.kernels import parallel_map


@pytest.fixture(autouse=True, params=[1, 2, 5])
def threads(request, monkeypatch):
    monkeypatch.setenv("NAPARI_LDF_THREADS", str(request.param))
    return request.param


def test_nested_maps_keep_their_order():
    table = parallel_map(lambda a: parallel_map(lambda b: a * b, range(a)), range(12))
    assert table == [[a * b for b in range(a)] for a in range(12)]


def test_every_thread_works_at_once(threads):
    meeting = threading.Barrier(threads, timeout=60)
    assert sorted(parallel_map(lambda _: meeting.wait(), range(threads))) == [*range(threads)]


@pytest.mark.parametrize("on_caller", [True, False])
def test_an_error_reaches_the_caller_from_any_thread(threads, on_caller):
    meeting, caller = threading.Barrier(threads, timeout=60), threading.current_thread()

    def task(_):
        meeting.wait()
        if threads == 1 or (threading.current_thread() is caller) == on_caller:
            raise KeyError

    with pytest.raises(KeyError):
        parallel_map(task, range(threads))
