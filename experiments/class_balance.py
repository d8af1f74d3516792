"""The class balance can be estimated from the votes alone.

Ten independent LFs vote on two or three classes. One class has a share of 0.05 to 0.5, and the others split the rest.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.checks import Check, listing, near, slope
from experiments.harness.drawing import curves, panels, rate, reference
from experiments.harness.run import Rows, Run
from experiments.harness.settings import independent
from pgmws.estimators import estimate_balance

SOURCE = "Ratner et al. 2019, appendix"
N_LFS = 10
SHARES = [0.05, 0.1, 0.2, 0.35, 0.5]
SIZES = [1_000, 3_000, 10_000, 30_000, 100_000]


def trial(k: int, share: float, n: int, seed: int) -> Rows:
    balance = [share] + [(1 - share) / (k - 1)] * (k - 1)
    planted = independent(n, N_LFS, seed, n_classes=k, class_balance=balance)
    yield {"estimate": estimate_balance(planted.L, n_classes=k)[0]}


def measure(run: Run) -> pd.DataFrame:
    shares, sizes = run.pick(SHARES, tiny=[0.2]), run.pick(SIZES, tiny=[1_000, 10_000])
    return run.grid(trial, k=[2, 3], share=shares, n=sizes, seed=run.seeds(30))


def errors(results: pd.DataFrame, *by: str) -> pd.Series:
    """Return the root mean square error of the share, for each number of classes and each of `by`."""
    squares = results.assign(rmse=(results["estimate"] - results["share"]) ** 2)
    return np.sqrt(squares.groupby(["k", *by])["rmse"].mean())


def draw(results: pd.DataFrame) -> Figure:
    figure, (left, right) = panels(2)
    results = results.assign(k=results["k"].map("{} classes".format))
    smallest = results[results["n"] == SIZES[0]]
    curves(left, smallest, "share", "estimate", "k", xlabel="True share", ylabel="Estimated share")
    left.set_title(f"{SIZES[0]:,} rows")
    reference(left, [0, 0.5], [0, 0.5], "the truth")
    curves(
        right,
        errors(results, "n", "seed").reset_index(),
        "n",
        "rmse",
        "k",
        log="xy",
        ylabel="RMSE of the share",
    )
    rate(right, errors(results, "n")["2 classes"])
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    rmse = errors(results, "n").unstack("k").add_suffix(" classes")
    slopes, binary = rmse.apply(slope), rmse.loc[10_000, "2 classes"]
    wild = ((results["estimate"] - results["share"]).abs() > 0.5).sum()
    return [
        Check(
            "With two classes and 10,000 rows the RMSE is below 0.01.",
            "expected: below 0.01",
            f"{binary:.4f}",
            binary < 0.01,
        ),
        Check(
            "The error has a slope of -0.5 ± 0.1 in n, for two classes and for three.",
            "expected: -0.5",
            listing(slopes.add_suffix(":"), ".2f"),
            all(near(value, -0.5, 0.1) for value in slopes),
            f"{wild} estimates take the rare class for the common one, and outweigh the rest."
            if wild
            else "",
        ),
    ]
