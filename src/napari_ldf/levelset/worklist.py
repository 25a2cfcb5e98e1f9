"""Sorted lists of the chunks that the global solver works on."""

import numpy as np

from napari_ldf.ndimage.kernels import kernel


def widen(
    chunks: np.ndarray, shifts: np.ndarray, first: int, last: int, marks: np.ndarray
) -> np.ndarray:
    """The chunks that lie `shifts` away from these, from `first` up to `last`.

    `marks` is scratch: a zero byte for each chunk, in whole words. It is left as it was found.
    """
    wider = np.empty(min(marks.size, chunks.size * shifts.size) + 1, np.intp)
    wider = wider[: _list_shifted(chunks, shifts, marks, marks.view(np.uint64), wider)]
    return wider[wider.searchsorted(first) : wider.searchsorted(last)]


@kernel
def _list_shifted(
    chunks: np.ndarray, shifts: np.ndarray, marks: np.ndarray, words: np.ndarray, wider: np.ndarray
) -> int:
    for shift in shifts:
        for chunk in chunks:
            marks[np.uint64(chunk + shift)] = 1
    count = 0
    for word in range(words.size):
        if words[word]:
            for chunk in range(8 * word, 8 * word + 8):
                wider[np.uint64(count)] = chunk
                count += marks[np.uint64(chunk)]
            words[word] = 0
    return count


def without(chunks: np.ndarray, others: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The chunks that are not among the others. `marks` is scratch, as in `widen`."""
    marks[others] = 1
    rest = chunks.compress(marks.take(chunks) == 0)
    marks[others] = 0
    return rest


def cut_layers(chunks: np.ndarray, reach: int) -> np.ndarray:
    """Cut a sorted list of chunks into layers, each touching only the one before and after it."""
    starts = np.empty(chunks.size // 16 + 2, np.intp)
    return starts[: _list_layers(chunks, reach, starts)]


@kernel
def _list_layers(chunks: np.ndarray, reach: int, starts: np.ndarray) -> int:
    count = index = 0
    while index < chunks.size:
        starts[count] = index
        count += 1
        end = chunks[index] + reach
        index += 16
        while index < chunks.size and chunks[index] < end:
            index += 1
    starts[count] = chunks.size
    return count + 1
