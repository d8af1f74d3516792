"""Weighing the votes and the features against each other, on rows whose features were scored out of fold.

If the two are independent given the class, and p = P(y | votes) has the mean π, then the votes are

    Σ_y p_y exp(w s_y) / Σ_y π_y exp(w s_y)

times likelier given the features' scores s than without them (Kong and Schoenebeck 2018). Its logarithm,
summed over rows, is maximised over the weight w and two corrections to p that the features can check: a
factor t >= 1 on the votes' log-odds, and a bonus b_j for the class that LF j votes for.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pgmws.default.odds import softmax

# Priors. Weak features cannot tell doubtful votes (w > 1) from modest ones (t > 1); the second is the safer belief.
_WEIGHT_SD, _FACTOR_SD = 0.25, 0.5  # of log w around 0, and of t around 1
_BONUS_SD = 0.5  # of the sum of the bonuses on a row, in log-odds
_CHANCE_GAIN, _CHANCE_GAIN_BY_CLASS = 3.0, 1.5  # useless features seldom gain more log likelihood


class Views(NamedTuple):
    """Some rows, as the votes and as the features see them."""

    votes: np.ndarray  # (k, n): log-odds
    ballots: Any  # sparse (n k, m): what a bonus of 1 for LF j adds to class y in row i, at row i k + y
    scores: np.ndarray  # (k, n)
    weights: np.ndarray  # (n,)


class Weights(NamedTuple):
    features: float  # w
    factor: float  # t
    bonuses: np.ndarray  # b


def weigh(views: Views) -> Weights:
    """Return the likeliest w, t and b, drawn back to 0, 1 and 0 as far as chance could explain their gain."""
    from scipy.optimize import minimize

    m = views.ballots.shape[1]
    bonus_sd = _BONUS_SD * np.sqrt(len(views.weights) / max(views.ballots.power(2).sum(), 1))

    def weights_at(z: np.ndarray) -> Weights:
        return Weights(float(np.exp(_WEIGHT_SD * z[0])), float(1 + _FACTOR_SD * z[1]), bonus_sd * z[2:])

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        gain, gradient = _gain(views, at := weights_at(z))
        return z @ z / 2 - gain, z - np.r_[
            _WEIGHT_SD * at.features, _FACTOR_SD, np.full(m, bonus_sd)
        ] * gradient

    bounds = [(None, 12), (0, None), *[(None, None)] * m]  # w stays finite while the search overshoots
    best = minimize(loss, np.zeros(m + 2), jac=True, bounds=bounds, options={"ftol": 1e-6})
    chance = _CHANCE_GAIN + _CHANCE_GAIN_BY_CLASS * len(views.votes)
    (w, t, b), kept = weights_at(best.x), 1 - (chance / max(-float(best.fun), chance)) ** 2
    return Weights(kept * w, 1 + kept * (t - 1), kept * b)


def _gain(views: Views, at: Weights) -> tuple[float, np.ndarray]:
    """Return the log likelihood ratio, and its gradient in w, t and b."""
    weights, bonuses = views.weights, (views.ballots @ at.bonuses).reshape(views.votes.shape[::-1]).T
    p = softmax(at.factor * views.votes + bonuses)
    pi, ratios = p @ weights / weights.sum(), softmax(at.features * views.scores) + 1e-100
    with_votes, without = (p * ratios).sum(axis=0), pi @ ratios
    posterior, relative = p * ratios / with_votes, ratios / without
    by_pi = relative @ weights / weights.sum()  # what a rise in π costs
    by_log_odds = (posterior - p * (1 + by_pi[:, None] - by_pi @ p)) * weights
    by_scores = (posterior - pi[:, None] * relative) * weights
    gradient = np.vdot(by_scores, views.scores), np.vdot(by_log_odds, views.votes)
    return np.log(with_votes / without) @ weights, np.r_[gradient, by_log_odds.T.ravel() @ views.ballots]
