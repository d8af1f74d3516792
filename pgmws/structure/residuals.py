"""How much more two LFs agree than the label explains, and how much of that chance would give."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pgmws.model.em import EMResult

_LARGEST_STEP = 2.0  # what one row can add to the excess: two rare LFs cast the same vote


@dataclass(frozen=True, eq=False)
class Residuals:
    """The departures r = onehot(state) - P(state | y) of each LF from a fitted model.

    Attributes
    ----------
    fit : EMResult
    agreement : ndarray of shape (m, m)
    """

    fit: EMResult
    agreement: np.ndarray

    @cached_property
    def excess(self) -> np.ndarray:
        """sum_i sum_y P(y | row i) <r_a, r_b>, which needs no further pass once it is multiplied out."""
        tables, counts, m = self.fit.model.marginals, self.fit.counts, len(self.agreement)
        observed = self.fit.model.tree.marginalize(counts.patterns)
        explained = (observed - tables * counts.classes / 2).reshape(m, -1) @ tables.reshape(m, -1).T
        return self.agreement - explained - explained.T

    @cached_property
    def variance(self) -> np.ndarray:
        """The variance of `excess` for LFs that are independent given the label."""
        tables = self.fit.model.marginals
        return interaction_variance(tables, np.eye(tables.shape[1]), self.fit.counts.classes)

    @cached_property
    def scores(self) -> np.ndarray:
        """The standardised excess, z / sqrt(n), with a zero diagonal."""
        scores = z_values(self.excess, self.variance) / np.sqrt(self.fit.counts.n_rows)
        np.fill_diagonal(scores, 0)
        return scores


def interaction_variance(tables: np.ndarray, factor: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """Return the variance of sum_i factor[state of a, state of b], less what each LF explains alone.

    `tables` holds P(state | y), shape (m, n_states, k), and the LFs are independent given y.
    """
    variance = np.zeros((len(tables),) * 2)
    for p, count in zip(np.ascontiguousarray(tables.transpose(2, 0, 1)), class_counts, strict=True):
        given_a, given_b = p @ factor, p @ factor.T  # the factor's mean, by the other LF's state
        mean = given_a @ p.T
        variance += count * (np.hstack([p @ factor**2 - given_a**2, -p]) @ np.hstack([p, given_b**2]).T)
        variance += count * mean**2
    return np.maximum(variance, 0)


def z_values(excess: np.ndarray, variance: Any, step: Any = _LARGEST_STEP) -> np.ndarray:
    """Return |z|, discounted as in Bernstein's inequality so that a few large steps prove nothing."""
    size = np.abs(excess)
    return size / np.sqrt(np.maximum(variance + step * size / 3, np.finfo(float).tiny))


def critical_excess(z: float, variance: np.ndarray) -> np.ndarray:
    """Return the excess at which `z_values` reaches `z`."""
    shift = _LARGEST_STEP * z**2 / 6
    return shift + np.sqrt(shift**2 + z**2 * variance)
