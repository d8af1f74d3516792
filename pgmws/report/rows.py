"""The rows that the report shows: those where the model overrules the majority, and the least certain."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pgmws.data.sources import InMemory
from pgmws.data.votes import Votes
from pgmws.estimators.base import VoteEstimator
from pgmws.estimators.decisions import top_classes
from pgmws.inspection import Explanation, explain
from pgmws.inspection.next_rows import pattern_keys
from pgmws.inspection.survey import against_majority, majority_of
from pgmws.model.inference import Evidence

_MOST_SHOWN = 12  # rows in a list, which a reader still goes through


@dataclass(frozen=True, eq=False)
class Row:
    """One row, standing for all with the same votes."""

    id: Any
    text: Any
    n_alike: int
    majority: list[Hashable]  # the classes with the most votes
    gold: Hashable | None
    explanation: Explanation


@dataclass(frozen=True, eq=False)
class NotableRows:
    overruled: list[Row]  # the most confident first
    uncertain: list[Row]  # among the rows with a vote
    changes: list[tuple[Hashable, Hashable, int]]  # the majority's class, the model's, and how many rows


def notable_rows(
    model: VoteEstimator, votes: Votes, texts: Any, ids: Any, gold: np.ndarray | None
) -> NotableRows:
    """Pick the rows to show, each pattern of votes once, and explain them."""
    if ids is None:
        ids = np.arange(len(votes)) if votes.items is None else votes.items
    ids, texts = _for_each_row("ids", ids, votes), _for_each_row("texts", texts, votes)
    classes, majority = votes.classes, majority_of(model.fitted())
    facts = InMemory(votes).map(partial(_facts, model=model, majority=majority))
    _, first, n_alike = np.unique(facts[:, 0], return_index=True, return_counts=True)
    confidence, overruled = facts[first, 1:3].T

    def describe(pattern: int) -> Row:
        i = int(first[pattern])
        row = votes[[i]]
        leaders = [classes[c] for c in np.flatnonzero(top_classes(majority.scores(row).T)[0])]
        truth = None if gold is None or gold[i] < 0 else classes[gold[i]]
        explanation = explain(model, row, against=leaders[0] if overruled[pattern] else None)
        return Row(
            ids[i], None if texts is None else texts[i], int(n_alike[pattern]), leaders, truth, explanation
        )

    def pick(wanted: np.ndarray, order: np.ndarray) -> list[Row]:
        patterns = np.flatnonzero(wanted)
        if len(patterns) > _MOST_SHOWN:  # sorting them all by three keys takes longer than a fit
            patterns = patterns[order[patterns] <= np.partition(order[patterns], _MOST_SHOWN)[_MOST_SHOWN]]
        ranked = patterns[np.lexsort((first[patterns], -n_alike[patterns], order[patterns]))]
        return [describe(pattern) for pattern in ranked[:_MOST_SHOWN]]

    changed = facts[facts[:, 2] > 0].astype(int)
    changes = Counter(zip(changed[:, 4].tolist(), changed[:, 3].tolist(), strict=True))
    return NotableRows(
        pick(overruled > 0, -confidence),
        pick(votes.covered[first], confidence),
        [(classes[old], classes[new], n) for (old, new), n in changes.most_common(_MOST_SHOWN)],
    )


def _facts(chunk: Votes, model: VoteEstimator, majority: Evidence) -> np.ndarray:
    """Return each row's key, its top probability, whether it is overruled, and both labels."""
    proba, tally = model.predict_proba(chunk).T, majority.scores(chunk)
    overruled, _ = against_majority(proba, tally)
    labels = proba.argmax(axis=0), tally.argmax(axis=0)
    return np.column_stack([pattern_keys(chunk, majority.tree), proba.max(axis=0), overruled, *labels])


def _for_each_row(name: str, values: Any, votes: Votes) -> Any:
    if values is not None and len(values) != len(votes):
        raise ValueError(
            f"{name} has {len(values):,} entries for {len(votes):,} rows. Give one for each row."
        )
    return getattr(values, "iloc", values)  # a pandas Series is read by position, whatever its index
