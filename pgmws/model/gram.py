"""Which votes occur together: the indicators of single votes, and their Gram matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from pgmws.data.parallel import row_blocks
from pgmws.data.sources import total
from pgmws.data.votes import Votes
from pgmws.model.bits import common_bits, pack, pack_votes

# Pairs of columns in a dense product, for the price of one pair of votes in a sparse one.
_DENSE_ADVANTAGE = 400
_BLOCK_CELLS = 2**16  # indicators turned into floats at a time, or as many as their product has
_MIN_PACKED_ROWS = 256  # from here, counting the bits of packed columns beats BLAS


def one_hot(chunk: Votes, wanted: np.ndarray | None = None) -> Any:
    """Return a 0/1 column for each LF and vote, LF by LF; sparse if that makes their products cheaper.

    `wanted`, a mask of shape (m, n_states - 1), leaves columns out.
    """
    wanted = _every_vote(chunk) if wanted is None else wanted
    (lfs, codes), n_codes = np.nonzero(wanted), wanted.shape[1]
    if _is_dense(chunk, wanted):
        by_lf, kind = np.ascontiguousarray(chunk.matrix.T), chunk.matrix.dtype
        if wanted.all():  # spares a copy of the rows
            return (by_lf[:, None] == np.arange(n_codes, dtype=kind)[:, None]).reshape(len(lfs), len(chunk)).T
        return (by_lf[lfs] == codes.astype(kind)[:, None]).T
    states = chunk.to_sparse().matrix
    columns = states.indices * n_codes + (states.data - 1)
    X = sparse.csr_array(
        (np.ones(len(columns), np.float32), columns, states.indptr), (len(chunk), wanted.size)
    )
    return X if len(lfs) == wanted.size else X[:, lfs * n_codes + codes]


def vote_gram(chunk: Votes, wanted: np.ndarray | None = None) -> Any:
    """Return ``gram(one_hot(chunk, wanted), chunk.weights)``, in a type that `dense` widens."""
    wanted = _every_vote(chunk) if wanted is None else wanted
    weights = chunk.weights
    is_packable = len(chunk) >= _MIN_PACKED_ROWS and (weights is None or not np.ptp(weights))
    if not (is_packable and _is_dense(chunk, wanted)):
        counts = gram(one_hot(chunk, wanted), weights)
        is_full = weights is None and sparse.issparse(counts) and counts.nnz > counts.shape[0] ** 2 / 4
        return counts.toarray().astype(np.min_scalar_type(len(chunk))) if is_full else counts
    counts = common_bits(pack_votes(chunk.matrix, wanted))
    return counts if weights is None else counts * float(weights[0])


def gram(X: Any, weights: np.ndarray | None = None) -> Any:
    """Return the weighted number of rows on which both columns are one, exactly; sparse if `X` is."""
    if weights is None and not sparse.issparse(X) and len(X) >= _MIN_PACKED_ROWS:
        return dense(common_bits(pack(X)))
    if sparse.issparse(X):
        return _products(X, weights)
    blocks = row_blocks(max(len(X), 1), X.shape[1], max(_BLOCK_CELLS, X.shape[1] ** 2))
    return total(_products(X[rows], None if weights is None else weights[rows]) for rows in blocks)


def dense(matrix: Any) -> np.ndarray:
    """Return a product of indicators as an array of floats, whichever form they had."""
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, float)


def _products(X: Any, weights: np.ndarray | None) -> Any:
    X = X.astype(float)
    return X.T @ (X if weights is None else X * weights[:, None])


def _every_vote(chunk: Votes) -> np.ndarray:
    return np.ones((chunk.shape[1], chunk.schema.n_states - 1), bool)


def _is_dense(chunk: Votes, wanted: np.ndarray) -> bool:
    if chunk.is_sparse:
        return False
    probe = chunk.matrix[:: max(len(chunk) // 64, 1)]
    per_row = np.count_nonzero((probe >= 0) & wanted.any(axis=1)) / max(len(probe), 1)
    return bool(np.count_nonzero(wanted) ** 2 < _DENSE_ADVANTAGE * (per_row + 2) ** 2)
