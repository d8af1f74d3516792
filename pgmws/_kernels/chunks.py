"""Cutting votes into chunks of a size that suits the cache and the memory, and adding up their statistics."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np

from pgmws.data.votes import Votes

CHUNK_CELLS = 2**21  # votes plus class scores in one chunk: in the cache, and seldom waiting for Python
_LEAST_CHUNKS = 6  # so that the work on a few of them at once takes less room than the votes
_LEAST_CELLS = 3 * 2**18  # in a chunk, or starting it would cost as much as the work
_CELLS_PER_VOTE = 6  # a sparse vote takes the room and the work of this many dense cells
_WORD_ROWS = 64  # rows are packed into words of bits, so chunks hold whole words
SPARSE_BELOW = 0.08  # the density under which visiting each vote beats visiting each cell


def split(votes: Votes, cost: int = 1, *, summed: bool = True) -> Iterator[Votes]:
    """Yield consecutive chunks of bounded size, for sums or not; at least one, even if it is empty."""
    votes = thinned(votes)
    (n, m), per_row = votes.shape, _cells_per_row(votes)
    share = n if n * per_row < 2 * _LEAST_CELLS else ceil(n / _LEAST_CHUNKS)
    cells = min(max(share * per_row, _LEAST_CELLS), CHUNK_CELLS)
    rows = max(cells // (cost * per_row), 1)
    if summed:  # a chunk's statistics are as large as the model, so a large model needs large chunks
        table_cells = m * votes.schema.n_states * votes.n_classes
        rows = max(rows, 4 * table_cells // per_row)
    if n > rows:  # an even number of equal chunks keeps the threads busy to the end
        rows = ceil(n / (2 * ceil(n / (2 * rows))) / _WORD_ROWS) * _WORD_ROWS
    for start in range(0, max(n, 1), rows):
        yield votes if n <= rows else replace(votes[start : start + rows], first_row=votes.first_row + start)


def _cells_per_row(votes: Votes) -> int:
    scores = 4 * votes.n_classes
    if votes.is_sparse:
        return _CELLS_PER_VOTE * votes.matrix.nnz // max(len(votes), 1) + scores
    # The more states there are, the fewer LFs share one code of a pass.
    return votes.shape[1] * min(votes.schema.n_states.bit_length(), 4) // 2 + scores


def add(a: Any, b: Any, *, in_place: bool = False) -> Any:
    """Add two statistics: numbers, arrays, or (named) tuples of them. Unsigned counts widen as they must."""
    if isinstance(a, tuple):
        return getattr(type(a), "_make", tuple)(map(partial(add, in_place=in_place), a, b))
    if not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray)):
        return a + b
    dtype = np.result_type(a, b)
    if dtype.kind == "u":
        dtype = np.promote_types(dtype, np.min_scalar_type(int(a.max(initial=0)) + int(b.max(initial=0))))
    return np.add(a, b, out=a if in_place and a.dtype == dtype and a.shape == b.shape else None, dtype=dtype)


def total(parts: Iterable[Any]) -> Any:
    """Add up statistics, where None stands for that of no rows."""
    result, n_parts = None, 0
    for part in parts:
        if part is not None:
            # From the third part on, the arrays of `result` are nobody else's.
            result = add(result, part, in_place=n_parts > 1) if n_parts else part
            n_parts += 1
        del part  # before the next one is made
    return result


def thinned(votes: Votes) -> Votes:
    """Return mostly silent votes in sparse form."""
    return votes.to_sparse() if len(votes) and votes.density < SPARSE_BELOW else votes
