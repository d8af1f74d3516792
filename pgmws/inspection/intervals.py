"""Intervals for the accuracies and the class balance."""

from __future__ import annotations

import warnings
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pgmws.data.votes import Votes
from pgmws.estimators import EM, VoteEstimator
from pgmws.inspection.bound import shares_of
from pgmws.inspection.digest import SAMPLE_ROWS, verdict_of
from pgmws.inspection.errors import sampling_errors
from pgmws.inspection.information import efficiencies
from pgmws.model.fit import Fit
from pgmws.model.inference import sample
from pgmws.model.params import Params
from pgmws.model.statistics import expected_counts
from pgmws.pruning import prune

# A refuted model has a bias that no number of rows removes. On real votes it is about 0.07, which is
# the sampling error of this many labelled ones.
_MOST_IF_REFUTED = 30
_MOST_SIMULATED_CELLS = 2**23  # a fraction of a second's drawing
_REFIT_PASSES = 30  # from a start that is already close


class Intervals(NamedTuple):
    """Intervals for some shares, with the number of labelled trials that would give the same."""

    low: np.ndarray
    high: np.ndarray
    worth: np.ndarray


def wilson(share: np.ndarray, n: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return Wilson's interval for a share seen in `n` trials, which is (0, 1) without any."""
    if not 0 < level < 1:
        raise ValueError(f"level is the interval's probability, such as 0.95, so it cannot be {level!r}.")
    z2 = NormalDist().inv_cdf((1 + level) / 2) ** 2
    share = np.clip(share, 0, 1)
    centre, half = share * n + z2 / 2, np.sqrt(z2 * (share * (1 - share) * n + z2 / 4))
    return np.clip((centre - half) / (n + z2), 0, share), np.clip((centre + half) / (n + z2), share, 1)


def intervals(model: VoteEstimator, rows: Votes | None, level: float) -> tuple[Intervals, Intervals]:
    """Return intervals for the accuracies and for the balance, from a weighted sample or from simulated rows."""
    fit = model.fitted()
    params, m = fit.params, len(fit.state_counts)
    if rows is None:
        rows, _ = sample(params, min(SAMPLE_ROWS, _MOST_SIMULATED_CELLS // m), np.random.default_rng(0))
    rows = replace(rows, weights=rows.row_weights * fit.state_counts[0].sum() / rows.total_weight)
    shift = np.zeros_like(shares := shares_of(params))
    if verdict_of(fit) is None:
        _, bias, variances = sampling_errors(model, rows)
        errors = np.sqrt(np.maximum(variances, 1e-24))
        worth = np.maximum(shares * (1 - shares), errors) / errors**2  # an estimate of 1 is not that sure
        return _spanning(shares, -bias, worth, worth, m, level)
    if _has_untabled_edges(fit):
        params, shift = _refit_with_edges(model, rows)
    trials = np.append(fit.state_counts[:, 1:].sum(axis=1), np.full(rows.n_classes, rows.total_weight))
    worth = trials * efficiencies(params, rows, trials[:m], known_balance=model.class_balance is not None)
    width = (
        worth
        if (verdict := verdict_of(fit)) is None or verdict.trust > 0.5
        else worth / (1 + worth / _MOST_IF_REFUTED)
    )
    return _spanning(shares, shift, width, worth, m, level)


def _spanning(
    shares: np.ndarray, shift: np.ndarray, width: np.ndarray, worth: np.ndarray, m: int, level: float
) -> tuple[Intervals, Intervals]:
    """Return intervals that hold both the estimates and where `shift` moves them, split after the m LFs."""
    low, _ = wilson(shares + np.minimum(shift, 0), width, level)
    _, high = wilson(shares + np.maximum(shift, 0), width, level)
    return Intervals(low[:m], high[:m], worth[:m]), Intervals(low[m:], high[m:], worth[m:])


def _has_untabled_edges(fit: Fit) -> bool:
    component = dict(zip(fit.params.schema.names, fit.params.tree.component_of_lf, strict=True))
    return any(component[a] != component[b] for a, b in fit.graph.edges)


def _refit_with_edges(model: VoteEstimator, rows: Votes) -> tuple[Params, np.ndarray]:
    """Return a fit with a table for each clique, and how far it moves the estimates on these rows.

    Dependent LFs that only share their weight predict well, but leave a bias that the intervals must span.
    """
    fit = model.fitted()
    graph, _ = prune(fit.graph, rows.schema, min_groups=1)
    balance = None if model.class_balance is None else fit.params.class_balance
    with warnings.catch_warnings(action="ignore"):  # they would be about a fit that the user never sees
        refit = EM(class_balance=balance, graph=graph, max_iter=_REFIT_PASSES).fit(rows, start=model).fitted()
    before, after = (
        Params.from_weights(rows.schema, each.tree, *expected_counts(rows, each)[:2])
        for each in (fit.evidence, refit.evidence)
    )
    return refit.params, shares_of(after) - shares_of(before)
