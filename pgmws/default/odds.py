"""From log-odds to class probabilities, for the evidence that features and confidences add."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pgmws.data.votes import Votes

LogOdds = Callable[[Votes], np.ndarray]  # a score for each class and row of a chunk, shape (k, n_rows)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Return the probabilities of `scores`, whose first axis is the class."""
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)


def row_shares(chunk: Votes, log_odds: np.ndarray) -> np.ndarray:
    """Return each row's probabilities, shape (k, ..., n_rows); a row with gold goes wholly to that class."""
    shares = softmax(log_odds)
    if chunk.gold is None:
        return shares
    classes = np.arange(len(shares)).reshape(-1, *[1] * (shares.ndim - 1))
    return np.where(chunk.gold >= 0, chunk.gold == classes, shares)
