"""What a soft vote says beyond its top class.

The label model reads the top class v. The rest is t, the vote's log probabilities less their mean over the
LF's votes for v. For each LF, EM fits a calibration in the manner of Platt (1999), with Y hidden:

    P(Y = y | v, t)  ∝  exp(θ_vy + β t_y)

The LF then adds log P(y | v, t) - log P(y | v) to the log-odds. One-hot votes have t = 0 and add nothing.
LFs are often sure of the same rows, so the sum is divided by its design effect,
Σ_rows (Σ_j β_j t_j)² / Σ_rows Σ_j (β_j t_j)².

Among cautious labels, EM would let any confidence confirm itself. So one counts only if a score test finds that
it goes with the hard votes, and an LF is calibrated without its own term as far as the row's votes share errors.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pgmws.data.chunked import Source
from pgmws.data.votes import Votes
from pgmws.default.odds import LogOdds, row_shares, softmax
from pgmws.model.em import run_em
from pgmws.model.fit import check_array
from pgmws.model.inference import Evidence

_LEAST_PROBABILITY = 1e-3  # added before the logarithm, so that a stated 0 is not infinitely sure
_PRIOR_PRECISION = 3.0  # of β t in log-odds, for a typical t
_LUCK = 3.0  # standard errors, at which a confidence is half heard
_N_PASSES = 10  # the labels settle sooner; after that only the slopes of correlated LFs creep


@dataclass(frozen=True, eq=False)
class Calibration:
    """How to read each LF's probabilities.

    Attributes
    ----------
    centres, offsets : ndarray of shape (k, m, n_states)
        The mean log probability of each class given the LF's vote, and θ - log P(y | v).
    slopes : ndarray of shape (m,)
        β: near 1 for a calibrated LF, less for an overconfident one, and 0 if its confidence says nothing.
    design_effect : float
    """

    centres: np.ndarray
    offsets: np.ndarray
    slopes: np.ndarray
    design_effect: float

    def terms(self, chunk: Votes) -> np.ndarray:
        """Return what each LF's confidence adds to each class's log-odds, shape (k, m, n_rows)."""
        cells = _cells(chunk)
        surplus = _log_probabilities(chunk) - _look_up(self.centres, cells)
        return (_look_up(self.offsets, cells) + self.slopes[:, None] * surplus) / self.design_effect

    def check(self) -> None:
        check_array(self.centres, self.offsets.shape)
        check_array(self.offsets, self.centres.shape)
        check_array(self.slopes, self.centres.shape[1:2])


class _Guess(NamedTuple):
    given_vote: np.ndarray  # log P(y | v), shape (k, m, n_states)
    offsets: np.ndarray
    slopes: np.ndarray
    design_effect: float


def calibrate(source: Source, log_odds: LogOdds, evidence: Evidence) -> Calibration | None:
    """Fit the confidences, given the `log_odds` of all else and the votes' `evidence`. None if none varies."""
    n_votes, totals, squares, by_class = source.sum(partial(_moments, log_odds=log_odds))
    centres = totals / np.maximum(n_votes, 1e-9)
    n_cast = np.maximum(n_votes[:, 1:].sum(axis=1), 1)
    variances = (squares - centres * totals).mean(axis=0).sum(axis=1) / n_cast
    if not (varies := variances > 1e-8).any():
        return None
    typical = np.sqrt(np.where(varies, variances, 1))
    ridge = _PRIOR_PRECISION * typical**2
    source, at_first = source.changed(partial(_centred, centres=centres)), _log_shares(by_class)
    scores, noise = source.sum(partial(_scores, given_vote=at_first, log_odds=log_odds))
    heard = varies * _beyond_luck(scores / typical, noise / typical**2)

    def step(guess: _Guess) -> _Guess:
        """An E-step, then a step of iterative scaling for θ and of Newton's method for β."""
        observed, fitted, gradient, information, together, apart = source.sum(
            partial(_expectations, guess=guess, log_odds=log_odds, evidence=evidence)
        )
        given_vote = _log_shares(observed)
        newton = (gradient - ridge * guess.slopes) / (information + ridge)
        slopes = guess.slopes + np.clip(newton, -1 / typical, 1 / typical)  # a long step overshoots
        # θ moves by given_vote - log(fitted), and the offsets are θ - given_vote.
        offsets = guess.given_vote + guess.offsets - _log_shares(fitted)
        offsets *= heard[:, None] * (np.arange(offsets.shape[2]) > 0)
        return _Guess(given_vote, offsets, slopes * heard, max(together / (apart + 1e-12), 1))

    start = _Guess(at_first, np.zeros_like(centres), np.zeros(len(varies)), 1.0)
    guess = run_em(start, lambda guess: guess, step, tol=0, max_passes=_N_PASSES, accelerate=False).counts
    return Calibration(centres, guess.offsets, guess.slopes, float(guess.design_effect))


def _beyond_luck(scores: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return how clearly each LF's score differs from 0. One with few votes may lean on all LFs' together."""
    slope = max(scores.sum(), 0) / (variances.sum() + 1e-12)
    is_typical = np.exp(np.minimum(slope * scores - slope**2 * variances / 2, 0))  # the likelihood ratio to 0
    squares = scores**2 / (variances + 1e-12), slope * scores.sum()
    own, pooled = (1 - 1 / (1 + (z2 / _LUCK**2) ** 4) for z2 in squares)
    return np.maximum(own, pooled * is_typical)


def _scores(chunk: Votes, given_vote: np.ndarray, log_odds: LogOdds) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradient in each β at 0, under the hard votes' labels, and its variance."""
    surprise = row_shares(chunk, log_odds(chunk))[:, None] - np.exp(_look_up(given_vote, _cells(chunk)))
    by_vote = (surprise * np.asarray(chunk.soft).T).sum(axis=0)
    return by_vote @ chunk.row_weights, by_vote**2 @ chunk.row_weights


def _moments(chunk: Votes, log_odds: LogOdds) -> tuple[np.ndarray, ...]:
    """Return sums by LF and vote of 1, the log probabilities, their squares, and P(y | hard votes)."""
    add_up, logs = partial(_add_up, chunk, _cells(chunk)), _log_probabilities(chunk)
    shares = row_shares(chunk, log_odds(chunk))[:, None]
    return add_up(np.ones((1, 1, 1)))[0], add_up(logs), add_up(logs**2), add_up(shares)


def _centred(chunk: Votes, centres: np.ndarray) -> Votes:
    """Return the chunk with t in place of its probabilities."""
    return replace(chunk, soft=(_log_probabilities(chunk) - _look_up(centres, _cells(chunk))).T)


def _expectations(chunk: Votes, guess: _Guess, log_odds: LogOdds, evidence: Evidence) -> tuple:
    """Return the counts under the posterior and under each LF's calibration, and the sums for β and the design effect."""
    cells, weights, t = _cells(chunk), chunk.row_weights, np.asarray(chunk.soft).T
    tilts = guess.slopes[:, None] * t
    terms = _look_up(guess.offsets, cells) + tilts
    heard = terms.sum(axis=1, keepdims=True) - terms * (1 - 1 / evidence.temperatures(chunk))
    shares = row_shares(chunk, log_odds(chunk)[:, None] + heard / guess.design_effect)
    own = softmax(_look_up(guess.given_vote, cells) + terms)
    own_mean = (own * t).sum(axis=0)
    return (
        _add_up(chunk, cells, shares),
        _add_up(chunk, cells, own),
        ((shares * t).sum(axis=0) - own_mean) @ weights,
        ((own * t**2).sum(axis=0) - own_mean**2) @ weights,
        (tilts.sum(axis=1) ** 2).sum(axis=0) @ weights,
        (tilts**2).sum(axis=(0, 1)) @ weights,
    )


def _log_probabilities(chunk: Votes) -> np.ndarray:
    """Return them less their mean over the classes, shape (k, m, n_rows). An abstention's are 0."""
    logs = np.log(np.add(np.asarray(chunk.soft).T, _LEAST_PROBABILITY, order="C"))
    return logs - logs.mean(axis=0)


def _log_shares(counts: np.ndarray) -> np.ndarray:
    return np.log((counts + 0.5) / (counts + 0.5).sum(axis=0))


def _cells(chunk: Votes) -> np.ndarray:
    """Return each vote's place in a table by LF and state, shape (m, n_rows)."""
    return np.add(
        np.asarray(chunk).T, 1 + chunk.schema.n_states * np.arange(chunk.shape[1])[:, None], order="C"
    )


def _look_up(table: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return table.reshape(len(table), -1).take(cells, axis=1)


def _add_up(chunk: Votes, cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sum `values`, of shape (k, m or 1, n_rows), into a table by class, LF and state."""
    m, n_states = len(cells), chunk.schema.n_states
    weighted = np.broadcast_to(values * chunk.row_weights, (len(values), *cells.shape))
    sums = [np.bincount(cells.ravel(), part.ravel(), m * n_states) for part in weighted]
    return np.reshape(sums, (-1, m, n_states))
