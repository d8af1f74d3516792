"""The one scorer for all estimators, and the summary over repeats."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pgmws.estimators.decisions import top_classes

if TYPE_CHECKING:
    import pandas as pd

ESTIMATOR_SCORES = ("parameter_error", "accuracy", "log_loss", "oracle_distance", "seconds")
LEARNER_SCORES = ("precision", "recall", "f1", "exact", "seconds")
_SETTINGS = ("generator", "n_rows", "n_lfs", "estimator", "graph", "learner")
_LEAST_PROBABILITY = (
    1e-6  # majority vote is certain and sometimes wrong, which would cost an infinite log loss
)
_SUM_TOLERANCE = 1e-4  # lets through probabilities that were computed in single precision


def label_accuracy(proba: np.ndarray, y: np.ndarray) -> float:
    """Return the share of rows whose most probable class is right; tied classes share the credit.

    Parameters
    ----------
    proba : ndarray of shape (n, k)
    y : ndarray of shape (n,)
        Class numbers.

    Examples
    --------
    >>> label_accuracy(np.array([[0.9, 0.1], [0.5, 0.5]]), np.array([0, 1]))
    0.75
    """
    top = top_classes(proba)
    return float(np.mean(top[np.arange(len(y)), y] / top.sum(axis=1)))


def score_labels(proba: Any, y: np.ndarray, oracle: np.ndarray) -> dict[str, float]:
    """Score probabilistic labels against the true labels and the Bayes posterior."""
    proba = np.asarray(proba, float)
    if proba.shape != oracle.shape:
        raise ValueError(f"predict_proba gave the shape {proba.shape}, where {oracle.shape} was expected.")
    if not ((proba >= 0).all() and np.allclose(proba.sum(axis=1), 1, atol=_SUM_TOLERANCE)):
        raise ValueError("predict_proba gave rows that are not probabilities summing to one.")
    of_truth = np.maximum(proba[np.arange(len(y)), y], _LEAST_PROBABILITY)
    return {
        "accuracy": label_accuracy(proba, y),
        "log_loss": float(-np.log(of_truth).mean()),
        "oracle_distance": float(np.abs(proba - oracle).sum(axis=1).mean() / 2),
    }


def parameter_error(model: Any, accuracies: np.ndarray) -> float:
    """Return the RMSE of `accuracies_` over the LFs that have an estimate, or NaN if none has."""
    errors = np.asarray(getattr(model, "accuracies_", np.nan), float) - accuracies
    errors = errors[~np.isnan(errors)]
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else np.nan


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
    keys = [name for name in _SETTINGS if name in results] if by is None else by
    scores = ESTIMATOR_SCORES if "estimator" in results else LEARNER_SCORES
    failed = results["reason"] != ""
    table = results.assign(runs=~failed, failed=failed, reason=results["reason"].where(failed))
    spreads = {
        f"{score}{suffix}": (score, statistic)
        for score in scores
        for suffix, statistic in (("", "mean"), ("_sd", "std"))
    }
    summary = table.groupby(keys, sort=False).agg(
        **spreads, runs=("runs", "sum"), failed=("failed", "sum"), reason=("reason", "first")
    )
    return summary.assign(reason=summary["reason"].fillna("")).reset_index()
