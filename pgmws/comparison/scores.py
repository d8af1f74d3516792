"""The one scorer for all estimators, and the summary over repeats."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmws.estimators.decisions import Score

if TYPE_CHECKING:
    import pandas as pd

    from pgmws.comparison.samples import Sample

Scorer = Callable[[np.ndarray, np.ndarray], float]  # from probabilities and class numbers

LABEL_SCORES = ("score", "accuracy", "f1", "macro_f1", "brier", "log_loss")
ESTIMATOR_SCORES = (*LABEL_SCORES, "parameter_error", "oracle_distance", "seconds")
LEARNER_SCORES = ("precision", "recall", "f1", "exact", "average_precision", "seconds")
LOSSES = ("brier", "log_loss", "parameter_error", "oracle_distance", "seconds")  # lower is better
SETTINGS = ("generator", "n_rows", "n_lfs", "estimator", "graph", "learner")
NOT_SCORES = (*SETTINGS, "repeat", "metric", "warning", "reason")
_LEAST_PROBABILITY = 1e-6  # majority vote is certain and sometimes wrong: an infinite log loss
_SUM_TOLERANCE = 1e-4  # lets through probabilities that were computed in single precision


def label_accuracy(proba: np.ndarray, y: np.ndarray) -> float:
    """Return the share of rows with a known label whose top class is right; tied classes share the credit.

    Parameters
    ----------
    proba : ndarray of shape (n, k)
    y : ndarray of shape (n,)
        Class numbers, with -1 where the label is unknown.

    Examples
    --------
    >>> label_accuracy(np.array([[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]]), np.array([0, 1, -1]))
    0.75
    """
    return _score(np.asarray(proba), np.asarray(y)).accuracy


def score_fit(
    model: Any, proba: Any, sample: Sample, rows: np.ndarray, scorers: Mapping[str, Scorer]
) -> dict[str, float]:
    """Score the probabilities on `rows`, and the model against whatever is known of the true one."""
    proba, shape = np.asarray(proba, float), (len(sample.y), sample.votes.n_classes)
    if proba.shape != shape:
        raise ValueError(f"predict_proba gave the shape {proba.shape}, where {shape} was expected.")
    if not ((proba >= 0).all() and np.allclose(proba.sum(axis=1), 1, atol=_SUM_TOLERANCE)):
        raise ValueError("predict_proba gave rows that are not probabilities summing to one.")
    proba, y = proba[rows], sample.y[rows]
    score = _score(proba, y)
    scores = {
        "accuracy": score.accuracy,
        "f1": score.f1,
        "macro_f1": (score.f1 + _score(proba[:, ::-1], 1 - y).f1) / 2 if shape[1] == 2 else score.f1,
        "brier": score.brier,
        "log_loss": float(-np.log(np.maximum(proba[np.arange(len(y)), y], _LEAST_PROBABILITY)).mean()),
    }
    if sample.accuracies is not None:
        errors = np.asarray(getattr(model, "accuracies_", np.nan), float) - sample.accuracies
        errors = errors[~np.isnan(errors)]  # of LFs without an estimate
        scores["parameter_error"] = float(np.sqrt(np.mean(errors**2))) if len(errors) else np.nan
    if sample.oracle is not None:
        scores["oracle_distance"] = float(np.abs(proba - sample.oracle[rows]).sum(axis=1).mean() / 2)
    scores |= {name: float(scorer(proba.copy(), y.copy())) for name, scorer in scorers.items()}
    return {"score": scores[sample.metric], **scores}


def _score(proba: np.ndarray, y: np.ndarray) -> Score:
    return Score.of(proba, y, np.ones(len(y), bool))


def score_columns(results: pd.DataFrame) -> list[str]:
    """Return the names of the scores in a table of runs, the user's own included."""
    return [name for name in results.select_dtypes("number") if name not in NOT_SCORES]


def summarize(results: pd.DataFrame, by: str | list[str] | None = None) -> pd.DataFrame:
    """Return each score's mean and standard deviation over the repeats.

    Parameters
    ----------
    results : DataFrame
        From `compare_estimators` or `compare_learners`.
    by : str or list of str, optional
        The columns to keep apart. By default all the settings, so that only repeats are pooled.

    Returns
    -------
    DataFrame
        The columns of `by`; each score, and its spread as ``<score>_sd``; ``runs``, the number that were
        scored; ``failed``, the number that could not be done; and ``reason``, why the first of those could not.

    Examples
    --------
    >>> from pgmws.comparison import compare_estimators
    >>> results = compare_estimators("EM", "independent", 500, graphs="none", repeats=2)
    >>> summarize(results, by="estimator")[["estimator", "runs", "failed"]]
      estimator  runs  failed
    0        EM     2       0
    """
    keys = [name for name in SETTINGS if name in results] if by is None else by
    failed = results["reason"].fillna("") != ""  # a CSV file gives an empty text back as NaN
    table = results.assign(runs=~failed, failed=failed, reason=results["reason"].where(failed))
    spreads = {
        f"{score}{suffix}": (score, statistic)
        for score in score_columns(results)
        for suffix, statistic in (("", "mean"), ("_sd", "std"))
    }
    summary = table.groupby(keys, sort=False, dropna=False).agg(
        **spreads, runs=("runs", "sum"), failed=("failed", "sum"), reason=("reason", "first")
    )
    return summary.assign(reason=summary["reason"].fillna("")).reset_index()
