"""A weighted vote gains most over majority vote when rows have a few votes each.

From 1 to 500 independent LFs of coverage 0.1 vote on 1,000 rows, with log-odds weights uniform on (0.5, 1.5). The
learned weights are those of one-coin EM. On the left a tied majority counts as wrong, as in the paper; on the right
it earns half, which removes most of the advantage.
"""

import warnings

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import expit, logit

from experiments.harness.checks import Check, means, near
from experiments.harness.drawing import curves, panels, published
from experiments.harness.run import Rows, Run
from experiments.harness.settings import BALANCED, independent
from pgmws.advantage import advantage_bound, modeling_advantage, published_bound
from pgmws.estimators import EM

SOURCE = "Ratner et al. 2018, Figure 4"
N_ROWS = 1_000
COVERAGE = 0.1
N_LFS = [1, 2, 5, 10, 15, 20, 30, 50, 100, 200, 500]
OPTIMAL, LEARNED, CORRECTED, PRINTED = "true weights", "learned weights", "corrected bound", "printed bound"


def trial(m: int, seed: int) -> Rows:
    weights = np.random.default_rng([seed, m]).uniform(0.5, 1.5, m)
    L, y, *_ = independent(N_ROWS, m, seed, accuracy=expit(weights), coverage=COVERAGE)
    with warnings.catch_warnings(action="ignore" if m < 3 else "default"):  # the prior decides, as intended
        model = EM(2, BALANCED, one_coin=True, abstention="missing").fit(L)
    for method, each in {OPTIMAL: weights, LEARNED: logit(model.accuracies_)}.items():
        wrong, half = modeling_advantage(L, y, each), modeling_advantage(L, y, each, ties="half")
        yield {"method": method, "ties_wrong": wrong, "ties_half": half}
    yield {
        "method": CORRECTED,
        "ties_wrong": advantage_bound(L),
        "ties_half": advantage_bound(L, ties="half"),
    }
    yield {"method": PRINTED, "ties_wrong": published_bound(L)}


def measure(run: Run) -> pd.DataFrame:
    return run.grid(trial, m=run.pick(N_LFS, tiny=[1, 20, 100]), seed=run.seeds(40, quick=10))


def draw(results: pd.DataFrame) -> Figure:
    figure, (left, right) = panels(2)
    for ax, column, title in (
        (left, "ties_wrong", "A tie is wrong"),
        (right, "ties_half", "A tie earns half"),
    ):
        curves(
            ax, results.dropna(subset=column), "m", column, log="x", title=title, ylabel="Gain in accuracy"
        )
    published(left, 25, 0.08, "expected peak")
    right.sharey(left)
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    gains = means(results, "ties_wrong", "m")
    best, half = gains[OPTIMAL], means(results, "ties_half", "m")[OPTIMAL]
    room = gains[CORRECTED] - best
    below = gains.index[gains[PRINTED] < best].tolist()
    return [
        Check(
            "The advantage peaks at 0.08 ± 0.015, between 15 and 30 LFs.",
            "a peak at middle density; expected: 0.08 at 20 to 30",
            f"{best.max():.3f} at {best.idxmax()} LFs ({half.max():.3f} if ties earn half)",
            near(best.max(), 0.08, 0.015) and 15 <= int(best.idxmax()) <= 30,
        ),
        Check(
            "It is below 0.01 at both ends.",
            "near 0",
            f"{best.iloc[0]:.3f} and {best.iloc[-1]:.3f}",
            max(best.iloc[0], best.iloc[-1]) < 0.01,
        ),
        Check(
            "The bound printed in the paper stays above the advantage.",
            "an upper bound; expected: below it up to 20 LFs",
            f"below it at m = {', '.join(map(str, below))}" if below else "never below it",
            not below,
            "The printed formula skips tied rows, which are most of the advantage at low density.",
        ),
        Check(
            "The corrected bound stays above it, within 0.001 for sampling noise.",
            "expected: an upper bound",
            f"its least margin is {room.min():+.4f}",
            room.min() >= -0.001,
        ),
    ]
