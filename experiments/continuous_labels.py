"""On real-valued votes the label model beats the mean of the votes, and nears the Bayes error.

The label is normal with mean 1 and variance 4, which the model is given. Each LF reports it with a gain uniform on
(0.5, 1.5) and a noise whose standard deviation is uniform on (0.5, 3).
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.checks import Check, listing, means
from experiments.harness.drawing import curves, panels, reference
from experiments.harness.run import Rows, Run
from pgmws import ContinuousLabelModel, synthetic

SOURCE = "Shin et al. 2022, regression study"
N_LFS = [3, 5, 10, 20]
SIZES = [30, 100, 1_000, 10_000]
MODEL, MEAN, BAYES = "ContinuousLabelModel", "mean of the votes", "Bayes error"


def trial(m: int, n: int, seed: int) -> Rows:
    planted = synthetic.continuous(
        n, m, mean=1, variance=4, gain=(0.5, 1.5), noise=(0.5, 3), random_state=seed
    )
    model = ContinuousLabelModel(mean=planted.mean, variance=planted.variance).fit(planted.L)
    for method, estimate in {MODEL: model.predict(planted.L), MEAN: planted.L.mean(axis=1)}.items():
        yield {"method": method, "mse": np.mean((estimate - planted.y) ** 2)}
    yield {"method": BAYES, "mse": planted.oracle()[1].mean()}


def measure(run: Run) -> pd.DataFrame:
    n_lfs, sizes = run.pick(N_LFS, tiny=[3, 10]), run.pick(SIZES, tiny=[100, 1_000])
    return run.grid(trial, m=n_lfs, n=sizes, seed=run.seeds(40, quick=20))


def draw(results: pd.DataFrame) -> Figure:
    figure, (left, right) = panels(2)
    most = results["n"].max()
    for ax, x, held, title in (
        (left, "m", f"n == {most}", f"{most:,} rows"),
        (right, "n", "m == 10", "10 LFs"),
    ):
        rows = results.query(held)
        curves(
            ax, rows[rows["method"] != BAYES], x, "mse", log="xy", title=title, ylabel="Mean squared error"
        )
        floor = means(rows, "mse", x)[BAYES]
        reference(ax, floor.index, floor, BAYES)
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    most = results["n"].max()
    errors = means(results[results["n"] == most], "mse", "m").add_suffix(" LFs:", axis=0)
    to_mean, to_bayes = errors[MODEL] / errors[MEAN], errors[MODEL] / errors[BAYES]
    return [
        Check(
            f"On {most:,} rows its error is below that of the mean of the votes, for every m.",
            "below",
            f"ratio at {listing(to_mean, '.2f')}",
            bool((to_mean < 1).all()),
        ),
        Check(
            "It is within 5% of the Bayes error, τ² − aᵀΣ⁻¹a.",
            "expected: approaches it",
            f"ratio at {listing(to_bayes)}",
            bool((to_bayes < 1.05).all()),
        ),
    ]
