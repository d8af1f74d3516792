"""A classifier trained on probabilistic labels improves with unlabelled rows at the rate that gold labels give.

Twenty Gaussian features have class means two standard deviations apart, and ten independent LFs of coverage 0.3
vote. Logistic regression learns from EM's probabilities, from the majority vote, or from gold. Its test error is
exact, since the classes are Gaussian and the classifier is linear.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtr

from experiments.harness.checks import Check, listing, means, near, slope
from experiments.harness.drawing import curves, panels, rate, reference
from experiments.harness.run import Rows, Run
from experiments.harness.settings import BALANCED, independent
from pgmws import EndModel
from pgmws.estimators import EM, MajorityVote

SOURCE = "Ratner et al. 2018, section 2.3; Ratner et al. 2019"
SIZES = [100, 300, 1_000, 3_000, 10_000, 30_000, 100_000]
N_FEATURES = 20
CENTRES = np.outer([-1, 1], np.full(N_FEATURES, N_FEATURES**-0.5))  # of the two classes
BAYES_ERROR = ndtr(-1)
SOFT, VOTE, GOLD = "probabilistic labels", "majority vote", "gold labels"


def exact_error(model: EndModel) -> float:
    (linear,) = model.estimators_
    margins = np.array([-1, 1]) * linear.decision_function(CENTRES) / np.linalg.norm(linear.coef_)
    return float(ndtr(-margins).mean())


def trial(n: int, seed: int) -> Rows:
    L, y, *_ = independent(n, 10, seed, coverage=0.3)
    X = CENTRES[y] + np.random.default_rng([seed, n]).standard_normal((n, N_FEATURES))
    soft = EM(class_balance=BALANCED).fit(L)
    fits = {
        SOFT: EndModel().fit(X, soft.predict_proba(L), soft.covered(L)),
        VOTE: EndModel().fit(X, MajorityVote().fit_predict(L)),
        GOLD: EndModel().fit(X, y),
    }
    for method, model in fits.items():
        yield {"method": method, "test_error": exact_error(model), "excess": exact_error(model) - BAYES_ERROR}


def measure(run: Run) -> pd.DataFrame:
    return run.grid(trial, n=run.pick(SIZES, tiny=[1_000, 3_000]), seed=run.seeds(quick=4))


def draw(results: pd.DataFrame) -> Figure:
    figure, (left, right) = panels(2)
    excess = means(results, "excess", "n")
    curves(left, results, "n", "test_error", log="x", ylabel="Test error")
    reference(left, excess.index, [BAYES_ERROR] * len(excess), "Bayes error")
    curves(right, results, "n", "excess", log="xy", ylabel="Test error above the Bayes error")
    rate(right, excess[GOLD], -1)
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    excess = means(results, "excess", "n")
    slopes, last = excess.loc[1_000:].apply(slope), excess.iloc[-1]
    return [
        Check(
            "From 1,000 rows the excess error falls with the same slope from probabilistic and gold labels, within 0.15.",
            "the same rate",
            listing(slopes, ".2f"),
            near(slopes[SOFT], slopes[GOLD], 0.15),
        ),
        Check(
            "At the most rows their test errors are within 0.002.",
            "approaches the gold curve",
            f"above the Bayes error: {listing(last, '.5f')}",
            near(last[SOFT], last[GOLD], 0.002),
        ),
    ]
