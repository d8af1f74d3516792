"""The one pass: sums of products of two and of three vote indicators."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pgmws._kernels.gram import one_hot, vote_gram
from pgmws._kernels.indicators import linked_patterns
from pgmws._kernels.threads import row_blocks
from pgmws._kernels.views import csr_view
from pgmws.data.schema import Schema
from pgmws.data.votes import Votes
from pgmws.graph import CliqueTree

_CONTRAST_BYTES = 2**21  # made at a time
_SPARSE_BYTES = 8  # for each vote in sparse form; densely it takes one for each contrast


class MomentSums(NamedTuple):
    """Sums over rows. A *column* is the indicator of one LF casting one vote; there are d of them.

    Attributes
    ----------
    n_rows : float
    gram : array of shape (d, d)
        `PairCounts` while chunks are added up, and then their matrix.
    triples : ndarray of shape (m, n_contrasts, n_contrasts)
        An LF's contrast times the products of the contrasts of every two groups other than its own, and an
        excess from lone LFs that `CentralMoments` removes.
    pattern_counts : ndarray
        For the patterns of the cliques of two or more LFs. The entries for silence are not read.
    pattern_gram : array
        Those patterns times the columns.
    """

    n_rows: float
    gram: Any
    triples: np.ndarray
    pattern_counts: np.ndarray
    pattern_gram: Any

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return plain arrays for a saved model; a sparse matrix is listed as its rows, columns and values."""
        arrays = {}
        for name, value in self._asdict().items():
            if sparse.issparse(value):
                entries = value.tocoo()
                name, value = f"{name}_listed", np.stack([entries.row, entries.col, entries.data])
            arrays[f"sum_{name}"] = np.asarray(value)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], schema: Schema) -> MomentSums:
        n_rows, triples, counts = (arrays[f"sum_{name}"] for name in ("n_rows", "triples", "pattern_counts"))
        d = schema.n_lfs * (schema.n_states - 1)

        def matrix(name: str, height: int) -> Any:
            if (listed := arrays.get(f"sum_{name}_listed")) is None:
                return arrays[f"sum_{name}"]
            return sparse.csr_array((listed[2], tuple(listed[:2].astype(int))), shape=(height, d))

        return cls(float(n_rows), matrix("gram", d), triples, counts, matrix("pattern_gram", len(counts)))


def contrasts(schema: Schema) -> np.ndarray:
    """Return the numbers that each vote stands for, shape (n_states - 1, n_contrasts).

    With two classes that is one signed vote, and otherwise one indicator for each class.
    """
    return (
        np.array([[-1.0], [1.0]]) if schema.n_classes == 2 else np.eye(schema.n_states - 1, schema.n_classes)
    )


def moment_sums(chunk: Votes, tree: CliqueTree) -> MomentSums:
    """Return the sums over one chunk."""
    triples, together = _triples(chunk, tree), vote_gram(chunk)
    if tree.n_lone == len(tree.cliques):
        no_patterns = np.zeros((0, tree.n_lfs * (tree.n_states - 1)))
        return MomentSums(chunk.total_weight, together, triples, np.zeros(0), no_patterns)
    patterns = linked_patterns(chunk, tree).T
    counts = patterns @ chunk.row_weights
    return MomentSums(chunk.total_weight, together, triples, counts, _pattern_gram(chunk, patterns))


def _pattern_gram(chunk: Votes, patterns: sparse.csc_array) -> sparse.csr_array:
    kind = np.min_scalar_type(len(chunk))  # narrow integers are added several at a time
    patterns = patterns.astype(kind) if chunk.weights is None else patterns * chunk.weights
    states, n_votes, entries = chunk.states(), chunk.schema.n_states - 1, []
    for vote in range(n_votes):
        found = sparse.coo_array(patterns @ (states == vote + 1).astype(patterns.dtype))
        entries.append((found.data, found.row, found.col * n_votes + vote))
    data, *cells = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array((data, tuple(cells)), (patterns.shape[0], chunk.shape[1] * n_votes), dtype=float)


def _triples(chunk: Votes, tree: CliqueTree) -> np.ndarray:
    """Sum each LF's contrasts times the pairs of groups' contrasts, corrected for the linked groups alone."""
    n_contrasts = contrasts(chunk.schema).shape[1]
    kind = np.float32 if chunk.weights is None else np.float64
    summer = np.tile(np.eye(n_contrasts, dtype=kind), (tree.n_lfs, 1))
    group = np.repeat(tree.component_of_lf, n_contrasts)
    linked = [np.flatnonzero(group == g) for g in np.flatnonzero(np.bincount(tree.component_of_lf) > 1)]
    triples = np.zeros(summer.shape)
    for block, weights in _contrast_blocks(chunk, n_contrasts):
        block = block.astype(kind, copy=False)
        weighted = block if weights is None else block * weights[:, None]
        # Twice the sum over pairs of groups is the square of the total, less each group's own square.
        total = _sum_over_lfs(block, summer)
        twice = total**2
        for columns in linked:
            own = _sum_over_lfs(block[:, columns], summer[columns])
            twice -= own**2
            triples[columns] -= weighted[:, columns].T @ (own * (total - own))
        triples += weighted.T @ twice / 2
    return triples.reshape(tree.n_lfs, n_contrasts, n_contrasts)


def _sum_over_lfs(block: Any, summer: np.ndarray) -> np.ndarray:
    """Return ``block @ summer``, without multiplying dense contrasts by its zeros."""
    if sparse.issparse(block):
        return block @ summer
    n_lfs = len(summer) // summer.shape[1]
    return (np.ones(n_lfs, block.dtype) @ block.T.reshape(n_lfs, -1)).reshape(-1, len(block)).T


def _contrast_blocks(chunk: Votes, n_contrasts: int) -> Iterator[tuple[Any, np.ndarray | None]]:
    """Yield the contrasts and the weights of a few rows at a time."""
    row_bytes = 1 if chunk.is_sparse else chunk.shape[1] * min(n_contrasts, _SPARSE_BYTES)
    for run in row_blocks(len(chunk), row_bytes, _CONTRAST_BYTES):
        Z, weights = _lf_contrasts(part := chunk[run]), part.weights
        if sparse.issparse(Z):
            yield Z, weights
            continue
        for rows in row_blocks(len(Z), Z.shape[1], 4 * _CONTRAST_BYTES // 16):
            yield Z[rows], None if weights is None else weights[rows]


def _lf_contrasts(chunk: Votes) -> Any:
    """Return each LF's contrasts on each row, LF by LF, shape (n_rows, m * n_contrasts)."""
    schema = chunk.schema
    if schema.n_classes > 2:
        return one_hot(chunk, np.tile(contrasts(schema).any(axis=1), (schema.n_lfs, 1)))
    votes = chunk.matrix
    if chunk.is_sparse:
        return csr_view(2 * votes.data - 3, votes.indices, votes.indptr, schema.n_lfs)
    return (votes == 1).view(np.int8) - (votes == 0).view(np.int8)
