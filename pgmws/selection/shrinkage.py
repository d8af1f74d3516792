"""From expected counts to each LF's table, borrowing strength where the counts are thin."""

from __future__ import annotations

import numpy as np

from pgmws.selection.census import MARGIN

PRIOR_ACCURACY = 0.85  # between two classes; `prior_odds` carries it to more
ACCURACY_VOTES = 4.0  # the least weight, in votes, of the prior on one LF's accuracy
STATED_VOTES = 30.0  # the same, when the user states that accuracy
HABIT_VOTES = 2.0  # of the prior that a voter favours no answer more than the others do
POOLED_VOTES = 30.0  # for each cell of the pooled confusion matrix, of the prior that errors are uniform
CONFUSION_VOTES = (2.0, 32.0)  # for each cell, the range of the weight of the prior on a confusion row
_FLOOR = 1e-12


def prior_odds(accuracy: np.ndarray | float, n_classes: int) -> np.ndarray:
    """Return how many times likelier the right vote is than any one wrong vote."""
    accuracy = np.clip(accuracy, 1e-3, 1 - 1e-3)
    return (n_classes - 1) * accuracy / (1 - accuracy)


def rule_rates(fired: np.ndarray, classes: np.ndarray, named: np.ndarray, stated: np.ndarray) -> np.ndarray:
    """Return P(rule fires | Y), shrunk toward rates with the same coverage and the prior odds ratio.

    Parameters
    ----------
    fired : ndarray of shape (n_rules, k)
        Expected firings by class.
    classes : ndarray of shape (k,)
        Expected rows by class.
    named : ndarray of shape (n_rules, k)
        Whether the rule's vote is right under each class.
    stated : ndarray of shape (n_rules,)
        The user's prior accuracies, or NaN.
    """
    n_rows, k = classes.sum(), len(classes)
    f = np.clip(fired.sum(axis=1) / n_rows, _FLOOR, 1 - _FLOOR)
    p = np.clip(named @ classes / n_rows, _FLOOR, 1 - _FLOOR)
    # The odds o of a false alarm solve p R o / (1 + R o) + (1 - p) o / (1 + o) = f.
    R = prior_odds(PRIOR_ACCURACY, k)
    b = p * R + 1 - p - f * (R + 1)
    odds = (2 * f / (b + np.sqrt(b**2 + 4 * R * f * (1 - f))))[:, None] * np.where(named, R, 1)
    prior, given = odds / (1 + odds), ~np.isnan(stated)
    if given.any():
        exact = np.where(named, (stated * f / p)[:, None], ((1 - stated) * f / (1 - p))[:, None])
        prior[given] = np.minimum(exact[given], 0.999)
    rows = (np.where(given, STATED_VOTES, ACCURACY_VOTES) / (f * (1 - f)))[:, None]
    own = n_rows / (n_rows + rows)
    rates = _evened(fired, np.maximum(classes, _FLOOR), ~named)
    return np.clip(own * rates + (1 - own) * prior, _FLOOR, 1 - _FLOOR)


def _evened(fired: np.ndarray, classes: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Return firing rates, each rule's false alarms drawn toward their mean by the James-Stein factor."""
    rates = fired / classes
    mean = (fired * wrong).sum(axis=1, keepdims=True) / np.maximum(wrong @ classes, _FLOOR)[:, None]
    gaps = wrong * (rates - mean)
    chi_square = (gaps**2 * classes / np.maximum(mean * (1 - mean), _FLOOR)).sum()
    freedom = np.maximum(wrong.sum(axis=1) - 1, 0).sum()
    return rates - gaps * min(freedom / max(chi_square, _FLOOR), 1)


def confusions(
    counts: np.ndarray, right: np.ndarray, weights: np.ndarray, stated: np.ndarray, *, learn_spread: bool
) -> np.ndarray:
    """Return P(vote | Y, the voter votes), shape (n_voters, n_votes, k), from counts of that shape.

    The prior for each voter is the pooled confusion matrix, tilted to the voter's own accuracy and to
    its own taste for each answer. How tightly voters follow that prior is estimated from all of them.

    Parameters
    ----------
    counts : ndarray of shape (n_voters, n_votes, k)
    right : ndarray of shape (n_votes, k)
        Whether each vote is right under each class.
    weights : ndarray of shape (n_voters,)
        Each voter's weight in the pool, so that copies count once.
    stated : ndarray of shape (n_voters,)
        The user's prior accuracies, or NaN.
    learn_spread : bool
        Whether accuracies are drawn together more tightly when they are seen to differ little.
    """
    k = right.shape[1]
    by_class, by_vote = np.einsum("jvy->jy", counts) + _FLOOR, np.einsum("jvy->jv", counts)
    n_votes, hits = by_class.sum(axis=1), np.einsum("jvy,vy->j", counts, right.astype(float))

    pooled = np.tensordot(weights, counts, 1)
    uniform = _normalised(np.where(right, prior_odds(PRIOR_ACCURACY, k), 1.0))
    start = pooled + ACCURACY_VOTES * uniform
    uniform = _tilted(uniform, right, start.sum(axis=0)[None], start[right].sum(keepdims=True) / start.sum())[
        0
    ]
    pooled = _normalised(pooled + POOLED_VOTES * k * uniform)

    given = ~np.isnan(stated)
    expected = np.where(given, stated, by_class @ (pooled * right).sum(axis=0) / n_votes)
    alike = _accuracy_concentration(hits, n_votes, expected, weights * ~given) if learn_spread else 0.0
    prior_votes = np.where(given, STATED_VOTES, max(alike, ACCURACY_VOTES))
    prior = _tilted(pooled, right, by_class, (hits + prior_votes * expected) / (n_votes + prior_votes))
    habit = (by_vote + HABIT_VOTES) / (np.einsum("jvy,jy->jv", prior, by_class) + HABIT_VOTES)
    prior = _normalised(prior * habit[..., None])
    # A lighter prior on each row than on the accuracy would let back in the noise that was just shrunk away.
    least, most = np.multiply(CONFUSION_VOTES, k)
    row_votes = np.clip(_concentration(counts, prior, by_class, weights), least, max(most, 2 * k * alike))
    return _normalised(counts + row_votes * prior)


def _accuracy_concentration(
    hits: np.ndarray, n_votes: np.ndarray, expected: np.ndarray, weights: np.ndarray
) -> float:
    """Estimate the beta prior's weight from the widest spread of accuracies that the counts allow."""
    counts, prior = np.column_stack([hits, n_votes - hits]), np.column_stack([expected, 1 - expected])
    return _concentration(counts[..., None], prior[..., None], n_votes[:, None], weights, MARGIN)


def _tilted(table: np.ndarray, right: np.ndarray, by_class: np.ndarray, accuracy: np.ndarray) -> np.ndarray:
    """Scale the odds of a right vote in `table` to about each `accuracy`, given each mix of classes."""
    now = by_class @ (table * right).sum(axis=0) / by_class.sum(axis=1)
    ratio = prior_odds(accuracy, 2) / prior_odds(now, 2)
    return _normalised(table + (ratio - 1)[:, None, None] * (table * right))


def _concentration(
    counts: np.ndarray, prior: np.ndarray, by_class: np.ndarray, weights: np.ndarray, margin: float = 0.0
) -> float:
    """Estimate the Dirichlet weight c by moments: a row of n counts has E[chi-square] = df (n + c) / (1 + c)."""
    expected = prior * by_class[:, None]
    chi_square = weights @ np.einsum("jvy->j", (counts - expected) ** 2 / (expected + 1))
    freedom = np.einsum("jvy->jy", (1 - prior) * expected / (expected + 1))
    total = weights @ freedom.sum(axis=1)
    excess = max(chi_square - total, _FLOOR) + margin * np.sqrt(2 * total)
    scale = weights @ np.einsum("jy,jy->j", freedom, by_class)
    return float(scale / excess)


def _normalised(tables: np.ndarray) -> np.ndarray:
    return tables / np.einsum("...vy->...y", tables)[..., None, :]
