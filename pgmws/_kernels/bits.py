"""Columns of zeros and ones, packed 64 rows to a word, so that one AND and one bit count multiply 64 rows."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pgmws._kernels.threads import row_blocks

_FEWEST_WORDS, _MOST_WORDS = 2**16, 2**18  # compared at a time: four steps, within what the cache holds
_BITS = 1 << np.arange(8, dtype=np.uint8)


def _pack(flags: np.ndarray) -> np.ndarray:
    """Return the words of each column of `flags`, shape (n_columns, n_words), with the rows in a fixed shuffle."""
    eighths = flags.view(np.uint8).reshape(8, -1, flags.shape[1])
    # Packing before transposing leaves an eighth to transpose.
    return np.ascontiguousarray(np.einsum("b,bij->ij", _BITS, eighths).T).view(np.uint64)


def pack_votes(votes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the words of the rows on which an LF casts a vote, for each (LF, vote) in the mask `wanted`."""
    (lfs, codes), votes = np.nonzero(wanted), _padded(votes)
    turns, words = wanted.cumsum(axis=1)[wanted], np.empty((len(lfs), len(votes) // 64), np.uint64)
    for turn in range(1, turns.max() + 1):  # each LF's first vote, then its second: rules take one turn
        now, sought = turns == turn, np.zeros((64, len(wanted)), votes.dtype)
        sought[:, lfs[now]] = codes[now]  # for 64 rows, since broadcasting over short rows is slow
        found = votes.reshape(-1, sought.size) == sought.ravel()
        words[now] = _pack(found.reshape(votes.shape))[lfs[now]]
    return words


def common_bits(words: np.ndarray) -> np.ndarray:
    """Count the bits that every two rows of `words` share, in the narrowest type that holds them.

    Entry (s, i) pairs row i with the one s further on, around a circle. That is one long loop for NumPy, and
    half a turn reaches every pair.
    """
    (d, n_words), n_steps = words.shape, len(words) // 2 + 1
    circle = np.vstack([words, words[:n_steps]])
    turned = as_strided(circle, (n_steps, words.size), circle.strides, writeable=False)
    counts = np.empty((n_steps, d), np.min_scalar_type(64 * n_words))
    for steps in row_blocks(n_steps, words.size, min(max(4 * words.size, _FEWEST_WORDS), _MOST_WORDS)):
        bits = np.bitwise_count(turned[steps] & turned[0]).reshape(-1, d, n_words)
        np.einsum("siw->si", bits, dtype=counts.dtype, out=counts[steps])
    return counts


def _padded(rows: np.ndarray) -> np.ndarray:
    missing = -len(rows) % 64
    return np.vstack([rows, np.full((missing, rows.shape[1]), -1, rows.dtype)]) if missing else rows
