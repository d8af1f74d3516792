"""How far two LFs depend on each other beyond what the label explains, from the pair counts alone.

LFs that are independent given the label have the correlations ``r_ab = affinity_ab l_a l_b``, the loading
l being an LF's correlation with the label. What a robust fit of the loadings leaves over is dependence.
Both ``graph="auto"`` and the weights of `pgmws.LabelModel` come from it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, rel_entr

from pgmws.model.pairs import PairCounts
from pgmws.model.sidedness import one_sidedness
from pgmws.structure.correlations import PairCorrelations, correlate

MOST_LFS, MOST_COLUMNS = 300, 2_000  # the work is cubic in the LFs, and quadratic in their distinct votes
_MIN_OBSERVED_ROWS = 50  # or a quarter of all; on fewer, hardly a copy can be told from luck
_PRIOR_LOADING, _PRIOR_ROWS = 0.5, 10.0  # an accuracy of 0.75, with the weight of this many rows
# The largest loadings: an accuracy of 0.99, or a rule's precision and recall of 0.9. Beyond them, an LF that
# the others follow is more probably their source than the truth.
_BEST_VOTER, _BEST_RULE = 0.98, 0.8
_CROWD_SHARE, _CROWD_WIDTH = 0.4, 0.02  # LFs are a crowd when about this share of them are rare voters
_MISFIT = 0.035  # of a correlation, however many the rows, from dependence too weak to be refuted
_LARGEST_STEP = 0.3  # of a loading, as the fit is far from linear beyond it
_STAGE = 0.1  # the width of the band of correlations that enters the fit in one step
_CHANCE_SIGNAL = 10.0  # the chi-square for each LF that one factor may explain in pure noise
_STEEPNESS = 8  # a pair with the dependence d keeps (1 - d) ** this of its weight: 6% at 0.3
_CERTAINTY = 0.99  # of an edge
_SMALLEST_SCORE = 0.02  # below this, large samples show only that one factor is an approximation
_LARGE_SCORE = 0.1
_INDIRECT_SHARE = 0.3  # of the way from a chain, where r_ab = r_ac r_cb, to a clique, where all are equal


class Dependence(NamedTuple):
    """What the label does not explain, among the w LFs that were compared.

    Attributes
    ----------
    lfs : ndarray of shape (w,)
        Their positions, in rising order.
    loadings : ndarray of shape (w,)
        Each one's correlation with the label.
    residual : ndarray of shape (w, w)
        Each pair's correlation given the label, sampling noise included.
    scores : ndarray of shape (w, w)
        Its size, times the probability that it is not luck.
        Between rules a negative correlation counts too: rules of one
        class may exclude each other, and rules of different classes may fire together.
    repetition : ndarray of shape (w, w)
        The scores of the pairs that cast the same vote too often, and zero for the others.
    is_clear : ndarray of bool, shape (w, w)
        Whether a score is past reasonable doubt.
    """

    lfs: np.ndarray
    loadings: np.ndarray
    residual: np.ndarray
    scores: np.ndarray
    repetition: np.ndarray
    is_clear: np.ndarray

    def edges(self) -> np.ndarray:
        """Return which pairs' dependence is both clear and direct, shape (w, w)."""
        return self.is_clear & ~_is_indirect(self.residual * self.is_clear)


def comparable_votes(state_counts: np.ndarray) -> np.ndarray:
    """Return the votes that `find_dependence` reads, as the `wanted` mask of `count_pairs`.

    They are those of the most active LFs, which bounds the work on large crowds and many classes.
    """
    cast, n_votes = state_counts[:, 1:] > 0, state_counts[:, 1:].sum(axis=1)
    n_observed = n_votes + _silence_weights(state_counts) * state_counts[:, 0]
    cast &= (n_observed >= min(_MIN_OBSERVED_ROWS, state_counts[0].sum() / 4))[:, None]
    ranked = np.argsort(-n_votes * cast.any(axis=1), kind="stable")
    cast[ranked[(np.arange(len(cast)) >= MOST_LFS) | (cast[ranked].sum(axis=1).cumsum() > MOST_COLUMNS)]] = (
        False
    )
    return cast


def find_dependence(pairs: PairCounts, state_counts: np.ndarray | None = None) -> Dependence:
    """Score every pair of LFs. The scores vary smoothly with the counts.

    Parameters
    ----------
    pairs : PairCounts
    state_counts : ndarray of shape (m, n_states), optional
        Those of all LFs, if `pairs` counted only the `comparable_votes`.

    Notes
    -----
    Copies of a poor LF beside good LFs fit one factor equally well if the copies are taken for the label
    and the good LFs for a dependent group. So the pairs enter the fit from the least alike up, and a pair
    that the fit so far refutes gets little weight.

    Examples
    --------
    >>> from pgmws.data.sources import as_source
    >>> from pgmws.model.pairs import count_pairs
    >>> rng = np.random.default_rng(0)
    >>> L = rng.integers(0, 2, (2_000, 1)) ^ (rng.random((2_000, 5)) < 0.25)
    >>> L[:1_000, 1] = L[:1_000, 0]
    >>> find_dependence(count_pairs(as_source(L))).repetition[0].round(1).tolist()
    [0.0, 0.5, 0.0, 0.0, 0.0]
    """
    state_counts = pairs.state_counts if state_counts is None else state_counts
    lfs = np.flatnonzero(comparable_votes(state_counts).any(axis=1))
    sidedness = _silence_weights(state_counts)[lfs]
    observed = correlate(pairs.select(lfs), sidedness)
    a, b, r = observed[:3]
    limit = _BEST_VOTER + (_BEST_RULE - _BEST_VOTER) * sidedness
    # An LF is expected to have about one dependent partner among those that it meets.
    n_partners = np.bincount(np.r_[a, b], minlength=len(lfs))
    log_odds = -1 - np.log(np.maximum(n_partners[a], n_partners[b]))

    both_rules = sidedness[a] * sidedness[b]
    loadings, scores, trust = np.full(len(lfs), _PRIOR_LOADING), np.zeros(len(r)), 0.0
    for level in np.arange(3, 13) * _STAGE:
        admitted = np.clip((level - r) / _STAGE, 0, 1)
        # A fit that has found only guessers refutes nothing: what it cannot explain may be the label itself.
        refuted = scores * np.maximum(trust, both_rules)
        label = _symmetric(observed, admitted * (scores - refuted), len(lfs)).max(axis=1, initial=0)
        loadings = (1 - label.max(initial=0)) * loadings + label * limit
        weights = admitted * (1 - refuted) ** _STEEPNESS * observed.precision
        loadings, covariance = _refit(
            observed, weights / (1 + _MISFIT**2 * observed.precision), loadings, limit
        )
        excess = r - observed.affinity * loadings[a] * loadings[b]
        noise = np.sqrt(1 - loadings**2)
        residual = np.clip(excess / (noise[a] * noise[b]), -1, 1)
        certainty = expit(_evidence(observed, excess, loadings, covariance) + log_odds)
        scores = certainty * np.maximum(residual, -residual * both_rules)
        signal = (weights @ (r - excess) ** 2 / (_CHANCE_SIGNAL * len(lfs) + 1)) ** 2
        trust = signal / (1 + signal)

    # That rules of different classes avoid each other is often all that shows the label, so it is no edge.
    scores *= (residual < 0) | (observed.slope > 0)
    # Two rules' joint table is small, so a doubtful edge costs them less than a missed one.
    is_clear = (certainty > _CERTAINTY) | (scores * both_rules > _LARGE_SCORE)
    by_pair = residual, scores, scores * (residual > 0), is_clear & (scores > _SMALLEST_SCORE)
    return Dependence(lfs, loadings, *(_symmetric(observed, values, len(lfs)) for values in by_pair))


def _silence_weights(state_counts: np.ndarray) -> np.ndarray:
    """Return how far each LF's silence is an observation. A rule's is, unless the rule is a lazy worker in a crowd."""
    sidedness, silence = one_sidedness(state_counts), state_counts[:, 0] / max(state_counts[0].sum(), 1)
    rare_voters = ((1 - sidedness) * silence**4)[silence < 1]
    return sidedness * expit((_CROWD_SHARE - rare_voters.sum() / max(len(rare_voters), 1)) / _CROWD_WIDTH)


def _refit(
    observed: PairCorrelations, weights: np.ndarray, loadings: np.ndarray, limit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take one Gauss-Newton step of weighted least squares. Return the loadings and their covariance."""
    curvature = _symmetric(observed, weights * observed.affinity**2, len(loadings))
    target = _symmetric(observed, weights * observed.affinity * observed.r, len(loadings))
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


def _is_indirect(r: np.ndarray) -> np.ndarray:
    """Return which pairs correlate about as the product of their links to a third LF, as in a chain."""
    indirect = np.zeros(r.shape, bool)
    for to_third in r[np.count_nonzero(r, axis=1) > 1]:
        near = np.flatnonzero(to_third)
        pairs, link = np.ix_(near, near), to_third[near]
        size, path = np.abs(r[pairs]), np.outer(link, link) * np.sign(r[pairs])
        weaker = np.minimum.outer(np.abs(link), np.abs(link))
        indirect[pairs] |= (path > 0) & (size < path + _INDIRECT_SHARE * (weaker - path))
    return indirect


def _symmetric(observed: PairCorrelations, values: np.ndarray, n_lfs: int) -> np.ndarray:
    matrix = np.zeros((n_lfs, n_lfs), values.dtype)
    matrix[observed.a, observed.b] = matrix[observed.b, observed.a] = values
    return matrix
