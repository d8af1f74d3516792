"""From probabilities to labels, and from labels to scores."""

from __future__ import annotations

from typing import Literal

import numpy as np

from pgmws.data.schema import ABSTAIN, Schema

TiePolicy = Literal["abstain", "random", "first"]
TIE_TOLERANCE = 1e-9  # far above rounding error, and far below any real difference


def top_classes(proba: np.ndarray) -> np.ndarray:
    """Return whether each class is among its row's most probable, shape (n, k)."""
    return proba >= proba.max(axis=1, keepdims=True) - TIE_TOLERANCE


def decide(proba: np.ndarray, tie_policy: TiePolicy, rng: np.random.Generator) -> np.ndarray:
    """Return each row's most probable class code; a tie gives -1, a random top class or the first."""
    top = top_classes(proba)
    codes = top.argmax(axis=1)
    tied = np.flatnonzero(top.sum(axis=1) > 1)
    if tie_policy == "abstain":
        codes[tied] = ABSTAIN
    elif tie_policy == "random":  # one draw for each row, so that chunks can share one sequence
        rank = top[tied].cumsum(axis=1)
        codes[tied] = (rank > rng.random(len(top))[tied, None] * rank[:, -1:]).argmax(axis=1)
    return codes


def class_names(codes: np.ndarray, schema: Schema) -> np.ndarray:
    """Return the names of these codes, an abstention being -1 among whole numbers and None among names."""
    if all(type(name) is int and name != ABSTAIN for name in schema.classes):
        return np.array([*schema.classes, ABSTAIN])[codes]
    return np.fromiter([*schema.classes, None], object)[codes] if schema.has_class_names else codes


class Score(float):
    """Accuracy over every row with a gold label, with the other figures as attributes or by key.

    A tie earns its expected score, and a row without votes is scored by the model's probabilities.

    Attributes
    ----------
    accuracy : float
        The number itself.
    coverage : float
        The share of those rows with at least one vote.
    covered_accuracy : float
        Accuracy on the rows with a vote, and 0 if there is none.
    ties : float
        The share of rows on which several classes are the most probable.
    f1 : float
        Of class 1 when there are two classes, and otherwise the mean over the classes that occur.
    brier, log_loss : float
    n_rows : int
    """

    accuracy: float
    coverage: float
    covered_accuracy: float
    ties: float
    f1: float
    brier: float
    log_loss: float
    n_rows: int

    @classmethod
    def of(cls, proba: np.ndarray, gold: np.ndarray, covered: np.ndarray) -> Score:
        """Score probabilities, shape (n, k), against class codes with -1 where they are unknown."""
        known = gold >= 0
        if not known.any():
            raise ValueError("y has no known label, so there is nothing to score.")
        proba, covered, truth = proba[known], covered[known], gold[known, None] == np.arange(proba.shape[1])
        top = top_classes(proba)
        picks = top / top.sum(axis=1, keepdims=True)
        hits, mass = picks * truth, picks.sum(axis=0) + truth.sum(axis=0)
        f1 = 2 * hits.sum(axis=0) / np.where(mass > 0, mass, 1)
        score = cls(hits.sum() / len(hits))
        vars(score).update(
            accuracy=float(score),
            coverage=float(covered.mean()),
            covered_accuracy=float(hits[covered].sum() / max(covered.sum(), 1)),
            ties=float((top.sum(axis=1) > 1).mean()),
            f1=float(f1[1] if len(f1) == 2 else f1[mass > 0].mean()),
            brier=float(((proba - truth) ** 2).sum(axis=1).mean()),
            log_loss=float(-np.log(np.maximum(proba[truth], np.finfo(float).eps)).mean()),
            n_rows=len(hits),
        )
        return score

    def __getitem__(self, name: str) -> float:
        return vars(self)[name]

    def __repr__(self) -> str:
        return "Score(" + ", ".join(f"{name}={round(value, 4)}" for name, value in vars(self).items()) + ")"
