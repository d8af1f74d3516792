"""More LFs lower each LF's error to a floor that the rows set, and keep raising label accuracy.

From 3 to 50 independent binary LFs vote on 5,000 rows. The class balance is given. The floor is the error that
remains when the true labels are known.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.checks import Check, listing, means, near
from experiments.harness.drawing import curves, panels, published, reference
from experiments.harness.run import Rows, Run
from experiments.harness.settings import BALANCED, independent, signed_error
from pgmws.comparison import label_accuracy
from pgmws.estimators import EM, InverseCovariance, MajorityVote, Triplets

SOURCE = "Ratner et al. 2019; Fu et al. 2020"
N_ROWS = 5_000
N_LFS = [3, 5, 7, 10, 20, 50]
ESTIMATORS = [Triplets, InverseCovariance, EM, MajorityVote]
EXPECTED = {3: 0.04, 50: 0.011}


def trial(m: int, seed: int) -> Rows:
    planted = independent(N_ROWS, m, seed)
    L, y = planted.L, planted.y
    for estimator in ESTIMATORS:
        model = estimator(class_balance=BALANCED, random_state=seed).fit(L)
        error, accuracy = signed_error(model.accuracies_, planted), label_accuracy(model.predict_proba(L), y)
        yield {"method": estimator.__name__, "error": error, "accuracy": accuracy}
    counted = np.equal(L, y[:, None]).sum(axis=0) / (L >= 0).sum(axis=0)
    floor, best = signed_error(counted, planted), label_accuracy(planted.oracle(), y)
    yield {"method": "oracle", "error": floor, "accuracy": best}


def measure(run: Run) -> pd.DataFrame:
    return run.grid(trial, m=run.pick(N_LFS, tiny=list(EXPECTED)), seed=run.seeds(40, quick=10))


def draw(results: pd.DataFrame) -> Figure:
    figure, (left, right) = panels(2)
    fitted, oracle = results.query("method != 'oracle'"), results.query("method == 'oracle'").groupby("m")
    curves(left, fitted, "m", "error", log="xy")
    reference(left, list(oracle.groups), oracle["error"].mean(), "true labels known")
    published(left, list(EXPECTED), list(EXPECTED.values()), "expected of Triplets")
    curves(right, fitted, "m", "accuracy", log="x")
    reference(right, list(oracle.groups), oracle["accuracy"].mean(), "true parameters known")
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    errors, accuracies = means(results, "error", "m")["Triplets"], means(results, "accuracy", "m")
    return [
        Check(
            "The triplet error falls from 0.04 at 3 LFs to 0.011 at 50, each within a quarter.",
            "expected: 0.04 and 0.011",
            f"{errors[3]:.4f} and {errors[50]:.4f}",
            all(near(errors[m], value, value / 4) for m, value in EXPECTED.items()),
            "With three LFs there is one triplet, and its error varies widely with the accuracies drawn.",
        ),
        Check(
            "Every estimator's label accuracy rises with each step in m.",
            "rises",
            f"at 3 LFs: {listing(accuracies.loc[3])}; at 50: {accuracies.loc[50].min():.3f} or more",
            bool((accuracies.diff().iloc[1:] > 0).all(axis=None)),
        ),
    ]
