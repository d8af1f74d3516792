"""The part of the report that gold labels add."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmws.data.sources import Source, gold_of
from pgmws.data.votes import Votes
from pgmws.estimators import MajorityVote, VoteEstimator
from pgmws.estimators.decisions import Score


@dataclass(frozen=True, eq=False)
class GoldCheck:
    """The model, majority vote and each LF, held against the gold labels."""

    codes: np.ndarray  # (n,), with -1 where unknown
    proba: np.ndarray  # the model's, (n, k)
    scores: dict[str, Score]
    n_votes: np.ndarray  # each LF's, on rows with gold
    accuracies: np.ndarray  # NaN for an LF without such a vote


def check_against_gold(model: VoteEstimator, source: Source, y: Any) -> GoldCheck | None:
    """Return the scores on the rows whose label `y` knows, or None if it knows none."""
    codes = gold_of(y, source)
    n_votes, n_right = source.labelled(codes).sum(_right_votes)
    if (codes < 0).all():
        return None
    proba, covered = np.asarray(model.predict_proba(source)), np.asarray(model.covered(source))
    scores = {
        type(model).__name__: Score.of(proba, codes, covered),
        "Majority vote": Score.of(
            np.asarray(MajorityVote().fit(source).predict_proba(source)), codes, covered
        ),
    }
    return GoldCheck(codes, proba, scores, n_votes, n_right / np.where(n_votes > 0, n_votes, np.nan))


def _right_votes(chunk: Votes) -> np.ndarray:
    """Return each LF's votes and right votes on the rows with gold, shape (2, m)."""
    m = chunk.shape[1]
    if chunk.gold is None:
        return np.zeros((2, m))
    known = chunk[chunk.gold >= 0]
    row, lf, code = known.entries()
    right = chunk.schema.support[code + 1, known.gold[row]]
    return np.stack([np.bincount(lf, minlength=m), np.bincount(lf, right, m)])
