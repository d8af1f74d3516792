"""Linear discriminant analysis of the rows' features, from sums over rows.

The score of class y is  (x - μ)ᵀ (Σ + Λ)⁻¹ (μ_y - μ),  for the class means μ_y, their mean μ, the covariance Σ
of the features and a diagonal ridge Λ. Σ needs no labels, so it is summed once, and new labels cost one pass.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from pgmws._kernels.gram import gram
from pgmws._kernels.views import dense
from pgmws.data.chunked import Source
from pgmws.data.votes import Votes

_RIDGE = 20.0  # in variances, times features per row: few rows say little of Σ
_MOST_RIDGE = 10.0  # times a feature's own variance, so that one in small units is still heard
_LEAST_ROWS = 5  # a word in fewer rows would only memorise their votes
_MOST_CORRELATED = 2048  # features whose covariances are all modelled; beyond it Σ would outgrow the input


@dataclass(frozen=True, eq=False)
class Spread:
    """Σ + Λ for the features that are used.

    Attributes
    ----------
    columns : ndarray
        The features that are used.
    diagonal : ndarray
        Their variances plus Λ.
    blocks : dict of range of `columns` to ndarray
        The inverse of Σ + Λ on each block of features. Wide sparse features, such as words, have no blocks.
    """

    columns: np.ndarray
    diagonal: np.ndarray
    blocks: dict[range, np.ndarray]

    @classmethod
    def of(cls, source: Source) -> Spread:
        """Measure the features of `source`, in two passes."""
        n_rows, n_present, totals, squares = source.sum(_moments)
        variances = squares / n_rows - (totals / n_rows) ** 2
        varies = variances > 1e-12 * squares / n_rows  # by more than rounding error
        columns = np.flatnonzero(varies & (n_present >= _LEAST_ROWS))
        means, variances, d = totals[columns] / n_rows, variances[columns], len(columns)
        if not d or (d > _MOST_CORRELATED and sparse.issparse(source.empty.features)):
            runs = []
        else:
            runs = [range(run[0], run[-1] + 1) for run in np.array_split(range(d), -(-d // _MOST_CORRELATED))]
        ridge = _RIDGE / n_rows * np.minimum(d * variances + variances.sum(), d * _MOST_RIDGE * variances)
        products = source.sum(partial(_products, parts=[columns[run] for run in runs])) if runs else ()
        blocks = {
            run: np.linalg.inv(product / n_rows - np.outer(means[run], means[run]) + np.diag(ridge[run]))
            for run, product in zip(runs, products, strict=True)
        }
        return cls(columns, variances + ridge, blocks)

    def select(self, chunk: Votes) -> Votes:
        """Return the chunk with only the features that are used."""
        return replace(chunk, features=_take(chunk.features, self.columns))

    def discriminant(self, counts: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients, (k, d), and intercepts, (k,), for each class's count of rows and sum of features."""
        mean = sums.sum(axis=0) / max(counts.sum(), 1e-9)
        gaps = (sums - counts[:, None] * mean) / (counts[:, None] + 1)  # a class without rows scores 0
        coefficients = gaps / self.diagonal
        for run, inverse in self.blocks.items():
            coefficients[:, run] = gaps[:, run] @ inverse
        return coefficients, -coefficients @ mean


def _moments(chunk: Votes) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    X, weights = chunk.features.astype(float, copy=False), chunk.row_weights
    return chunk.total_weight, weights @ (X != 0), weights @ X, weights @ X**2


def _products(chunk: Votes, parts: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    return tuple(dense(gram(_take(chunk.features, columns), chunk.weights)) for columns in parts)


def _take(X: Any, columns: np.ndarray) -> Any:
    return X if len(columns) == X.shape[1] else X[:, columns]
