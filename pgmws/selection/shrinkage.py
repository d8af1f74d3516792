"""From expected counts to each LF's table, borrowing strength where the counts are thin.

The LFs are the last axis of every array here, since NumPy is quick along a long one.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pgmws._kernels.threads import row_blocks
from pgmws.selection.census import MARGIN

PRIOR_ACCURACY = 0.85  # between two classes; `prior_odds` carries it to more
ACCURACY_VOTES = 4.0  # the least weight, in votes, of the prior on one LF's accuracy
STATED_VOTES = 30.0  # the same, when the user states that accuracy
HABIT_VOTES = 2.0  # of the prior that a voter favours no answer more than the others do
POOLED_VOTES = 30.0  # for each cell of the pooled confusion matrix, of the prior that errors are uniform
CONFUSION_VOTES = (2.0, 32.0)  # for each cell, the range of the weight of the prior on a confusion row
_FLOOR = 1e-12
_BLOCK_CELLS = 2**16  # of the tables at a time, so that a large model's temporaries stay small
_total = np.add.reduce  # over the first axis; on small arrays `sum` spends most of its time starting


def prior_odds(accuracy: Any, n_classes: int) -> Any:
    """Return how many times likelier the right vote is than any one wrong vote."""
    accuracy = min(max(accuracy, 1e-3), 0.999) if isinstance(accuracy, float) else _inside(accuracy, 1e-3)
    return (n_classes - 1) * accuracy / (1 - accuracy)


@dataclass(frozen=True, eq=False)
class Rules:
    """LFs that cast one vote or none.

    Attributes
    ----------
    coverage : ndarray of shape (n_rules,)
    n_rows : float
    named : ndarray of shape (k, n_rules)
        Whether the rule's vote is right under each class.
    stated : ndarray of shape (n_rules,)
        The user's prior accuracies, or NaN.
    """

    coverage: np.ndarray
    n_rows: float
    named: np.ndarray
    stated: np.ndarray

    def rates(self, fired: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return P(rule fires | Y), shrunk toward rates with the same coverage and the prior odds ratio.

        `fired`, shape (k, n_rules), and `classes`, shape (k,), are the expected firings and rows by class.
        """
        classes = np.maximum(classes, _FLOOR)
        prior = self._prior(_inside(classes @ self.named / _total(classes), _FLOOR))
        return _inside(prior + self._own_share * (self._evened(fired, classes) - prior), _FLOOR)

    def _prior(self, p: np.ndarray) -> np.ndarray:
        """Return the rates at coverage f, where a share p of the rows has a class that the rule names."""
        # The odds o of a false alarm solve p R o / (1 + R o) + (1 - p) o / (1 + o) = f.
        f, R = self._coverage, prior_odds(PRIOR_ACCURACY, len(self.named))
        b = p * (R - 1) + (1 - f * (R + 1))
        odds = self._odds_ratios * (2 * f / (b + np.sqrt(b * b + 4 * R * self._variance)))
        prior = odds / (1 + odds)
        if self._is_any_stated:
            exact = np.where(self.named, self.stated * f / p, (1 - self.stated) * f / (1 - p))
            prior = np.where(np.isnan(exact), prior, np.minimum(exact, 0.999))
        return prior

    def _evened(self, fired: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return firing rates, each rule's false alarms drawn toward their mean by the James-Stein factor."""
        rates, wrong = fired / classes[:, None], ~self.named
        if not self._freedom:
            return rates
        mean = _total(fired * wrong) / np.maximum(classes @ wrong, _FLOOR)
        gaps = wrong * (rates - mean)
        chi_square = classes @ gaps**2 @ (1 / np.maximum(mean * (1 - mean), _FLOOR))
        return rates - gaps * min(self._freedom / max(chi_square, _FLOOR), 1)

    @cached_property
    def _coverage(self) -> np.ndarray:
        return _inside(self.coverage, _FLOOR)

    @cached_property
    def _variance(self) -> np.ndarray:
        return self._coverage * (1 - self._coverage)

    @cached_property
    def _own_share(self) -> np.ndarray:
        prior_rows = np.where(np.isnan(self.stated), ACCURACY_VOTES, STATED_VOTES) / self._variance
        return self.n_rows / (self.n_rows + prior_rows)

    @cached_property
    def _odds_ratios(self) -> np.ndarray:
        return np.where(self.named, prior_odds(PRIOR_ACCURACY, len(self.named)), 1)

    @cached_property
    def _freedom(self) -> int:
        return int(np.maximum(_total(~self.named) - 1, 0).sum())

    @cached_property
    def _is_any_stated(self) -> bool:
        return not np.isnan(self.stated).all()


@dataclass(frozen=True, eq=False)
class Voters:
    """LFs that choose among votes.

    Attributes
    ----------
    right : ndarray of shape (n_votes, k)
        Whether each vote is right under each class, as 0 or 1.
    weights : ndarray of shape (n_voters,)
        Each voter's weight in the pool, so that copies count once.
    stated : ndarray of shape (n_voters,)
        The user's prior accuracies, or NaN.
    learns_spread : bool
        Whether accuracies are drawn together more tightly when they are seen to differ little.
    """

    right: np.ndarray
    weights: np.ndarray
    stated: np.ndarray
    learns_spread: bool

    def confusions(self, counts: np.ndarray) -> np.ndarray:
        """Return P(vote | Y, the voter votes), shape (n_votes, k, n_voters), from counts of that shape.

        The prior for each voter is the pooled confusion matrix, tilted to the voter's own accuracy and to
        its own taste for each answer. How tightly voters follow that prior is estimated from all of them.
        """
        k, given = self.right.shape[1], self._is_stated
        by_class, pooled = _total(counts) + _FLOOR, self._pool(counts @ self.weights)
        n_votes, hits = _total(by_class), self.right.ravel() @ counts.reshape(self.right.size, -1)
        usual = _total(pooled * self.right) @ by_class / n_votes  # the pool's accuracy on each voter's rows
        expected = np.where(given, self.stated, usual)
        alike = self._accuracy_concentration(hits, n_votes, expected) if self.learns_spread else 0.0
        prior_votes = np.where(given, STATED_VOTES, max(alike, ACCURACY_VOTES))
        accuracy = (hits + prior_votes * expected) / (n_votes + prior_votes)
        prior = self._tailored(
            pooled, prior_odds(accuracy, 2) / prior_odds(usual, 2), _total(counts, 1), by_class
        )
        # A lighter prior on each row than on the accuracy would let back in the noise that was just shrunk away.
        least, most = CONFUSION_VOTES
        row_votes = min(
            max(self._row_concentration(counts, prior, by_class), k * least), k * max(most, 2 * alike)
        )
        prior *= row_votes
        prior += counts
        prior /= by_class + row_votes
        return prior

    def _pool(self, counts: np.ndarray) -> np.ndarray:
        """Return the confusion matrix of these counts, drawn toward uniform errors at their own accuracy."""
        k, uniform = self.right.shape[1], self._uniform
        start, odds = counts + ACCURACY_VOTES * uniform, self._odds
        by_class = _total(start)
        total = _total(by_class)
        seen, presumed = np.vdot(start, self.right) / total, self._uniform_accuracy @ by_class / total
        odds *= prior_odds(seen, 2) / prior_odds(presumed, 2)
        return _normalised(counts + POOLED_VOTES * k * _normalised(1 + (odds - 1) * self.right))

    def _tailored(
        self, pooled: np.ndarray, tilt: np.ndarray, by_vote: np.ndarray, by_class: np.ndarray
    ) -> np.ndarray:
        """Return `pooled` for each voter, with the odds of a right vote times `tilt`, and with its habits."""
        correct, boost = pooled * self.right, tilt - 1
        rows = by_class / (1 + _total(correct)[:, None] * boost)
        habit = (by_vote + HABIT_VOTES) / (pooled @ rows + boost * (correct @ rows) + HABIT_VOTES)
        prior = correct[..., None] * boost
        prior += pooled[..., None]
        prior *= habit[:, None]
        prior /= _total(prior)
        return prior

    def _accuracy_concentration(self, hits: np.ndarray, n_votes: np.ndarray, accuracy: np.ndarray) -> float:
        """Estimate the beta prior's weight from the widest spread of accuracies that the counts allow."""
        expected = accuracy * n_votes
        precision = self._unstated_weights * (1 / (expected + 1) + 1 / (n_votes - expected + 1))
        freedom = precision * expected * (1 - accuracy)
        return _concentration(precision @ (hits - expected) ** 2, _total(freedom), freedom @ n_votes, MARGIN)

    def _row_concentration(self, counts: np.ndarray, prior: np.ndarray, by_class: np.ndarray) -> float:
        """Estimate the weight of the Dirichlet prior on each row of a confusion matrix."""
        chi_square, freedom = 0.0, np.zeros(by_class.shape)
        for votes in row_blocks(len(counts), by_class.size, _BLOCK_CELLS):
            expected = prior[votes] * by_class
            gaps, precision = counts[votes] - expected, self.weights / (expected + 1)
            chi_square += float(np.vdot(gaps * gaps, precision))
            freedom += _total((1 - prior[votes]) * expected * precision)
        return _concentration(chi_square, _total(freedom, None), np.vdot(freedom, by_class))

    @cached_property
    def _is_stated(self) -> np.ndarray:
        return ~np.isnan(self.stated)

    @cached_property
    def _unstated_weights(self) -> np.ndarray:
        return self.weights * ~self._is_stated

    @cached_property
    def _odds(self) -> float:
        return prior_odds(PRIOR_ACCURACY, self.right.shape[1])

    @cached_property
    def _uniform(self) -> np.ndarray:
        return _normalised(1 + (self._odds - 1) * self.right)

    @cached_property
    def _uniform_accuracy(self) -> np.ndarray:
        return _total(self._uniform * self.right)


def _concentration(chi_square: Any, freedom: Any, scale: Any, margin: float = 0.0) -> float:
    """Estimate a Dirichlet weight c by moments: a row of n counts has E[chi-square] = df (n + c) / (1 + c).

    `freedom` is the sum of df over the rows, and `scale` that of df n.
    """
    return float(scale / (max(chi_square - freedom, _FLOOR) + margin * np.sqrt(2 * freedom)))


def _normalised(table: np.ndarray) -> np.ndarray:
    return table / _total(table)


def _inside(shares: np.ndarray, margin: float) -> np.ndarray:
    return np.minimum(np.maximum(shares, margin), 1 - margin)
