"""The one pass: sums of products of two and of three vote indicators."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pgmws.data.schema import Schema
from pgmws.data.votes import Votes
from pgmws.graph import CliqueTree
from pgmws.model.gram import gram, one_hot
from pgmws.model.indicators import indicators

_BLOCK_CELLS = 2**19  # indicators turned into floats at a time, which then stay in the second-level cache


class MomentSums(NamedTuple):
    """Sums over rows. A *column* is the indicator of one LF casting one vote; there are d of them.

    Attributes
    ----------
    n_rows : float
    gram : array of shape (d, d)
        Dense or sparse, as `one_hot` is.
    triples : ndarray of shape (d, n_contrasts)
        A column times the products of the contrasts of every two LFs, the three being in different groups.
    pattern_counts : ndarray
        For the patterns of the cliques of two or more LFs, with zero for silence.
    pattern_gram : array
        Those patterns times the columns.
    """

    n_rows: float
    gram: Any
    triples: np.ndarray
    pattern_counts: np.ndarray
    pattern_gram: Any

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return plain arrays for a saved model; a matrix becomes its rows, columns and values."""
        listed = {name: sparse.coo_array(getattr(self, name)) for name in ("gram", "pattern_gram")}
        arrays = self._asdict() | {name: np.stack([M.row, M.col, M.data]) for name, M in listed.items()}
        return {f"sum_{name}": np.asarray(value, float) for name, value in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> MomentSums:
        n_rows, gram, triples, counts, pattern_gram = (arrays[f"sum_{name}"] for name in cls._fields)

        def matrix(listed: np.ndarray, height: int) -> sparse.csr_array:
            return sparse.csr_array((listed[2], tuple(listed[:2].astype(int))), shape=(height, len(triples)))

        return cls(
            float(n_rows), matrix(gram, len(triples)), triples, counts, matrix(pattern_gram, len(counts))
        )


def contrasts(schema: Schema) -> np.ndarray:
    """Return the numbers that each vote stands for, shape (n_states - 1, n_contrasts).

    With two classes that is one signed vote, and otherwise one indicator for each class.
    """
    return (
        np.array([[-1.0], [1.0]]) if schema.n_classes == 2 else np.eye(schema.n_states - 1, schema.n_classes)
    )


def moment_sums(chunk: Votes, tree: CliqueTree) -> MomentSums:
    """Return the sums over one chunk."""
    X, weights = one_hot(chunk), chunk.weights
    together, values = gram(X, weights), contrasts(chunk.schema)
    of_column, group = np.tile(values, (tree.n_lfs, 1)), np.repeat(tree.component_of_lf, len(values))
    linked = [np.flatnonzero(group == g) for g in np.flatnonzero(np.bincount(tree.component_of_lf) > 1)]
    step = max(len(chunk) if sparse.issparse(X) else _BLOCK_CELLS // X.shape[1], 1)
    triples = np.zeros(of_column.shape)
    for rows in (slice(start, start + step) for start in range(0, len(chunk), step)):
        triples += _triples(X[rows], None if weights is None else weights[rows], of_column, linked)
    # What a lone LF adds in excess is a product of two columns, so the Gram matrix has it: its own square in
    # every column, and its pairs with the others in its own.
    lone = np.repeat(tree.home_of_lf < tree.n_lone, len(values))[:, None] * of_column
    triples -= together @ lone**2 / 2 + lone * (together @ of_column - together.diagonal()[:, None] * lone)

    if not linked:
        return MomentSums(chunk.total_weight, together, triples, np.zeros(0), np.zeros((0, X.shape[1])))
    patterns = indicators(chunk, tree).matrix()[:, tree.offsets[tree.n_lone] :].T
    patterns = patterns.astype(np.float32) if weights is None else patterns * weights
    pattern_gram = sparse.csr_array(patterns @ X, dtype=float)
    return MomentSums(chunk.total_weight, together, triples, patterns.sum(axis=1).astype(float), pattern_gram)


def _triples(
    X: Any, weights: np.ndarray | None, of_column: np.ndarray, linked: list[np.ndarray]
) -> np.ndarray:
    """Sum each column times the pairs of groups' contrasts, corrected for the `linked` groups alone."""
    X = X.astype(np.float32 if weights is None else float, copy=False)
    of_column, weighted = of_column.astype(X.dtype), X if weights is None else X * weights[:, None]
    # Twice the sum over pairs of groups is the square of the total, less each group's own square.
    total, own_pairs = X @ of_column, np.zeros(of_column.shape)
    twice = total**2
    for columns in linked:
        own = X[:, columns] @ of_column[columns]
        twice -= own**2
        own_pairs[columns] = weighted[:, columns].T @ (own * (total - own))
    return weighted.T @ twice / 2 - own_pairs
