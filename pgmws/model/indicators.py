"""The 0/1 matrix of which pattern each clique shows on each row, in a form that multiplies fast.

Sparse votes store the patterns that are not silent. Dense votes are *bundled*: the states of several
neighbouring LFs are read as one number, so that a row has one entry for each bundle and not for each LF.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from pgmws.data.votes import Votes
from pgmws.graph import CliqueTree

_MAX_BUNDLE_CODES = 1_024  # a bundle's table of scores then stays in the first-level cache
_ROWS_PER_CODE = 16  # with fewer, filling a bundle's table costs more than it saves
_DENSE_PRODUCT_LFS = 256  # up to here BLAS beats a sparse product, zeros and all
_SMALL_CELLS = 2**14  # a matrix this small is multiplied densely in less time than SciPy takes to start
_FEW_VECTORS = 3


@dataclass(frozen=True, eq=False)
class Indicators:
    """The matrix X, (n_rows, n_patterns), with a one for each clique's pattern unless that is silence.

    It is held as ``rows @ patterns_of_code``, or as `rows` alone where a code is a pattern.
    """

    rows: Any
    patterns_of_code: sparse.csr_array | None = None

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """Return (X @ weights).T, shape (k, n_rows): reductions over classes are fast in that layout."""
        by_code = weights if self.patterns_of_code is None else self.patterns_of_code @ weights
        return _times(self.rows, by_code.T)

    def counts(self, shares: np.ndarray) -> np.ndarray:
        """Return X.T @ shares.T, shape (n_patterns, k), for shares of shape (k, n_rows)."""
        columns, codes_of_pattern = self._transposed
        by_code = np.ascontiguousarray(_times(columns, shares).T)
        return by_code if codes_of_pattern is None else codes_of_pattern @ by_code

    def matrix(self) -> sparse.csr_array:
        """Return X itself."""
        return sparse.csr_array(
            self.rows if self.patterns_of_code is None else self.rows @ self.patterns_of_code
        )

    @cached_property
    def _transposed(self) -> tuple[Any, Any]:
        return self.rows.T, None if self.patterns_of_code is None else self.patterns_of_code.T


def _times(matrix: Any, vectors: np.ndarray) -> np.ndarray:
    """Return (matrix @ vectors.T).T. SciPy multiplies by a few vectors faster one at a time."""
    if len(vectors) <= _FEW_VECTORS and not isinstance(matrix, np.ndarray):
        return np.array([matrix @ vector for vector in vectors])
    return np.ascontiguousarray((matrix @ vectors.T).T)


def indicators(chunk: Votes, tree: CliqueTree) -> Indicators:
    """Return the pattern indicators of `chunk`, which keeps them for the next pass with this tree."""
    kept_tree, kept = chunk.encodings.get("indicators", (None, None))
    if kept_tree is tree or kept_tree == tree:
        return kept
    encoded = _encode_sparse(chunk, tree) if chunk.is_sparse else _encode_dense(chunk, tree)
    if len(chunk) * tree.n_patterns <= _SMALL_CELLS:
        encoded = Indicators(encoded.matrix().toarray())
    chunk.encodings["indicators"] = tree, encoded
    return encoded


def _encode_sparse(chunk: Votes, tree: CliqueTree) -> Indicators:
    patterns = chunk.matrix
    if tree.n_lone < len(tree.cliques):
        patterns = patterns @ _place_values(tree.cliques, tree.n_lfs, tree.n_states)
    codes = (tree.offsets[patterns.indices] + patterns.data).astype(patterns.indptr.dtype)
    return Indicators(_ones_at(codes, patterns.indptr, tree.n_patterns))


def _encode_dense(chunk: Votes, tree: CliqueTree) -> Indicators:
    most_codes = max(min(_MAX_BUNDLE_CODES, len(chunk) // _ROWS_PER_CODE), tree.n_states)
    place_values, silent_codes, patterns_of_code = _bundles(
        tree, int(np.emath.logn(tree.n_states, most_codes))
    )
    # float32 is exact here: no clique has 2^24 patterns.
    codes = (chunk.matrix.astype(np.float32) @ place_values).astype(np.int32, order="C").ravel()
    codes += np.frombuffer(
        silent_codes.tobytes() * len(chunk), np.int32
    )  # broadcasting over short rows is slow
    row_starts = np.arange(0, codes.size + 1, len(silent_codes), dtype=np.int32)
    return Indicators(_ones_at(codes, row_starts, patterns_of_code.shape[0]), patterns_of_code)


def _ones_at(codes: np.ndarray, row_starts: np.ndarray, n_codes: int) -> sparse.csr_array:
    ones = _ones(len(codes).bit_length())[: len(codes)]
    return sparse.csr_array((ones, codes, row_starts), shape=(len(row_starts) - 1, n_codes))


@lru_cache(maxsize=2)
def _ones(bits: int) -> np.ndarray:
    """All chunks share these values, which would otherwise take more room than the votes."""
    return np.ones(2**bits - 1)


@lru_cache(maxsize=8)
def _bundles(tree: CliqueTree, width: int) -> tuple[Any, np.ndarray, sparse.csr_array]:
    """Return the place values that make codes of votes, each bundle's shift, and what each code means."""
    n_states, width = tree.n_states, max(width, 1)
    runs = [range(start, min(start + width, tree.n_lone)) for start in range(0, tree.n_lone, width)]
    bundles = [tuple(tree.cliques[c][0] for c in run) for run in runs] + list(tree.cliques[tree.n_lone :])
    starts = np.cumsum([0] + [n_states ** len(bundle) for bundle in bundles])
    digits = {size: np.indices((n_states,) * size).reshape(size, -1) for size in set(map(len, runs))}
    codes, patterns = [], []
    for run, start in zip(runs, starts, strict=False):
        member, code = np.nonzero(digits[len(run)])
        codes.append(start + code)
        patterns.append((run.start + member) * n_states + digits[len(run)][member, code])
    first_shared = tree.offsets[tree.n_lone]
    voiced = np.setdiff1d(np.arange(first_shared, tree.n_patterns), tree.offsets)
    cells = (
        np.concatenate([*codes, voiced - first_shared + starts[len(runs)]]),
        np.concatenate([*patterns, voiced]),
    )
    patterns_of_code = sparse.csr_array((np.ones(len(cells[0])), cells), shape=(starts[-1], tree.n_patterns))
    place_values = _place_values(tuple(bundles), tree.n_lfs, n_states)
    shifts = (starts[:-1] + place_values.sum(axis=0)).astype(np.int32)  # a state is its code plus one
    place_values = place_values.astype(np.float32)
    return (
        place_values.toarray() if tree.n_lfs <= _DENSE_PRODUCT_LFS else place_values,
        shifts,
        patterns_of_code,
    )


@lru_cache(maxsize=8)
def _place_values(groups: tuple[tuple[int, ...], ...], n_lfs: int, n_states: int) -> sparse.csr_array:
    """Return the matrix that reads each group's states as the digits of one number."""
    entries = [
        (j, g, n_states**place) for g, group in enumerate(groups) for place, j in enumerate(group[::-1])
    ]
    lf, group, value = np.array(entries, np.int32).T
    return sparse.csr_array((value, (lf, group)), shape=(n_lfs, len(groups)))
