"""The pseudo-likelihood recovers the exact graph once the rows reach a multiple of log m.

All LFs have an accuracy weight of 1, and two pairs have a correlation weight of 0.25. There are n = 1500 γ ln m
rows. Both learners run at their default thresholds, which come from the data.
"""

from math import log

import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.checks import Check, listing, means
from experiments.harness.drawing import curves, panels, published
from experiments.harness.run import Rows, Run
from experiments.harness.settings import bach
from pgmws.structure import PseudoLikelihood, ScoreTest, edge_scores

SOURCE = "Bach et al. 2017, section 5.1"
N_LFS = [25, 50, 75, 100]
GAMMAS = [0.1, 0.3, 0.5, 0.75, 1.0, 1.5]
LEARNERS = [PseudoLikelihood, ScoreTest]
EXPECTED = {"PseudoLikelihood": {0.5: 0.65, 1.0: 0.95}, "ScoreTest": {0.5: 0.63, 1.0: 0.97}}  # at 25 LFs


def trial(m: int, gamma: float, seed: int) -> Rows:
    planted = bach(round(750 * gamma * 2 * log(m)), m, seed)  # an LF is in at most 2 factors
    for learner in LEARNERS:
        exact = edge_scores(learner().fit(planted.L).graph_, planted.graph).exact
        yield {"method": learner.__name__, "exact": int(exact)}


def measure(run: Run) -> pd.DataFrame:
    sizes, gammas = run.pick(N_LFS, tiny=[25]), run.pick(GAMMAS, tiny=[0.5, 1.0])
    return run.grid(trial, m=sizes, gamma=gammas, seed=run.seeds(100, quick=20))


def draw(results: pd.DataFrame) -> Figure:
    figure, axes = panels(2)
    for ax, (method, expected) in zip(axes, EXPECTED.items(), strict=True):
        rows = results[results["method"] == method].assign(m=results["m"].map("{} LFs".format))
        curves(ax, rows, "gamma", "exact", "m", title=method, xlabel="Sample size, γ", ylim=(-0.03, 1.03))
        published(ax, list(expected), list(expected.values()), "expected at 25 LFs")
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    rates = {str(method): means(rows, "exact", "gamma", "m") for method, rows in results.groupby("method")}
    ours, n_trials = rates["PseudoLikelihood"], results["seed"].nunique()
    widest, allowed = (ours.max(axis=1) - ours.min(axis=1)).max(), 2 / n_trials**0.5
    return [
        Check(
            f"The curves for all m coincide, within {allowed:.2f}: four standard errors of a share of {n_trials} trials.",
            "they coincide",
            f"the widest gap is {widest:.2f}",
            widest <= allowed,
        ),
        *(
            Check(
                f"{method} is exact in 85% of trials at γ = 1, for every m.",
                f"near 1; expected at 25 LFs: {expected[1.0]} ({expected[0.5]} at γ = 0.5)",
                f"{listing(rates[method].loc[1.0].add_suffix(' LFs:'), '.2f')} ({rates[method].loc[0.5, 25]:.2f} at γ = 0.5)",
                bool((rates[method].loc[1.0] >= 0.85).all()),
                "The default threshold holds the chance of any false edge to 1%, so it misses weak edges first.",
            )
            for method, expected in EXPECTED.items()
        ),
    ]
