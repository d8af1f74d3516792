"""Which votes occur together: the indicators of single votes, and their Gram matrix."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from pgmws._kernels.bits import common_bits, pack, pack_votes
from pgmws._kernels.chunks import total
from pgmws._kernels.threads import row_blocks
from pgmws.data.votes import Votes, csr_view

# Pairs of columns in a dense product, for the price of one pair of votes in a sparse one.
_DENSE_ADVANTAGE = 400
_BLOCK_CELLS = 2**16  # indicators turned into floats at a time, or as many as their product has
_MIN_PACKED_ROWS = 256  # from here, counting the bits of packed columns beats BLAS
_MANY_COLUMNS = 300  # from here, a full sparse product takes megabytes


class PairCounts(NamedTuple):
    """A Gram matrix as two parts that add over chunks. Each chunk fills the one that is smaller for it."""

    folded: Any = 0  # half of it, laid out as `common_bits` does
    plain: Any = 0  # all of it in floats, sparse or dense

    def matrix(self) -> Any:
        """Return the whole matrix: in narrow integers if it can be, and sparse if most of it is zero."""
        if isinstance(self.folded, np.ndarray):
            return _unfolded(self.folded) + self.plain if np.ndim(self.plain) else _unfolded(self.folded)
        is_full = sparse.issparse(self.plain) and self.plain.nnz > self.plain.shape[0] ** 2 / 4
        return self.plain.toarray() if is_full else self.plain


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
    X = sparse.csr_array((np.ones(len(columns), bool), columns, states.indptr), (len(chunk), wanted.size))
    return X if len(lfs) == wanted.size else X[:, lfs * n_codes + codes]


def vote_gram(chunk: Votes, wanted: np.ndarray | None = None) -> PairCounts:
    """Return the counts behind ``gram(one_hot(chunk, wanted), chunk.weights)``."""
    wanted = _every_vote(chunk) if wanted is None else wanted
    weights = chunk.weights
    is_packable = len(chunk) >= _MIN_PACKED_ROWS and (weights is None or not np.ptp(weights))
    if is_packable and _is_dense(chunk, wanted):
        counts = common_bits(pack_votes(chunk.matrix, wanted))
        return PairCounts(counts if weights is None else counts * float(weights[0]))
    X = one_hot(chunk, wanted)
    n, d = X.shape
    # A row with p votes fills p^2 cells.
    if weights is None and sparse.issparse(X) and d > _MANY_COLUMNS and X.nnz**2 > n * d**2 / 4:
        return PairCounts(_folded_products(X))
    return PairCounts(plain=gram(X, weights))


def gram(X: Any, weights: np.ndarray | None = None) -> Any:
    """Return the weighted number of rows on which both columns are one, exactly; sparse if `X` is."""
    if sparse.issparse(X):
        return _products(X, weights)
    if weights is None and len(X) >= _MIN_PACKED_ROWS:
        return dense(_unfolded(common_bits(pack(X))))
    blocks = row_blocks(max(len(X), 1), X.shape[1], max(_BLOCK_CELLS, X.shape[1] ** 2))
    return total(_products(X[rows], None if weights is None else weights[rows]) for rows in blocks)


def dense(matrix: Any) -> np.ndarray:
    """Return a product of indicators as an array of floats, whichever form they had."""
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, float)


def _products(X: Any, weights: np.ndarray | None) -> Any:
    X = _countable(X) if weights is None and sparse.issparse(X) else X.astype(float)
    return (X.T @ (X if weights is None else X * weights[:, None])).astype(float, copy=False)


def _countable(X: sparse.csr_array) -> sparse.csr_array:
    """Return `X` in the narrowest type that can count its rows."""
    return csr_view(X.data.astype(np.min_scalar_type(X.shape[0])), X.indices, X.indptr, X.shape[1])


def _folded_products(X: sparse.csr_array) -> np.ndarray:
    X, d = _countable(X), X.shape[1]
    by_column, folded = X.T.tocsr(), np.empty((d // 2 + 1, d), X.dtype)
    for columns, partners in _half_turns(d):
        folded[:, columns] = np.take_along_axis((by_column[columns] @ X).toarray(), partners, axis=1).T
    return folded


def _unfolded(folded: np.ndarray) -> np.ndarray:
    d = folded.shape[1]
    matrix = np.empty((d, d), folded.dtype)
    for columns, partners in _half_turns(d):
        own = np.arange(d)[columns, None]
        matrix[own, partners] = matrix[partners, own] = folded[:, columns].T
    return matrix


def _half_turns(d: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield runs of columns, with those up to half a turn further on from each."""
    onward = sliding_window_view(np.arange(2 * d) % d, d // 2 + 1)[:d]
    return ((columns, onward[columns]) for columns in row_blocks(d, d, 2 * _BLOCK_CELLS))


def _every_vote(chunk: Votes) -> np.ndarray:
    return np.ones((chunk.shape[1], chunk.schema.n_states - 1), bool)


def _is_dense(chunk: Votes, wanted: np.ndarray) -> bool:
    if chunk.is_sparse:
        return False
    probe = chunk.matrix[:: max(len(chunk) // 64, 1)]
    per_row = np.count_nonzero((probe >= 0) & wanted.any(axis=1)) / max(len(probe), 1)
    return bool(np.count_nonzero(wanted) ** 2 < _DENSE_ADVANTAGE * (per_row + 2) ** 2)
