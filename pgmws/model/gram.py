"""Which votes occur together: the indicators of single votes, and their Gram matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from pgmws.data.votes import Votes

# Pairs of columns in a dense product, for the price of one pair of votes in a sparse one.
_DENSE_ADVANTAGE = 200
_MIN_PACKED_ROWS = 1_024  # from here, counting the bits of packed columns beats BLAS
_BLOCK_WORDS = 2**17  # of one step of that count, which then stays in the second-level cache


def one_hot(chunk: Votes, wanted: np.ndarray | None = None) -> Any:
    """Return a 0/1 column for each LF and vote, LF by LF; sparse if that makes their products cheaper.

    `wanted`, a mask of shape (m, n_states - 1), leaves columns out.
    """
    (n, m), n_codes = chunk.shape, chunk.schema.n_states - 1
    wanted = np.ones((m, n_codes), bool) if wanted is None else wanted
    lfs, codes = np.nonzero(wanted)
    if not chunk.is_sparse:
        probe = chunk.matrix[:: max(n // 64, 1)]
        per_row = np.count_nonzero((probe >= 0) & wanted.any(axis=1)) / max(len(probe), 1)
        if len(lfs) ** 2 < _DENSE_ADVANTAGE * (per_row + 2) ** 2:
            by_lf, kind = np.ascontiguousarray(chunk.matrix.T), chunk.matrix.dtype
            if wanted.all():  # spares a copy of the rows
                return (by_lf[:, None] == np.arange(n_codes, dtype=kind)[:, None]).reshape(wanted.size, n).T
            return (by_lf[lfs] == codes.astype(kind)[:, None]).T
    states = chunk.to_sparse().matrix
    columns = states.indices * n_codes + (states.data - 1)
    X = sparse.csr_array((np.ones(len(columns), np.float32), columns, states.indptr), (n, wanted.size))
    return X if len(lfs) == wanted.size else X[:, lfs * n_codes + codes]


def gram(X: Any, weights: np.ndarray | None = None) -> Any:
    """Return the weighted number of rows on which both columns are one, exactly; sparse if `X` is."""
    if weights is not None or sparse.issparse(X) or len(X) < _MIN_PACKED_ROWS:
        X = X.astype(float)
        return X.T @ (X if weights is None else X * weights[:, None])
    n, d = X.shape
    words = np.zeros((d, -(-n // 64)), np.uint64)
    words.view(np.uint8)[:, : -(-n // 8)] = np.packbits(X.T, axis=1)
    words = np.asfortranarray(words) if d > words.shape[1] else words  # NumPy is quick along a long axis
    upper, start = np.zeros((d, d), np.min_scalar_type(n)), 0
    while start < d:
        block = slice(start, start + max(_BLOCK_WORDS // words[start:].size, 1))
        np.bitwise_count(words[block, None] & words[start:]).sum(
            axis=2, dtype=upper.dtype, out=upper[block, start:]
        )
        start = block.stop
    return np.maximum(upper, upper.T).astype(float)


def dense(matrix: Any) -> np.ndarray:
    """Return a product of indicators as an array, whichever form they had."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix
