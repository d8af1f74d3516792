"""Without any gold label, each estimator's error falls as the square root of the number of rows.

Ten independent binary LFs have accuracies uniform on (0.6, 0.9) and a coverage of 0.7. The class balance is given.
"""

import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.checks import Check, listing, means, near, slope
from experiments.harness.drawing import curves, panels, rate
from experiments.harness.run import Rows, Run
from experiments.harness.settings import BALANCED, independent, signed_error
from pgmws import LabelModel
from pgmws.estimators import EM, FactorGraph, InverseCovariance, Spectral, Triplets

SOURCE = "Ratner et al. 2019, synthetic study; Fu et al. 2020, Theorem 1"
N_LFS = 10
SIZES = [1_000, 3_000, 10_000, 30_000, 100_000]
ESTIMATORS = [Triplets, InverseCovariance, EM, Spectral, FactorGraph, LabelModel]


def trial(n: int, seed: int) -> Rows:
    planted = independent(n, N_LFS, seed)
    for estimator in ESTIMATORS:
        model = estimator(class_balance=BALANCED, random_state=seed).fit(planted.L)
        yield {"method": estimator.__name__, "error": signed_error(model.accuracies_, planted)}


def measure(run: Run) -> pd.DataFrame:
    return run.grid(trial, n=run.pick(SIZES, tiny=SIZES[:2]), seed=run.seeds(quick=8))


def draw(results: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, width=5.5, height=3.8)
    curves(ax, results, "n", "error", log="xy")
    rate(ax, means(results, "error", "n")["EM"])
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    errors = means(results, "error", "n")
    slopes, level = errors.apply(slope), errors.loc[3_000]
    return [
        Check(
            "Every estimator's error has a slope of -0.5 ± 0.1 in n.",
            "-0.5",
            listing(slopes, ".2f"),
            all(near(value, -0.5, 0.1) for value in slopes),
        ),
        Check(
            "At 3,000 rows every error is 0.015 ± 0.005.",
            "expected: about 0.015",
            listing(level, ".4f"),
            all(near(value, 0.015, 0.005) for value in level),
        ),
    ]
