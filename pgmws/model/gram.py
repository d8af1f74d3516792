"""Which votes occur together: the indicators of single votes, and their Gram matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy import sparse

from pgmws.data.parallel import row_blocks
from pgmws.data.schema import ABSTAIN
from pgmws.data.votes import Votes

# Pairs of columns in a dense product, for the price of one pair of votes in a sparse one.
_DENSE_ADVANTAGE = 200
_MIN_PACKED_ROWS = 256  # from here, counting the bits of packed columns beats BLAS
_BLOCK_WORDS = 2**18  # of one step of that count, which then stays in the cache
_BITS = 1 << np.arange(8, dtype=np.uint8)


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
    if (
        len(chunk) < _MIN_PACKED_ROWS
        or (weights is not None and np.ptp(weights))
        or not _is_dense(chunk, wanted)
    ):
        return gram(one_hot(chunk, wanted), weights)
    (lfs, codes), votes = np.nonzero(wanted), _padded(chunk.matrix, ABSTAIN)
    turns, words = wanted.cumsum(axis=1)[wanted], np.empty((len(lfs), len(votes) // 64), np.uint64)
    for turn in range(1, turns.max() + 1):  # each LF's first vote, then its second: rules take one turn
        now, sought = turns == turn, np.zeros((64, len(wanted)), votes.dtype)
        sought[:, lfs[now]] = codes[now]  # for 64 rows, since broadcasting over short rows is slow
        words[now] = _pack((votes.reshape(-1, sought.size) == sought.ravel()).reshape(votes.shape))[lfs[now]]
    return _common_bits(words) if weights is None else _common_bits(words) * float(weights[0])


def gram(X: Any, weights: np.ndarray | None = None) -> Any:
    """Return the weighted number of rows on which both columns are one, exactly; sparse if `X` is."""
    if weights is None and not sparse.issparse(X) and len(X) >= _MIN_PACKED_ROWS:
        return dense(_common_bits(_pack(_padded(X, False))))
    X = X.astype(float)
    return X.T @ (X if weights is None else X * weights[:, None])


def dense(matrix: Any) -> np.ndarray:
    """Return a product of indicators as an array of floats, whichever form they had."""
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, float)


def _every_vote(chunk: Votes) -> np.ndarray:
    return np.ones((chunk.shape[1], chunk.schema.n_states - 1), bool)


def _is_dense(chunk: Votes, wanted: np.ndarray) -> bool:
    if chunk.is_sparse:
        return False
    probe = chunk.matrix[:: max(len(chunk) // 64, 1)]
    per_row = np.count_nonzero((probe >= 0) & wanted.any(axis=1)) / max(len(probe), 1)
    return bool(np.count_nonzero(wanted) ** 2 < _DENSE_ADVANTAGE * (per_row + 2) ** 2)


def _padded(rows: np.ndarray, filler: int) -> np.ndarray:
    missing = -len(rows) % 64
    return np.vstack([rows, np.full((missing, rows.shape[1]), filler, rows.dtype)]) if missing else rows


def _pack(flags: np.ndarray) -> np.ndarray:
    """Return each column as words of 64 rows. Packing before transposing leaves an eighth to transpose."""
    octets = np.einsum("b,bij->ij", _BITS, flags.view(np.uint8).reshape(8, -1, flags.shape[1]))
    return np.ascontiguousarray(octets.T).view(np.uint64)


def _common_bits(words: np.ndarray) -> np.ndarray:
    """Count the bits that every two rows of `words` share.

    Step s pairs each row with the one s further on, around a circle. That is one long loop for NumPy, and
    half a turn reaches every pair.
    """
    (d, n_words), n_steps = words.shape, len(words) // 2 + 1
    circle = np.vstack([words, words[:n_steps]])
    turned = as_strided(circle, (n_steps, words.size), circle.strides, writeable=False)
    counts = np.zeros((d, d + n_steps), np.min_scalar_type(64 * n_words))
    # Entry (s, i) of this view is counts[i, i + s].
    diagonals = as_strided(counts, (n_steps, d), (counts.itemsize, counts.strides[0] + counts.itemsize))
    for steps in row_blocks(n_steps, words.size, _BLOCK_WORDS):
        bits = np.bitwise_count(turned[steps] & turned[0]).reshape(-1, d, n_words)
        diagonals[steps] = np.einsum("siw->si", bits, dtype=counts.dtype)
    counts[:, : n_steps - 1] |= counts[:, d:-1]  # the pairs that wrap around
    return np.maximum(counts[:, :d], counts[:, :d].T)
