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
    pattern_gram : sparse array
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
    X, m = one_hot(chunk), tree.n_lfs
    together = gram(X, chunk.weights)
    X = X.astype(np.float32, copy=False)
    weighted = X if chunk.weights is None else X * chunk.weights[:, None]
    values = contrasts(chunk.schema).astype(weighted.dtype)
    of_column = np.tile(values, (m, 1))

    # Twice the sum over pairs of groups is the square of the total, less each group's own square.
    total, squares = X @ of_column, X @ of_column**2
    # From that go the pairs that hold the column's own group; for a lone LF the Gram matrix has them.
    own_pairs = of_column * (together @ of_column - together.diagonal()[:, None] * of_column)
    for group in np.unique(tree.component_of_lf[[clique[0] for clique in tree.cliques[tree.n_lone :]]]):
        columns = np.flatnonzero(np.repeat(tree.component_of_lf == group, len(values)))
        own = X[:, columns] @ of_column[columns]
        squares = squares + own**2 - X[:, columns] @ of_column[columns] ** 2
        own_pairs[columns] = weighted[:, columns].T @ (own * (total - own))
    triples = weighted.T @ ((total**2 - squares) / 2) - own_pairs

    if tree.n_lone == len(tree.cliques):
        return MomentSums(
            chunk.total_weight, together, triples, np.zeros(0), sparse.csr_array((0, X.shape[1]))
        )
    patterns = indicators(chunk, tree).matrix()[:, tree.offsets[tree.n_lone] :].T
    counts = patterns @ (np.ones(len(chunk)) if chunk.weights is None else chunk.weights)
    return MomentSums(chunk.total_weight, together, triples, counts, sparse.csr_array(patterns @ weighted))
