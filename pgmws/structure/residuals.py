"""How much more two LFs agree than the label explains, and how much of that chance would give."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pgmws.data.chunked import Source
from pgmws.graph import CliqueTree
from pgmws.model.dawid_skene import DawidSkene, prior_counts
from pgmws.model.em import EMResult
from pgmws.model.statistics import vote_counts
from pgmws.structure.survey import Survey

_PRIOR_ACCURACY = 0.7  # the customary guess
_PRIOR_VOTES = 1.0  # just enough to keep every cell positive
_SETTLED_NATS = 0.1  # a step that gains less, over all rows, moves no test statistic
_SETTLED_NATS_PER_ROW = 1e-12  # the rounding of a log likelihood
_MAX_PASSES = 40  # what EM has not settled by then is a direction that the votes hardly constrain
_LARGEST_STEP = 2.0  # what one row can add to the excess: two rare LFs cast the same vote


class Residuals(NamedTuple):
    """The products of each two LFs' departures r = onehot(state) - P(state | y) from a fitted model."""

    fit: EMResult
    excess: np.ndarray  # sum_i sum_y P(y | row i) <r_a, r_b>
    variance: np.ndarray  # of the excess, for LFs that are independent given the label
    scores: np.ndarray  # the standardised excess, z / sqrt(n), with a zero diagonal


def fit_residuals(survey: Survey, tree: CliqueTree) -> Residuals:
    """Fit the model on `tree`. Multiplied out, its residuals need only EM's counts and the survey's."""
    fit, m = fit_tables(survey.source, tree, survey.state_counts), tree.n_lfs
    tables, observed = fit.model.marginals, tree.marginalize(fit.counts.patterns)
    explained = (observed - tables * fit.counts.classes / 2).reshape(m, -1) @ tables.reshape(m, -1).T
    excess = survey.agreement - explained - explained.T
    variance = interaction_variance(tables, np.eye(tables.shape[1]), fit.counts.classes)
    return Residuals(
        fit, excess, variance, z_values(excess, variance) * (1 - np.eye(m)) / np.sqrt(survey.n_rows)
    )


def fit_tables(source: Source, tree: CliqueTree, state_counts: np.ndarray) -> EMResult:
    """Run EM on `tree` from the vote shares, with abstentions as evidence."""
    schema, counts = source.schema, source.sum(partial(vote_counts, tree=tree))
    balance = (counts.classes + 1) / (counts.classes + 1).sum()
    missing = np.zeros(schema.n_lfs, bool)
    prior = prior_counts(schema, tree, state_counts, balance, _PRIOR_ACCURACY, _PRIOR_VOTES, missing)
    tol = max(_SETTLED_NATS / counts.n_rows, _SETTLED_NATS_PER_ROW)
    return DawidSkene(schema, tree, prior, missing).fit(source, counts, tol=tol, max_passes=_MAX_PASSES)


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
