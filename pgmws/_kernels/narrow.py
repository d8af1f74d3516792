"""Class numbers as one or two bytes each, converted a cache-sized piece at a time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from pgmws._kernels.threads import map_in_threads, row_blocks

S = TypeVar("S")
T = TypeVar("T")

_PIECE_CELLS = 2**16  # as doubles, they stay in the cache
_TASK_CELLS = 2**20  # worth handing to a thread
_OUTPUT_CELLS = 2**21
_FEW_VALUES = 8  # up to here, one comparison for each value beats widening them all for `bincount`


def narrowed(values: np.ndarray, limit: int) -> tuple[np.ndarray, int] | None:
    """Return whole numbers from -1 to below `limit` in a narrow type, NaN as -2, and the largest; or None."""
    for dtype in (np.int8, np.int16):
        narrow, low, high = _converted(values, dtype)
        if low < -1 or high >= limit:
            return None
        if high <= np.iinfo(dtype).max:
            break
    return narrow, int(high)


def _converted(values: np.ndarray, dtype: type) -> tuple[np.ndarray, float, float]:
    """Return the values as `dtype`, and their range. A fraction makes the lowest infinite."""
    is_ready = values.dtype == dtype and values.flags.c_contiguous
    narrow = values if is_ready else np.empty(values.shape, dtype)

    def convert(rows: slice) -> tuple[float, float]:
        piece = values[rows]
        ends = (np.fmin, np.fmax) if piece.dtype.kind == "f" else (np.minimum, np.maximum)
        low, high = (float(end.reduce(piece, axis=None, initial=0)) for end in ends)
        if piece.dtype.kind == "f":
            piece = np.fmax(piece, -2)
            low = low if (piece == np.rint(piece)).all() else -np.inf
        if not is_ready:
            with np.errstate(invalid="ignore"):  # what does not fit is known by its range
                narrow[rows] = piece
        return low, high

    piece_cells = _PIECE_CELLS * 8 // values.itemsize
    pieces = row_blocks(len(values), values[:1].size, piece_cells)
    lows, highs = zip((0, 0), *map_in_groups(convert, pieces, _PIECE_CELLS * 2), strict=True)
    return narrow, min(lows), max(highs)


def occurrences(index: np.ndarray, n_values: int) -> np.ndarray:
    """Return how often each position occurs in `index`, where -1 and -2 count from the end."""
    if n_values > _FEW_VALUES:
        return np.bincount(index.ravel().astype(np.intp) % n_values, minlength=n_values)
    counts = np.zeros(n_values, int)
    for position in range(index.min(initial=0), int(index.max(initial=-1)) + 1):
        counts[position] += np.count_nonzero(index == position)
    return counts


def looked_up(codes: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Return ``codes[index]``, without a look-up where the positions are the codes already."""
    n_own = np.count_nonzero(codes >= 0)
    is_own = (codes[:n_own] == np.arange(n_own)).all() and len(codes) - n_own <= 2
    if is_own and index.max(initial=0) < n_own and (low := index.min(initial=0)) >= n_own - len(codes):
        return (index if low >= -1 else np.maximum(index, -1)).astype(codes.dtype, copy=False)
    result = np.empty(index.shape, codes.dtype)
    for rows in row_blocks(len(index), index[:1].size, _PIECE_CELLS):
        result[rows] = codes.take(index[rows])
    return result


def side_by_side(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Return ``np.column_stack(columns)``, which would miss the cache on every cell."""
    matrix = np.empty((len(columns[0]), len(columns)), columns[0].dtype)

    def fill(rows: slice) -> None:
        matrix[rows] = np.array([column[rows] for column in columns]).T

    list(map_in_threads(fill, row_blocks(len(matrix), min(len(columns), 200), _TASK_CELLS // 2)))
    return matrix


def output_batches(n_rows: int, n_classes: int) -> list[slice]:
    """Return runs of rows whose probabilities take 16 MB, however many classes there are; at least one."""
    return row_blocks(max(n_rows, 1), n_classes, _OUTPUT_CELLS)


def map_in_groups(function: Callable[[S], T], items: Sequence[S], cells_each: int) -> Iterator[T]:
    """Yield the results in order, small items sharing a thread."""
    groups = row_blocks(len(items), cells_each, _TASK_CELLS)
    return chain.from_iterable(map_in_threads(lambda group: list(map(function, items[group])), groups))
