"""A robust fit of one common factor, the label, to the correlations of the LFs.

LFs that are independent given the label have the correlations ``r_ab = affinity_ab l_a l_b``, the loading
l being an LF's correlation with the label. Copies of a poor LF beside good LFs fit that equally well if the
copies are taken for the label and the good LFs for a dependent group. So the pairs enter the fit from the
least alike up, and a pair that the fit so far refutes gets little weight.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, rel_entr

from pgmws.structure.correlations import PairCorrelations

_PRIOR_LOADING, _PRIOR_ROWS = 0.5, 10.0  # an accuracy of 0.75, with the weight of this many rows
# The largest loadings: an accuracy of 0.99, or a rule's precision and recall of 0.9. Beyond them, an LF that
# the others follow is more probably their source than the truth.
_BEST_VOTER, _BEST_RULE = 0.98, 0.8
_MISFIT = 0.045  # of a correlation, however many the rows, from dependence too weak to be refuted
_LARGEST_STEP = 0.3  # of a loading, as the fit is far from linear beyond it
_STAGE = 0.1  # the width of the band of correlations that enters the fit in one step
_CHANCE_SIGNAL = 10.0  # the chi-square for each LF that one factor may explain in pure noise
_STEEPNESS = 8  # a pair with the dependence d keeps (1 - d) ** this of its weight: 6% at 0.3


class OneFactorFit(NamedTuple):
    """The loadings, and for each pair what they leave unexplained."""

    loadings: np.ndarray
    residual: np.ndarray  # the correlation given the label
    certainty: np.ndarray  # the probability that it is not luck
    scores: np.ndarray  # their product; a negative correlation counts only between rules


def fit_one_factor(observed: PairCorrelations, sidedness: np.ndarray) -> OneFactorFit:
    """Fit the loadings by reweighted least squares, one step for each band of correlations."""
    (a, b, r), m = observed[:3], len(sidedness)
    limit, both_rules = _BEST_VOTER + (_BEST_RULE - _BEST_VOTER) * sidedness, sidedness[a] * sidedness[b]
    # An LF is expected to have about one dependent partner among those that it meets.
    n_partners = np.bincount(np.r_[a, b], minlength=m)
    log_odds = -1 - np.log(np.maximum(n_partners[a], n_partners[b]))

    loadings, scores, trust = np.full(m, _PRIOR_LOADING), np.zeros(len(r)), 0.0
    for level in np.arange(3, 13) * _STAGE:
        admitted = np.clip((level - r) / _STAGE, 0, 1)
        # A fit that has found only guessers refutes no voters. It starts afresh, with them as the label.
        refuted = scores * np.maximum(trust, both_rules)
        restart = observed.matrix(admitted * (scores - refuted), m).max(axis=1, initial=0)
        loadings = (1 - restart.max(initial=0)) * loadings + restart * limit
        weights = admitted * (1 - refuted) ** _STEEPNESS * observed.precision
        loadings, covariance = _refit(observed, weights, loadings, limit)

        explained, noise = observed.affinity * loadings[a] * loadings[b], np.sqrt(1 - loadings**2)
        residual = np.clip((r - explained) / (noise[a] * noise[b]), -1, 1)
        certainty = expit(_evidence(observed, r - explained, loadings, covariance) + log_odds)
        scores = certainty * np.maximum(residual, -residual * both_rules)
        signal = weights @ explained**2 / (_CHANCE_SIGNAL * m + 1)
        trust = signal**2 / (1 + signal**2)
    return OneFactorFit(loadings, residual, certainty, scores)


def _refit(
    observed: PairCorrelations, weights: np.ndarray, loadings: np.ndarray, limit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take one Gauss-Newton step of weighted least squares. Return the loadings and their covariance."""
    weights = weights / (1 + _MISFIT**2 * observed.precision)
    curvature = observed.matrix(weights * observed.affinity**2, len(loadings))
    target = observed.matrix(weights * observed.affinity * observed.r, len(loadings))
    own = curvature @ loadings**2 + _PRIOR_ROWS
    covariance = np.linalg.inv(curvature * np.outer(loadings, loadings) + np.diag(own))
    step = covariance @ (target @ loadings + _PRIOR_ROWS * _PRIOR_LOADING - own * loadings)
    loadings = np.clip(loadings + np.clip(step, -_LARGEST_STEP, _LARGEST_STEP), -limit, limit)
    # A loading that is still moving is in doubt by as much, and one near its limit cannot explain more.
    room = 1 - (loadings / limit) ** _STEEPNESS
    return loadings, (covariance + np.diag(step**2)) * np.outer(room, room)


def _evidence(
    observed: PairCorrelations, excess: np.ndarray, loadings: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """Return the log likelihood ratio for each `excess`: binomial, and lower where the loadings are in doubt."""
    a, b, n, matches = observed.a, observed.b, observed.n_rows, observed.n_matches
    expected = np.clip(matches - excess * observed.slope, 1e-3 * matches + 1e-9, n - 1e-9)
    ratio = np.maximum(rel_entr(matches, expected) + rel_entr(np.maximum(n - matches, 0), n - expected), 0)
    ratio *= 1 + np.abs(observed.r - excess)  # the loadings have absorbed each LF's own luck
    l_a, l_b, own = loadings[a], loadings[b], covariance.diagonal()
    doubt = observed.affinity**2 * (l_b**2 * own[a] + l_a**2 * own[b] + 2 * l_a * l_b * covariance[a, b])
    return ratio / (1 + 2 * ratio * doubt / (excess**2 + 1e-12))  # a ratio is z² / 2, and variances add
