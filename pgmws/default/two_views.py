"""Weighing the votes and the features against each other, on rows whose features were scored out of fold.

If the two are independent given the class, and p = P(y | votes) has the mean π, then the votes are

    Σ_y p_y exp(w s_y) / Σ_y π_y exp(w s_y)

times likelier given the features' scores s than without them (Kong and Schoenebeck 2018). Its logarithm,
summed over rows, is maximised over the weight w and two corrections to p that the features can check: a
factor t >= 1 on the votes' log-odds, and a bonus b_j for the class that LF j votes for.

Features may also echo an LF, as when a rule is a threshold on one of them. The likelihood then takes that LF
for perfect. So large bonuses, after which the features all but predict the votes, refute the independence and
leave the features a modest weight. A slight echo is enough to mislead weak features, as it does a weak
instrument, so they count for less unless the votes have borne out their model.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from pgmws.default.odds import softmax

# Priors. Weak features cannot tell doubtful votes (w > 1) from modest ones (t > 1); the second is the safer belief.
_WEIGHT_SD, _FACTOR_SD = 0.25, 0.5  # of log w around 0, and of t around 1
_BONUS_SD = 0.5  # of the sum of the bonuses on a row, in log-odds
_CHANCE_GAIN, _CHANCE_GAIN_BY_CLASS = 3.0, 1.5  # useless features seldom gain more log likelihood
_WEAK = 0.1  # the share of the class's variance that features explain, at which they count half
_ECHO = 0.27  # the `_echo` at which the corrections are half believed
_ECHO_WEIGHT = 0.5  # the most w of features that may count an LF twice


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


def weigh(views: Views, trust: float) -> Weights:
    """Return the likeliest w, t and b, drawn back as far as the features are lucky, weak or an echo."""
    likeliest, gain = _maximise(views)
    w, t, b = likeliest
    pi = softmax(views.votes) @ views.weights / views.weights.sum()
    chance = _CHANCE_GAIN + _CHANCE_GAIN_BY_CLASS * len(views.votes)
    beyond_luck = 1 - (chance / max(gain, chance)) ** 2
    strong = 1 / (1 + (_WEAK * (1 - trust) / _explained(views, pi)) ** 2)
    independent = 1 / (1 + (_echo(views, pi, likeliest, gain) / _ECHO / np.sqrt(strong)) ** 8)
    w -= (1 - independent) * max(w - _ECHO_WEIGHT, 0)
    kept = beyond_luck * strong
    return Weights(kept * w, 1 + kept * independent * (t - 1), kept * independent * b)


def _maximise(views: Views) -> tuple[Weights, float]:
    """Return the most probable weights, and their log likelihood ratio plus their log prior."""
    from scipy.optimize import minimize

    m = views.ballots.shape[1]
    bonus_sd = _BONUS_SD * np.sqrt(len(views.weights) / max(views.ballots.power(2).sum(), 1))

    def weights_at(z: np.ndarray) -> Weights:
        return Weights(float(np.exp(_WEIGHT_SD * z[0])), float(1 + _FACTOR_SD * z[1]), bonus_sd * z[2:])

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        gain, gradient = _gain(views, at := weights_at(z))
        scales = np.r_[_WEIGHT_SD * at.features, _FACTOR_SD, np.full(m, bonus_sd)]
        return z @ z / 2 - gain, z - scales * gradient

    bounds = [(None, 12), (0, None), *[(None, None)] * m]  # w stays finite while the search overshoots
    best = minimize(loss, np.zeros(m + 2), jac=True, bounds=bounds, options={"ftol": 1e-6})
    return weights_at(best.x), -float(best.fun)


def _bonuses(views: Views, at: Weights) -> np.ndarray:
    """Return what the bonuses add to the log-odds, shape (k, n)."""
    return (views.ballots @ at.bonuses).reshape(views.votes.shape[::-1]).T


def _echo(views: Views, pi: np.ndarray, at: Weights, gain: float) -> float:
    """Return the geometric mean of the bonuses' variance over the votes', and the `gain` over the most it can be.

    With two LFs it is 0: nothing else could say which is right.
    """
    activity = views.ballots.power(2).sum(axis=0)
    n_lfs = activity.sum() ** 2 / (activity @ activity + 1e-12)
    added, own = (np.var(x, axis=0) @ views.weights for x in (_bonuses(views, at), at.factor * views.votes))
    most = entr(pi).sum() * views.weights.sum()
    size = np.sqrt(added / (own + 1e-9) * max(gain, 0) / (most + 1e-9))
    return float(size * np.interp(n_lfs, (2, 4), (0, 1)))


def _explained(views: Views, pi: np.ndarray) -> float:
    """Return the variance of P(y | features) over the rows, as a share of that of the class itself."""
    shares = views.weights / views.weights.sum()
    proba = softmax(np.log(pi + 1e-12)[:, None] + views.scores)
    mean = proba @ shares
    return float((((proba - mean[:, None]) ** 2 @ shares).sum() + 1e-12) / (mean @ (1 - mean) + 1e-6))


def _gain(views: Views, at: Weights) -> tuple[float, np.ndarray]:
    """Return the log likelihood ratio, and its gradient in w, t and b."""
    weights, p = views.weights, softmax(at.factor * views.votes + _bonuses(views, at))
    pi, ratios = p @ weights / weights.sum(), softmax(at.features * views.scores) + 1e-100
    with_votes, without = (p * ratios).sum(axis=0), pi @ ratios
    posterior, relative = p * ratios / with_votes, ratios / without
    by_pi = relative @ weights / weights.sum()  # what a rise in π costs
    by_log_odds = (posterior - p * (1 + by_pi[:, None] - by_pi @ p)) * weights
    by_scores = (posterior - pi[:, None] * relative) * weights
    gradient = np.vdot(by_scores, views.scores), np.vdot(by_log_odds, views.votes)
    return np.log(with_votes / without) @ weights, np.r_[gradient, by_log_odds.T.ravel() @ views.ballots]
