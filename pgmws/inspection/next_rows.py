"""Which rows to label by hand next."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from pgmws._kernels.indicators import indicators
from pgmws.data.sources import conform_source, gold_of
from pgmws.data.votes import Votes
from pgmws.estimators.base import VoteEstimator
from pgmws.graph import CliqueTree

_WORTH_OF_A_COPY = 0.1  # beside the row before it, so a pattern must matter ten times more to come twice


def rows_to_label(model: VoteEstimator, L: Any, n: int = 10, *, y: Any = None) -> np.ndarray:
    """Return the positions of the rows most worth labelling by hand, the best first.

    A label speaks for every row with the same votes, so a pattern of votes is worth the number of its
    rows that the model expects to get wrong. Each further row of a pattern is worth a tenth as much.

    Parameters
    ----------
    model : fitted estimator
    L : votes of shape (n_rows, m)
    n : int
        How many rows; fewer are returned if fewer lack a label.
    y : array-like of shape (n_rows,), optional
        The labels so far, with -1 or None where unknown. Labelled rows are skipped and count as picked.

    Examples
    --------
    >>> from pgmws import LabelModel
    >>> L = [[0, 0, 0]] * 20 + [[1, 1, 1]] * 20 + [[0, 1, -1]] * 20
    >>> rows_to_label(LabelModel().fit(L), L, 1).tolist()
    [40]
    """
    if not isinstance(n, int | np.integer) or n < 0:
        raise ValueError(f"n is the number of rows to label, so it cannot be {n!r}.")
    source = conform_source(L, model.fitted().params.schema)
    keys, errors = np.asarray(source.map(partial(_key_and_error, model=model))).T
    known = np.zeros(len(keys), bool) if y is None else gold_of(y, source) >= 0
    if len(known) != len(keys):
        raise ValueError(
            f"y has {len(known)} labels for {len(keys)} rows. Give one for each, or -1 where unknown."
        )

    order = np.lexsort((~known, keys))  # by pattern, and within one the labelled rows first
    _, starts, pattern = np.unique(keys[order], return_index=True, return_inverse=True)
    earlier_copies = np.arange(len(order)) - starts[pattern]
    expected_errors = np.maximum(np.bincount(pattern, errors[order]), np.finfo(float).eps)
    log_worth = np.log(expected_errors)[pattern] + earlier_copies * np.log(_WORTH_OF_A_COPY)
    best_first = order[np.argsort(-log_worth, kind="stable")]
    return best_first[~known[best_first]][:n]


def pattern_keys(chunk: Votes, tree: CliqueTree) -> np.ndarray:
    """Return a number for each row, the same for rows with the same votes and almost never for others."""
    # The terms are whole numbers small enough that their sum is exact, whatever its order.
    salt = np.random.default_rng(0).integers(2**53 // len(tree.cliques), size=(tree.n_patterns, 1))
    return indicators(chunk, tree).scores(salt.astype(float))[0]


def _key_and_error(chunk: Votes, model: VoteEstimator) -> np.ndarray:
    keys = pattern_keys(chunk, model.fitted().evidence.tree)
    return np.column_stack([keys, 1 - model.predict_proba(chunk).max(axis=1)])
