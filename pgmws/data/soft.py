"""Soft votes: a probability for each class, or a class with a confidence.

A soft vote is a hard vote for its top class, which every estimator reads, and a row of `Votes.soft`.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from pgmws.data.schema import ABSTAIN, Schema
from pgmws.data.votes import Votes

_ROUNDING = 0.05  # how far from 1 stated probabilities may sum: people and models round them


@dataclass(frozen=True, init=False)
class Soft:
    """One soft vote: ``Soft("spam", 0.8)``, or ``Soft({"spam": 0.7, "ham": 0.3})``.

    The classes that it does not name share the remaining probability evenly.

    Examples
    --------
    >>> vote = Soft("cat", 0.8)
    >>> vote.vote, vote.probabilities(["bird", "cat", "dog"]).round(2).tolist()
    ('cat', [0.1, 0.8, 0.1])
    """

    stated: tuple[tuple[Hashable, float], ...]

    def __init__(self, vote: Hashable | Mapping[Any, float], confidence: float | None = None) -> None:
        stated: dict[Any, Any] = dict(vote.items()) if hasattr(vote, "items") else {vote: confidence}
        values = stated.values()
        if not all(isinstance(p, Real) and 0 <= float(p) <= 1 for p in values) or sum(values) > 1 + _ROUNDING:
            raise ValueError(
                f"A soft vote takes probabilities from 0 to 1 that sum to at most 1, not {stated}. "
                "Write Soft(class, confidence) or Soft({class: probability})."
            )
        object.__setattr__(self, "stated", tuple((name, float(p)) for name, p in stated.items()))

    @property
    def vote(self) -> Hashable:
        """The most probable of the named classes, or None if several are named and all are level."""
        if len(self.stated) != 1 and len({p for _, p in self.stated}) <= 1:
            return None
        return max(self.stated, key=lambda pair: pair[1])[0]

    def probabilities(self, classes: Sequence[Hashable]) -> np.ndarray:
        """Return the probability of each of `classes`."""
        stated = dict(self.stated)
        if unknown := [name for name in stated if name not in classes]:
            raise ValueError(
                f"A soft vote names {unknown[0]!r}, which is not among the classes {list(classes)}. "
                "Name every class with classes=[...]."
            )
        rest = max(1 - sum(stated.values()), 0) / max(len(classes) - len(stated), 1)
        row = np.array([stated.get(name, rest) for name in classes])
        return row / (row.sum() or 1)


def from_probabilities(
    P: Any, classes: Sequence[Hashable] | None = None, names: Sequence[Hashable] | None = None
) -> Votes:
    """Return the votes of sources that give a probability for each class.

    Parameters
    ----------
    P : array-like of shape (n, m, k)
        A source abstains on a row with NaN, or with the same number for every class.
    classes, names : sequence, optional
        The names of the k classes and of the m sources.
    """
    P = np.asarray(P, float)
    if P.ndim != 3:
        raise ValueError(f"Probabilities must have the shape (rows, sources, classes), not {P.shape}.")
    _, m, k = P.shape
    schema = Schema(
        tuple(range(m) if names is None else names), tuple(range(k) if classes is None else classes)
    )
    if (schema.n_lfs, schema.n_classes) != (m, k):
        raise ValueError(
            f"The probabilities are of {m} sources and {k} classes, "
            f"but {schema.n_lfs} sources and {schema.n_classes} classes are expected."
        )
    soft = np.where(np.isnan(P), 0, P)
    totals, lowest, highest = soft.sum(axis=2), soft.min(axis=2), soft.max(axis=2)
    if (wrong := (lowest < 0) | ((totals != 0) & (np.abs(totals - 1) > _ROUNDING))).any():
        i, j = np.argwhere(wrong)[0]
        raise ValueError(
            f"LF {schema.names[j]!r} gives {P[i, j].tolist()} in row {i}, which are not probabilities that "
            "sum to 1. Put raw scores through a softmax, or give NaN to abstain."
        )
    voted = highest > lowest
    soft /= np.where(voted, totals, np.inf)[..., None]
    return Votes(np.where(voted, soft.argmax(axis=2), ABSTAIN).astype(schema.dtype), schema, soft=soft)


def with_confidence(votes: Votes, confidence: Any) -> Votes:
    """Return `votes` with a confidence from 0 to 1 in each, shape (n, m); NaN leaves a vote hard.

    The other classes share the remaining probability evenly.
    """
    confidence = np.asarray(confidence, float)
    if confidence.shape != votes.shape:
        raise ValueError(f"The confidences have the shape {confidence.shape}, but the votes {votes.shape}.")
    rows, lfs, codes = votes.entries()
    stated = np.where(np.isnan(confidence[rows, lfs]), 1, confidence[rows, lfs])[:, None]
    if len(wrong := np.flatnonzero((stated < 0) | (stated > 1))):
        i, j = rows[wrong[0]], lfs[wrong[0]]
        raise ValueError(
            f"LF {votes.names[j]!r} has the confidence {confidence[i, j]:g} in row {i}. "
            "Give confidences from 0 to 1; divide percentages by 100."
        )
    named = votes.schema.support[codes + 1]
    n_named = named.sum(axis=1, keepdims=True)
    soft = np.zeros((*votes.shape, votes.n_classes))
    soft[rows, lfs] = np.where(
        named, stated / n_named, (1 - stated) / np.maximum(votes.n_classes - n_named, 1)
    )
    return replace(votes, soft=soft)


def with_soft_cells(votes: Votes, cells: Mapping[tuple[int, int], Soft]) -> Votes:
    """Return `votes` with the probabilities of `cells`, keyed by row and LF position; other votes stay hard."""
    soft = votes.schema.ballots[np.asarray(votes) + 1]
    for (i, j), cell in cells.items():
        if cell.vote is not None:
            soft[i, j] = cell.probabilities(votes.classes)
    return replace(votes, soft=soft)
