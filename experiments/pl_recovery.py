"""The pseudo-likelihood recovers the exact graph once the rows reach a multiple of log m.

All LFs have an accuracy weight of 1, and two pairs have a correlation weight of 0.25. There are n = 1500 γ ln m
rows. Both learners run at their default thresholds, which come from the data.
"""

from math import log

import pandas as pd
from matplotlib.figure import Figure

from pgmws.experiments.claims import Claim, jackknife, means, own_check, paper_claim, size_needed
from pgmws.experiments.drawing import curves, panels
from pgmws.experiments.setups import Grid, Rows, bach
from pgmws.structure import PseudoLikelihood, ScoreTest, edge_scores

SOURCE = "Bach et al. 2017, section 5.1"
QUICK = {"m": (25, 100), "trials": 10}
TINY = {"m": (10, 25), "gamma": (0.1, 1.5), "trials": 2}
LEARNERS = [PseudoLikelihood, ScoreTest]


def trial(m: int, gamma: float, seed: int) -> Rows:
    planted = bach(round(750 * gamma * 2 * log(m)), m, seed)  # an LF is in at most 2 factors
    for learner in LEARNERS:
        exact = edge_scores(learner().fit(planted.L).graph_, planted.graph).exact
        yield {"method": learner.__name__, "exact": int(exact)}


def measure(
    grid: Grid,
    *,
    m: tuple[int, ...] = (25, 50, 75, 100),
    gamma: tuple[float, ...] = (0.15, 0.3, 0.45, 0.65, 1.0, 1.5),
    trials: int = 60,
) -> pd.DataFrame:
    return grid(trial, m=m, gamma=gamma, seed=range(trials))


def draw(results: pd.DataFrame) -> Figure:
    figure, axes = panels(2)
    named = results.assign(m=results["m"].map("{} LFs".format))
    for ax, (method, rows) in zip(axes, named.groupby("method", sort=False), strict=True):
        curves(ax, rows, "gamma", "exact", "m", title=method, xlabel="Sample size, γ", ylim=(-0.03, 1.03))
    return figure


def judge(results: pd.DataFrame) -> list[Claim]:
    def needed(table: pd.DataFrame, method: str) -> pd.Series:
        return means(table[table["method"] == method], "exact", "gamma", "m").apply(size_needed)

    def growth(table: pd.DataFrame) -> pd.Series:
        gammas = needed(table, "PseudoLikelihood")
        return gammas.iloc[1:] / gammas.iloc[0]

    ratios = jackknife(results, growth)
    rival = jackknife(
        results, lambda table: (needed(table, "ScoreTest") / needed(table, "PseudoLikelihood")).mean()
    )
    return [
        paper_claim(
            "The curves coincide: for every m, the γ at which recovery sets in is 0.75 to 1.33 times that for the fewest LFs.",
            "they coincide",
            f"{ratios:.2f}",
            ratios.within(3 / 4, 4 / 3),
        ),
        own_check("`ScoreTest` needs at most a quarter more rows.", f"{rival:.2f} times", rival.below(1.25)),
    ]
