"""Sparse matrices on arrays that already exist. SciPy's constructors check them, and copy a part of a large one."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from pgmws._kernels.threads import map_in_threads

_SCAN_CELLS = 2**21  # of dense votes for one thread


def csr_view(data: np.ndarray, columns: np.ndarray, row_starts: np.ndarray, width: int) -> sparse.csr_array:
    """Return the sparse matrix on these very arrays."""
    matrix = sparse.csr_array((len(row_starts) - 1, width), dtype=data.dtype)
    matrix.data, matrix.indices, matrix.indptr = data, columns, row_starts
    return matrix


def rows_of(matrix: Any, rows: Any) -> Any:
    """Return ``matrix[rows]``. A run of sparse rows shares their storage, as a run of dense ones does."""
    if not (sparse.issparse(matrix) and isinstance(rows, slice) and rows.step is None):
        return matrix[rows]
    first, last, _ = rows.indices(matrix.shape[0])
    starts = matrix.indptr[first : max(first, last) + 1]
    stored = slice(starts[0], starts[-1])
    return csr_view(matrix.data[stored], matrix.indices[stored], starts - starts[0], matrix.shape[1])


def sparse_states(codes: np.ndarray) -> sparse.csr_array:
    """Return ``csr_array(codes + 1)``, several times faster."""
    m = codes.shape[1]
    index: Any = np.int32 if codes.size < 2**31 else np.int64

    def scan(block: np.ndarray) -> tuple[np.ndarray, ...]:
        cells = np.flatnonzero(block >= 0).astype(index)
        rows = cells // m
        return block.take(cells) + 1, cells - rows * m, np.bincount(rows, minlength=len(block))

    blocks = np.array_split(codes, 1 + codes.size // _SCAN_CELLS)
    data, lfs, lengths = map(np.concatenate, zip(*map_in_threads(scan, blocks), strict=True))
    return csr_view(data, lfs, np.cumulative_sum(lengths, dtype=index, include_initial=True), m)


def dense(matrix: Any) -> np.ndarray:
    """Return a dense or sparse matrix as an array of floats."""
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, float)
