"""The kinds of dependency between two LFs, as factors on their votes and the label."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgmws.data.schema import Schema
from pgmws.structure.residuals import interaction_variance

# Rows are the outcome of LF a, and columns that of LF b: it abstains, is right, is wrong.
OUTCOME_FACTORS = {
    "fixing": np.array([[0, -1, -1], [0, 0, 0], [0, 1, 0]], np.float32),
    "reinforcing": np.array([[0, -1, -1], [0, 1, 0], [0, 0, 0]], np.float32),
    "exclusive": np.array([[0, 0, 0], [0, -1, -1], [0, -1, -1]], np.float32),
}


def outcomes(schema: Schema) -> np.ndarray:
    """Return whether a state abstains, is right or is wrong under each class, shape (k, 3, n_states)."""
    abstains = np.broadcast_to(np.arange(schema.n_states) == 0, schema.support.T.shape)
    return np.stack([abstains, schema.support.T, ~abstains & ~schema.support.T], axis=1).astype(np.float32)


@dataclass(frozen=True, eq=False)
class CentredFactor:
    """One kind's factor on every pair (a, b), less what each LF and the label explain alone.

    Centring changes no model, since those parts go to the LFs' own weights. It makes the pair weights
    nearly independent of the rest, so that they are quick to fit and can be tested one by one.

    Attributes
    ----------
    kind : str
    schema : Schema
    tables : ndarray of shape (m, n_states, k)
        P(state | y), under which the factor is centred.
    """

    kind: str
    schema: Schema
    tables: np.ndarray

    def candidates(self) -> np.ndarray:
        """Return the pairs (a, b) that have a weight. Once centred, only fixing has a direction."""
        upper = np.triu(np.ones((len(self.tables),) * 2, bool), 1)
        return upper | upper.T if self.kind == "fixing" else upper

    def variance(self, class_counts: np.ndarray) -> np.ndarray:
        """Return the variance of the factor's sum over the rows, for LFs independent given the label."""
        if self.kind == "similar":
            return interaction_variance(self.tables, np.eye(self.schema.n_states), class_counts)
        by_outcome = np.einsum("yos,jsy->joy", outcomes(self.schema), self.tables)
        return interaction_variance(by_outcome, OUTCOME_FACTORS[self.kind], class_counts)

    def offsets(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return what centred pair weights, (m, m), add to the class weights and to the LFs' own."""
        over_b, over_a = (mean.reshape(len(mean), -1) for mean in self._means)
        as_first = (pairs @ over_b).reshape(self.tables.shape)
        as_second = (pairs.T @ over_a).reshape(self.tables.shape)
        return (as_first * self.tables).sum(axis=(0, 1)), -as_first - as_second

    def gradient(self, pairs: np.ndarray, classes: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Return the gradient in the centred pair weights from that in the plain ones: `offsets` transposed."""
        over_b, over_a = (mean.reshape(len(mean), -1) for mean in self._means)
        as_first = (self.tables * classes - own).reshape(len(own), -1)
        return pairs + as_first @ over_b.T - over_a @ own.reshape(len(own), -1).T

    @cached_property
    def _means(self) -> tuple[np.ndarray, np.ndarray]:
        """The factor's mean over each LF's vote as b, and as a, by the other LF's state and the class."""
        if self.kind == "similar":
            return self.tables, self.tables
        outcome = outcomes(self.schema)
        factor = outcome.transpose(0, 2, 1) @ OUTCOME_FACTORS[self.kind] @ outcome
        return np.einsum("yuv,jvy->juy", factor, self.tables), np.einsum("yuv,juy->jvy", factor, self.tables)
