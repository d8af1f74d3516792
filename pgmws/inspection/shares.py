"""The classes' shares from a little gold: prediction-powered inference, and the rows to draw for it."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmws.data.chunked import Source, check_length
from pgmws.data.sources import gold_of
from pgmws.estimators.base import VoteEstimator
from pgmws.estimators.settings import generator
from pgmws.inspection.digest import digest_of
from pgmws.inspection.intervals import wilson

if TYPE_CHECKING:
    import pandas as pd

_UNSEEN_MISTAKES = 1.0  # a small sample may hold none of the model's mistakes, as in Agresti's intervals
_FOLDS = 5
_ROUNDING = 1e-12  # of a variance
_UNIFORM = 0.5  # of each row's chance; however wrong the model is, the variance then at most doubles


def class_shares(
    model: VoteEstimator, L: Any, y: Any, *, weights: Any = None, level: float = 0.95, features: Any = None
) -> pd.DataFrame:
    """Return each class's share of the rows, with an interval that holds however wrong the model is.

    The model's mean probability over all rows is corrected by its errors on a random sample with gold
    labels (Angelopoulos et al. 2023). A good model narrows the interval; a useless one leaves Wilson's.

    Parameters
    ----------
    model : fitted estimator
        One that may have learned from gold labels would look too good on them, so its settings are fitted to `L` five
        more times, each without a fifth of the labels (cross-prediction; Zrnic and Candès 2024).
    L : votes of shape (n, m)
    y : array-like of shape (n,)
        Gold labels of rows drawn at random, and -1 or None elsewhere. Rows picked in another way, such as
        by `rows_to_label`, bias the result.
    weights : Series from `draw_rows`, or array-like of shape (n,), optional
        How many rows each drawn row stands for. Labels of other rows are then not used.
    level : float
        The probability of the intervals.
    features : array-like or sparse matrix, optional
        As in ``predict_proba``.

    Returns
    -------
    DataFrame indexed by class, with ``share``, ``low`` and ``high``

    Examples
    --------
    >>> from pgmws import LabelModel, synthetic
    >>> L, y, *_ = synthetic.independent(5000, 8, class_balance=[0.7, 0.3], random_state=0)
    >>> y[100:] = -1
    >>> share, low, high = class_shares(LabelModel().fit(L), L, y).loc[1]
    >>> bool(low < 0.3 < high)
    True
    """
    import pandas as pd

    schema = model.fitted().params.schema
    source = model._source(L, features)
    proba, gold = np.asarray(model.predict_proba(source)), gold_of(y, source)
    check_length("gold", len(gold), len(proba))
    weights = _row_weights(weights, len(gold))
    drawn = np.flatnonzero((gold >= 0) & (weights > 0))
    if len(drawn) < 3:
        raise ValueError(f"y has a label for {len(drawn)} of the drawn rows. Label at least 3; 100 is usual.")
    truth = gold[drawn, None] == np.arange(schema.n_classes)
    mean, sampled = proba.mean(axis=0), proba[drawn]
    digest = digest_of(model)  # only LabelModel keeps one, which tells whether its fit had gold
    if model.uses_gold and (digest is None or digest.sample.gold is not None):
        sampled = mean + _held_out_deviations(model, source, gold, drawn)
    share, worth = regression_estimate(truth, sampled, weights[drawn], mean, len(proba))
    low, high = wilson(share, worth, level)
    return pd.DataFrame({"share": share, "low": low, "high": high}, pd.Index(schema.classes, name="class"))


def _held_out_deviations(
    model: VoteEstimator, source: Source, gold: np.ndarray, drawn: np.ndarray
) -> np.ndarray:
    """Return the drawn rows' probabilities, less their mean over all rows, by models that did not see their labels."""
    deviations, folds = np.empty((len(drawn), source.schema.n_classes)), np.arange(len(drawn)) % _FOLDS
    for fold in np.unique(folds):
        rows, others = drawn[folds == fold], gold.copy()
        others[rows] = -1
        with warnings.catch_warnings(action="ignore"):  # the user's own fit has given them
            refit = type(model)(**model.get_params(deep=False)).fit(source.labelled(others))
        proba = np.asarray(refit.predict_proba(source))
        deviations[folds == fold] = proba[rows] - proba.mean(axis=0)
    return deviations


def regression_estimate(
    truth: np.ndarray, proba: np.ndarray, weights: np.ndarray, mean_proba: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the shares, and for each the number of gold labels that would give it as well without a model.

    With means taken over the sample, share = mean(truth) + slope (mean_proba - mean(proba)), the slope
    being that of least squares. Its variance is that of the mean residual, widened for the error of the
    slope, plus that of `mean_proba` over its `n_rows`.
    """
    n, w = len(truth), weights / weights.sum()
    x, y, gap = proba - w @ proba, truth - w @ truth, mean_proba - w @ proba
    var_x, var_y = w @ x**2 + _ROUNDING, w @ y**2 + _ROUNDING
    slope = w @ (x * y) / var_x
    explained = slope**2 * var_x
    unseen = _UNSEEN_MISTAKES * explained / var_y * (w @ w) / n
    of_residuals = (w**2 @ (y - slope * x) ** 2 + unseen) * n / (n - 2)
    variance = of_residuals * (1 + gap**2 / var_x) + explained / n_rows
    share = np.maximum(w @ truth + slope * gap, 0)
    # A class that the sample lacks, or fills, shows no variance; the sample is worth its own size there.
    worth = np.divide(var_y, variance, out=np.full(len(share), 1 / (w @ w)), where=truth.std(axis=0) > 0)
    return share / share.sum(), np.minimum(worth, n_rows)


def draw_rows(model: VoteEstimator, L: Any, n: int = 100, *, random_state: Any = None) -> pd.Series:
    """Draw `n` rows to label for `class_shares`, the model's uncertain ones more often.

    Parameters
    ----------
    model : fitted estimator
    L : votes of shape (n_rows, m)
    n : int
    random_state : int or numpy.random.Generator, optional

    Returns
    -------
    Series
        Its index holds the rows' positions, in random order, and its values how many rows each stands for.

    Examples
    --------
    >>> from pgmws import LabelModel, synthetic
    >>> L, y, *_ = synthetic.independent(5000, 8, random_state=0)
    >>> model, gold = LabelModel().fit(L), np.full(5000, -1)
    >>> drawn = draw_rows(model, L, 100, random_state=0)
    >>> gold[drawn.index] = y[drawn.index]
    >>> class_shares(model, L, gold, weights=drawn).shape
    (2, 3)
    """
    import pandas as pd

    proba, rng = np.asarray(model.predict_proba(L)), generator(random_state)
    if not isinstance(n, int | np.integer) or not 0 < n <= len(proba):
        raise ValueError(f"n is the number of rows to draw, from 1 to {len(proba):,}, so it cannot be {n!r}.")
    # Neyman's allocation: a row's chance follows the standard deviation of its label.
    doubt = np.sqrt(np.maximum(1 - np.square(proba).sum(axis=1), _ROUNDING))
    chance = _inclusion_chances(_UNIFORM + (1 - _UNIFORM) * doubt / doubt.mean(), n)
    # Evenly spaced points along the summed chances hit each row with just its chance, and none twice.
    order = rng.permutation(len(proba))
    rows = rng.permutation(order[np.searchsorted(chance[order].cumsum()[:-1], np.arange(n) + rng.random())])
    return pd.Series(1 / chance[rows], pd.Index(rows, name="row"), name="weight")


def _inclusion_chances(sizes: np.ndarray, n: int) -> np.ndarray:
    """Return chances that add up to `n`, in proportion to `sizes` as far as none passes one."""
    largest_first = np.sort(sizes)[::-1]
    # If the i largest are certain, the others share n - i; the right i gives the largest scale.
    scales = (n - np.arange(n)) / largest_first[::-1].cumsum()[::-1][:n]
    return np.minimum(scales.max() * sizes, 1)


def _row_weights(weights: Any, n_rows: int) -> np.ndarray:
    if weights is None:
        return np.ones(n_rows)
    if hasattr(weights, "reindex") and weights.index.isin(range(n_rows)).all():
        weights = weights.reindex(range(n_rows), fill_value=0)
    weights = np.asarray(weights, float)
    if weights.shape != (n_rows,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            f"weights must be what draw_rows returned for these {n_rows:,} rows, or a number from 0 up for each."
        )
    return weights
