"""The rows' features as one more source, independent of the votes given the class.

    log P(y | votes, x) = log P(y | votes) + w s_y(x) + constant

s is a linear discriminant, trained on the classes that the votes choose. A classifier repeats the votes that
it was trained on, so `two_views` fits w, and corrects the LFs' weights, on scores that are taken out of fold.
A second round also trains s on the rows without votes, as the first round labels them. It does not relabel
the others, or the errors that the features have learned from the votes would grow.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from scipy import sparse

from pgmws.data.chunked import Source
from pgmws.data.votes import Votes
from pgmws.default.discriminant import Spread
from pgmws.default.odds import LogOdds, row_shares, softmax
from pgmws.default.two_views import Views, weigh
from pgmws.estimators.decisions import top_classes
from pgmws.model.fit import check_array
from pgmws.model.inference import Evidence
from pgmws.model.statistics import vote_terms

_N_FOLDS, _N_ROUNDS = 5, 2
_WEIGHING_ROWS = 30_000  # enough for one number for each LF, and few enough to gather from a cluster
_GOLD_ODDS = 30.0  # in log-odds: certainty


@dataclass(frozen=True, eq=False)
class FeatureModel:
    """What a row's features add to its log-odds: ``coefficients @ x[columns] + intercepts``.

    Attributes
    ----------
    width : int
        The number of features.
    columns : ndarray
        The features that are used: those that vary, and are not 0 on nearly every row.
    coefficients : ndarray of shape (k, len(columns))
    intercepts : ndarray of shape (k,)
    weight : float
        w, which is part of the coefficients. It is 0 if the features say nothing of the votes.
    names : tuple, optional
        Of the columns, if the features came in a frame.
    """

    width: int
    columns: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    weight: float
    names: tuple[Hashable, ...] | None = None

    def log_odds(self, features: Any) -> np.ndarray:
        """Return the term of each class and row, shape (k, n_rows)."""
        X = features if len(self.columns) == self.width else features[:, self.columns]
        return self.coefficients @ X.T + self.intercepts[:, None]

    def check(self) -> None:
        check_array(self.columns, (len(self.columns),), 0, self.width - 1)
        check_array(self.coefficients, (len(self.intercepts), len(self.columns)), -1e300, 1e300)
        check_array(self.intercepts, self.coefficients.shape[:1])


@dataclass(frozen=True, eq=False)
class _CrossFit:
    """For each fold, the discriminant that was trained on the others."""

    coefficients: np.ndarray  # (n_folds, k, d)
    intercepts: np.ndarray  # (n_folds, k)

    def scores(self, chunk: Votes) -> np.ndarray:
        scores = np.empty((chunk.n_classes, len(chunk)))
        for fold, rows in enumerate(_folds(chunk)):
            scores[:, rows] = (
                self.coefficients[fold] @ chunk.features[rows].T + self.intercepts[fold, :, None]
            )
        return scores


def fit_features(source: Source, evidence: Evidence) -> tuple[FeatureModel, Evidence, LogOdds]:
    """Fit the features of `source`, given the `evidence` of its votes.

    Returns the features' model, the evidence as they correct it, and the log-odds of both for these very rows,
    taken out of fold.
    """
    spread, width = Spread.of(source), source.empty.features.shape[1]
    source, cross_fit = source.changed(spread.select), cast(Any, None)
    sampled = _WEIGHING_ROWS / source.sum(_count_informed)
    for _ in range(_N_ROUNDS):
        counts, sums = source.sum(partial(_class_sums, evidence=evidence, cross_fit=cross_fit))
        others = map(spread.discriminant, counts.sum(axis=0) - counts, sums.sum(axis=0) - sums)
        cross_fit = _CrossFit(*map(np.array, zip(*others, strict=True)))
        views = _stacked(source.sum(partial(_views, evidence=evidence, cross_fit=cross_fit, sampled=sampled)))
        slope, offsets = _as_log_ratios(views)
        w, factor, bonuses = weigh(views._replace(scores=slope * views.scores + offsets[:, None]))
        cross_fit = _CrossFit(
            w * slope * cross_fit.coefficients, w * (slope * cross_fit.intercepts + offsets)
        )
        if not w:
            break
    terms = factor * evidence.terms + vote_terms(source.schema, evidence.tree, bonuses)
    corrected = replace(evidence, terms=terms, prior=factor * evidence.prior)
    coefficients, intercepts = cross_fit.coefficients.mean(axis=0), cross_fit.intercepts.mean(axis=0)
    model = FeatureModel(width, spread.columns, coefficients, intercepts, w)
    return model, corrected, partial(_out_of_fold, evidence=corrected, spread=spread, cross_fit=cross_fit)


def _out_of_fold(chunk: Votes, evidence: Evidence, spread: Spread, cross_fit: _CrossFit) -> np.ndarray:
    return evidence.log_odds(chunk) + cross_fit.scores(spread.select(chunk))


def _lots(chunk: Votes, irrational: float) -> np.ndarray:
    """Return a number from 0 to 1 for each row: evenly spread, whatever the chunks and the period of the rows."""
    return (chunk.first_row + np.arange(len(chunk))) * irrational % 1


def _folds(chunk: Votes) -> list[np.ndarray]:
    folds = (_lots(chunk, (5**0.5 - 1) / 2) * _N_FOLDS).astype(int)
    return [np.flatnonzero(folds == fold) for fold in range(_N_FOLDS)]


def _informed(chunk: Votes) -> np.ndarray:
    """Return whether each row has a vote or a gold label."""
    return chunk.covered if chunk.gold is None else chunk.covered | (chunk.gold >= 0)


def _count_informed(chunk: Votes) -> int:
    return int(_informed(chunk).sum())


def _choices(shares: np.ndarray) -> np.ndarray:
    """Give each row to its most probable class. Soft labels would blur a rare class with the common one."""
    top = top_classes(shares.T).T
    return top / top.sum(axis=0)


def _class_sums(
    chunk: Votes, evidence: Evidence, cross_fit: _CrossFit | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the count of rows, (n_folds, k), and the sum of their features, (n_folds, k, d), by chosen class."""
    informed = _informed(chunk)
    added, taken = (0, informed) if cross_fit is None else (cross_fit.scores(chunk) * ~informed, 1)
    chosen = _choices(row_shares(chunk, evidence.log_odds(chunk) + added)) * taken * chunk.row_weights
    counts = [chosen[:, rows].sum(axis=1) for rows in _folds(chunk)]
    return np.array(counts), np.array([chosen[:, rows] @ chunk.features[rows] for rows in _folds(chunk)])


def _views(chunk: Votes, evidence: Evidence, cross_fit: _CrossFit, sampled: float) -> list[Views]:
    """Return the `sampled` share of the informed rows, in a list so that chunks add up."""
    rows = np.flatnonzero(_informed(chunk) & (_lots(chunk, 2**0.5) < sampled))
    scores, k = cross_fit.scores(chunk)[:, rows], chunk.n_classes
    votes, cooling = evidence.log_odds(chunk)[:, rows], 1 / evidence.temperatures(chunk)[rows]
    chunk = replace(chunk, features=None)[rows]
    if chunk.gold is not None:
        votes = np.where(chunk.gold >= 0, _GOLD_ODDS * (chunk.gold == np.arange(k)[:, None]), votes)
    i, j, code = chunk.entries()
    cells = (i * k + np.minimum(code, k - 1), j)
    ballots = sparse.csr_array((cooling[i] * (code < k), cells), (len(rows) * k, chunk.shape[1]))
    return [Views(votes, ballots, scores, chunk.row_weights)]


def _stacked(parts: list[Views]) -> Views:
    votes, ballots, scores, weights = zip(*parts, strict=True)
    return Views(np.hstack(votes), sparse.vstack(ballots), np.hstack(scores), np.hstack(weights))


def _as_log_ratios(views: Views) -> tuple[float, np.ndarray]:
    """Return the slope and offsets that undo the ridge's shrinking of the scores.

    A Gaussian score is a log likelihood ratio if it is scaled so that its mean in its own class equals its
    variance within classes, and half of that mean is taken off.
    """
    chosen = _choices(softmax(views.votes)) * views.weights
    counts, totals = chosen.sum(axis=1), views.scores @ chosen.T
    means = totals / (counts + 1)
    variances = (views.scores**2 @ views.weights - (totals * means).sum(axis=1)) / counts.sum()
    slope = max(counts @ means.diagonal(), 0) / max(counts @ variances, 1e-300)
    return slope, -slope * means.diagonal() / 2
