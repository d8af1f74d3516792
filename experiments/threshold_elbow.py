"""As the threshold falls the edge count is flat and then explodes, and the elbow keeps most of the gain.

`PseudoLikelihood` scores the pairs once, and `FactorGraph` is fitted with the pairs above each threshold and, as in
the paper, equal classes. Top: 25 planted LFs, 14 of them in cliques of 5, 4, 3 and 2, on 5,000 rows. Bottom: the CDR
rules, scored by F1. The scores are on another scale than the paper's ε, so the thresholds do not compare.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.checks import Check
from experiments.harness.drawing import curves, panels, published, reference
from experiments.harness.run import MissingData, Rows, Run
from experiments.harness.settings import BALANCED, cliques
from experiments.harness.vote_sets import VoteSet
from pgmws.estimators import FactorGraph, VoteEstimator
from pgmws.structure import PseudoLikelihood

SOURCE = "Ratner et al. 2018, Figure 5"
SIZES = [5, 4, 3, 2]
THRESHOLDS = [0.015, 0.025, 0.04, 0.06, 0.1, 0.15, 0.25, 0.5]


def along(thresholds: list[float], L: Any, score: Callable[[VoteEstimator], float], seed: int) -> Rows:
    learner = PseudoLikelihood(threshold="elbow").fit(L)
    fitted = cache(lambda edges: score(FactorGraph(class_balance=BALANCED, graph=edges, random_state=seed)))
    points = [("sweep", threshold) for threshold in thresholds] + [
        ("elbow", learner.threshold_),
        ("none", np.inf),
    ]
    for point, threshold in points:
        edges = tuple(learner.graph_at(threshold).edges)
        yield {"point": point, "threshold": threshold, "edges": len(edges), "score": fitted(edges)}


def planted_trial(thresholds: list[float], data: str, seed: int) -> Rows:
    L, y, *_ = cliques(5_000, 25, SIZES, seed)
    return along(thresholds, L, lambda model: 100 * model.fit(L).score(L, y), seed)


def real_trial(thresholds: list[float], cdr: VoteSet, data: str, seed: int) -> Rows:
    return along(thresholds, cdr.votes, cdr.score, seed)


def measure(run: Run) -> pd.DataFrame:
    thresholds = run.pick(THRESHOLDS, tiny=[0.1, 0.5])
    tables = [run.grid(partial(planted_trial, thresholds), data=["planted"], seed=run.seeds(quick=3))]
    with suppress(MissingData):  # the verdicts say that CDR was skipped
        cdr = VoteSet(run.file("votes/rules/cdr.npz"))
        tables.append(
            run.grid(partial(real_trial, thresholds, cdr), data=["CDR"], seed=run.seeds(2, quick=1))
        )
    return pd.concat(tables)


def draw(results: pd.DataFrame) -> Figure:
    figure, axes = panels(2, results["data"].nunique(), height=2.9)
    for (data, rows), (left, right) in zip(
        results.groupby("data", sort=False), axes.reshape(-1, 2), strict=True
    ):
        swept, at = rows.query("point == 'sweep'"), rows.groupby("point").mean(numeric_only=True)
        ends = [swept["threshold"].min(), swept["threshold"].max()]
        metric = "F1, %" if data == "CDR" else "Label accuracy, %"
        for ax, column, label in ((left, "edges", "Edges"), (right, "score", metric)):
            curves(ax, swept, "threshold", column, "data", log="x", xlabel="Threshold", ylabel=label)
            published(ax, at.loc["elbow", "threshold"], at.loc["elbow", column], "the elbow")
        right.ticklabel_format(axis="y", useOffset=False)
        reference(right, ends, [at.loc["none", "score"]] * 2, "no edges")
        if data == "planted":
            reference(left, ends, [sum(size * (size - 1) / 2 for size in SIZES)] * 2, "true edges")
    return figure


def gains(rows: pd.DataFrame) -> tuple[float, float]:
    """Return the gain over no edges at the elbow, and at the best threshold."""
    at, swept = (
        rows.groupby("point")["score"].mean(),
        rows.query("point == 'sweep'").groupby("threshold")["score"],
    )
    return at["elbow"] - at["none"], max(swept.mean().max(), at["elbow"]) - at["none"]


def judge(results: pd.DataFrame) -> list[Check]:
    planted, cdr = results.query("data == 'planted'"), results.query("data == 'CDR'")
    counts = planted.query("point == 'sweep'").groupby("threshold")["edges"].mean()
    at_elbow, (kept, best) = planted.query("point == 'elbow'")["edges"].mean(), gains(planted)
    checks = [
        Check(
            "Below the elbow the count of planted edges at least doubles.",
            "flat, then explodes",
            f"{at_elbow:.0f} edges at the elbow, {counts.iloc[0]:.0f} at the lowest threshold",
            counts.iloc[0] >= 2 * at_elbow,
        ),
        Check(
            "The elbow keeps three quarters of the best gain in accuracy.",
            "most of the gain (Spouses: within 1 F1 of the best)",
            f"{kept:+.2f} of {best:+.2f} points",
            best > 0 and kept >= 0.75 * best,
        ),
    ]
    claim = "On CDR the elbow's edges raise F1 by at least half the published gain."
    if cdr.empty:
        return [*checks, Check(claim, "+0.7", "skipped", None, "The data folder has no votes/rules/cdr.npz.")]
    kept, best = gains(cdr)
    why = "These are WRENCH's copies of the rules, on all splits, and the learner is not the paper's own program."
    return [
        *checks,
        Check(claim, "+0.7", f"{kept:+.1f}; {best:+.1f} at the best threshold", kept >= 0.35, why),
    ]
