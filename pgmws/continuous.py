"""A label model for real-valued votes, such as scores, prices or ages (Shin et al. 2022)."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Self

import narwhals.stable.v2 as nw
import networkx as nx
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from pgmws._kernels.threads import row_blocks
from pgmws.data.grid import plain
from pgmws.estimators.moments.triplets import triplet_loadings
from pgmws.graph import as_graph, dependent_groups

_BLOCK_CELLS = 2**16  # votes in double precision at a time, or as many as there are pairs of LFs
_FEWEST_ROWS = 3  # any two points are perfectly correlated
_CONSTANT = 1e-12  # a spread this small beside the values is rounding error


class ContinuousLabelModel(RegressorMixin, BaseEstimator):
    """Combine real-valued votes into an estimate of the label, with its variance. NaN abstains.

    Parameters
    ----------
    graph : nx.Graph or list of edges, optional
        The LFs whose errors are correlated, by name or column index. Three independent groups must remain.
    mean, variance : float, optional
        Of the label; votes cannot tell its location or scale. By default the LFs that rise with the
        label are taken to be right on average, with a mean gain of 1 and a mean offset of 0.

    Attributes
    ----------
    gains_, offsets_ : ndarray of shape (m,)
        Each LF's slope and intercept. A constant or silent LF has gain 0 and is ignored.
    noise_covariance_ : ndarray of shape (m, m)
    mean_, variance_ : float
    graph_ : nx.Graph
    lf_names_ : tuple

    Notes
    -----
    The model is vote_j = offset_j + gain_j Y + noise_j, with noises that are independent of Y and across
    the graph's connected groups. For i, j and l in three groups, the correlation of vote i with Y is
    sqrt(R_ij R_il / R_jl), R being the votes' correlations; the median over triplets is taken. Predictions
    are the Gaussian posterior given the votes that a row has, and otherwise the best linear predictor.

    References
    ----------
    Shin et al. (2022), Universalizing weak supervision, ICLR.

    Examples
    --------
    >>> from pgmws.synthetic import continuous
    >>> planted = continuous(5_000, 6, coverage=0.8, random_state=0)
    >>> model = ContinuousLabelModel().fit(planted.L)
    >>> estimates, variances = model.predict(planted.L), model.predict_variance(planted.L)
    >>> model.score(planted.L, planted.y) > 0.85
    True
    """

    def __init__(
        self, graph: Any = None, *, mean: float | None = None, variance: float | None = None
    ) -> None:
        self.graph = graph
        self.mean = mean
        self.variance = variance

    def fit(self, L: Any, y: Any = None) -> Self:
        """Fit the model to an array or data frame of shape (n, m); `y` is ignored."""
        if self.variance is not None and not 0 < self.variance < np.inf:
            raise ValueError(f"variance must be a positive number, not {self.variance!r}.")
        if self.mean is not None and not np.isfinite(self.mean):
            raise ValueError(f"mean must be a finite number, not {self.mean!r}.")
        if isinstance(self.graph, str) or hasattr(self.graph, "fit"):
            raise ValueError(
                "The structure learners read class votes. Give graph as an nx.Graph or a list of edges."
            )
        values, names = _read(L)
        graph = as_graph(self.graph, names)
        number = {name: g for g, members in enumerate(nx.connected_components(graph)) for name in members}
        group = np.array([number[name] for name in names])
        means, spreads, correlation, overlaps = pairwise_correlation(values)
        together = group[:, None] == group
        linked = (correlation * ~together).any(axis=1)
        if (n_groups := len(set(group[linked]))) < 3:
            raise ValueError(
                f"Only {n_groups} independent group(s) of LFs vary on shared rows, and it takes three to tell "
                "signal from noise. Add LFs or rows, or remove edges."
            )
        typical_overlap = float(np.median(overlaps[(correlation != 0) & ~together]))
        loadings = triplet_loadings(correlation, group, typical_overlap, "median")
        noise = together * (overlaps >= _FEWEST_ROWS) * (correlation - np.outer(loadings, loadings))
        noise = _positive_definite(noise, group, overlaps.diagonal())

        slopes, rising = loadings * spreads, loadings > 0
        self.variance_ = float(slopes[rising].mean() ** 2 if self.variance is None else self.variance)
        self.gains_ = slopes / np.sqrt(self.variance_)
        self.mean_ = float(
            means[rising].sum() / self.gains_[rising].sum() if self.mean is None else self.mean
        )
        self.offsets_ = means - self.gains_ * self.mean_
        self.noise_covariance_ = noise * np.outer(spreads, spreads)
        self.graph_, self.lf_names_, self.n_features_in_ = graph, names, len(names)
        return self

    def predict(self, L: Any) -> np.ndarray:
        """Return E[Y | votes], shape (n,). A row without votes gets `mean_`."""
        return self._posterior(L)[0]

    def predict_variance(self, L: Any) -> np.ndarray:
        """Return Var(Y | votes), shape (n,), which depends on who votes and not on what."""
        return self._posterior(L)[1]

    def fit_predict(self, L: Any, y: Any = None) -> np.ndarray:
        return self.fit(L).predict(L)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.target_tags.required = True, False
        return tags

    def _posterior(self, L: Any) -> tuple[np.ndarray, np.ndarray]:
        if not hasattr(self, "gains_"):
            raise NotFittedError("This ContinuousLabelModel is not fitted yet. Call fit(L) first.")
        values, names = _read(L)
        order = _column_order(names, self.lf_names_)
        gains, noise = self.gains_, self.noise_covariance_
        heard = noise.diagonal() > 0
        lone_weights = gains / np.where(heard, noise.diagonal(), 1)
        position = {name: j for j, name in enumerate(self.lf_names_)}
        groups = [np.array([position[name] for name in members]) for members in dependent_groups(self.graph_)]
        groups = [members[heard[members]] for members in groups if heard[members].any()]
        mean, variance = np.empty(len(values)), np.empty(len(values))
        for rows in _chunks(values):
            centred = values[rows][:, order] - (self.offsets_ + gains * self.mean_)
            voting = ~np.isnan(centred)
            weights = voting * lone_weights
            for members in groups:
                block = noise[np.ix_(members, members)]
                weights[:, members] = _group_weights(voting[:, members], gains[members], block)
            variance[rows] = 1 / (1 / self.variance_ + weights @ gains)
            mean[rows] = self.mean_ + variance[rows] * np.einsum(
                "ij,ij->i", weights, np.where(voting, centred, 0)
            )
        return mean, variance


def pairwise_correlation(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each LF's mean and spread, and each pair's correlation on the rows it shares and their number.

    Standardising a pair on its own rows cancels most of the chance in which rows those are.
    """
    m = values.shape[1]
    # Shifting by each LF's largest vote keeps the sums of squares small.
    origin = np.nan_to_num(np.fmax.reduce(values, axis=0, dtype=float, initial=np.nan))
    overlaps, sums, squares, products = np.zeros((4, m, m))
    for rows in _chunks(values):
        voting = ~np.isnan(values[rows])
        shifted, voting = np.where(voting, values[rows] - origin, 0), voting.astype(float)
        overlaps += voting.T @ voting
        sums += shifted.T @ voting
        squares += np.square(shifted).T @ voting
        products += shifted.T @ shifted
    n = np.maximum(overlaps, 1)
    means, variances = sums / n, squares / n - np.square(sums / n)
    variances *= (overlaps >= _FEWEST_ROWS) & (variances > _CONSTANT * squares / n)
    scale = np.sqrt(variances) * np.sqrt(variances.T)
    correlation = (products / n - means * means.T) / np.where(scale > 0, scale, np.inf)
    return origin + means.diagonal(), np.sqrt(variances.diagonal()), correlation, overlaps


def _positive_definite(noise: np.ndarray, group: np.ndarray, n_votes: np.ndarray) -> np.ndarray:
    """Mend each group's block. A negative variance is sampling error, whose size the true one may have."""
    for g in range(group.max() + 1):
        block = np.ix_(group == g, group == g)
        variances, axes = np.linalg.eigh(noise[block])
        noise[block] = axes * np.maximum(np.abs(variances), 1 / max(n_votes[group == g].max(), 1)) @ axes.T
    return noise


def _group_weights(voting: np.ndarray, gains: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return inverse(noise) @ gains among the members that vote on each row, solving once for each such set."""
    packed = np.ascontiguousarray(np.packbits(voting, axis=1))
    _, first, which = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    weights = np.zeros((len(first), len(gains)))
    for row, voters in zip(weights, voting[first], strict=True):
        row[voters] = np.linalg.solve(noise[np.ix_(voters, voters)], gains[voters])
    return weights[which]


def _chunks(values: np.ndarray) -> list[slice]:
    m = values.shape[1]
    return row_blocks(len(values), m, max(_BLOCK_CELLS, m * m))


def _read(L: Any) -> tuple[np.ndarray, tuple[Hashable, ...]]:
    """Return the votes as numbers, which stay narrow if they are, and the LFs' names."""
    if sparse.issparse(L):
        raise ValueError(
            "In a sparse matrix a vote of 0 looks like an abstention. Give an array in which NaN abstains."
        )
    names: tuple[Hashable, ...] = ()
    try:
        if nw.dependencies.is_into_dataframe(L):
            frame = nw.from_native(L, eager_only=True)
            names = tuple(map(plain, frame.columns))
            L = np.column_stack([_numbers(column) for column in frame.iter_columns()])
        is_ready = type(L) is np.ndarray and L.dtype.kind in "biuf"
        values: np.ndarray = L if is_ready else np.ma.filled(np.ma.asarray(L, float), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"L must be a table of numbers, in which NaN or None abstains ({error}).") from None
    if values.ndim != 2 or not values.shape[1]:
        raise ValueError(
            f"L must have one row for each item and one column for each LF, but its shape is {values.shape}."
        )
    names = names or tuple(range(values.shape[1]))
    if any(np.isinf(values[rows]).any() for rows in _chunks(values)):
        i, j = np.argwhere(np.isinf(values))[0]
        raise ValueError(
            f"LF {names[j]!r} votes {values[i, j]} in row {i}. Use a finite number, or NaN to abstain."
        )
    return values, names


def _numbers(column: nw.Series[Any]) -> np.ndarray:
    is_plain = column.dtype.is_integer() or column.dtype.is_float()
    return (column if is_plain else column.cast(nw.Float64)).to_numpy()


def _column_order(names: tuple[Hashable, ...], fitted: tuple[Hashable, ...]) -> list[int]:
    """Return where each fitted LF is: by name if both sides have names, and otherwise by position."""
    numbered = tuple(range(len(fitted)))
    if len(names) != len(fitted):
        raise ValueError(f"L has {len(names)} LFs (columns), but {len(fitted)} are expected, as in the fit.")
    if numbered in (names, fitted):
        return list(numbered)
    if absent := [name for name in fitted if name not in names]:
        raise ValueError(f"L lacks the fitted LF {absent[0]!r}. Add its column, with NaN where it abstains.")
    return [names.index(name) for name in fitted]
