"""Closed-form triplets are nearly as accurate as the iterative estimators, in less time.

From 10 to 100 independent binary LFs vote on 10,000 rows, with the class balance given. "Snorkel's SGD (NumPy)"
is not Snorkel: it is a short re-implementation of its objective, start and default optimiser, so its error stands
for Snorkel's and its time does not.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.checks import Check, listing, means
from experiments.harness.drawing import curves, panels
from experiments.harness.run import Rows, Run
from experiments.harness.settings import BALANCED, independent, signed_error, timed
from pgmws import plots
from pgmws.estimators import EM, InverseCovariance, Triplets, VoteEstimator

SOURCE = "Fu et al. 2020, benchmark table; Sala, Understanding the Label Model"
N_ROWS = 10_000
N_LFS = [10, 20, 50, 100]
SGD = "Snorkel's SGD (NumPy)"
ESTIMATORS = {  # in the expected order of their errors
    "EM": EM(class_balance=BALANCED),
    "InverseCovariance": InverseCovariance(class_balance=BALANCED),
    "Triplets, median": Triplets(class_balance=BALANCED, aggregate="median"),
    "Triplets, mean": Triplets(class_balance=BALANCED, aggregate="mean"),
}


def snorkel_sgd(L: np.ndarray, scale: float, steps: int = 100, learning_rate: float = 0.01) -> np.ndarray:
    """Return the accuracies of balanced binary LFs, by gradient descent with momentum 0.9.

    With O the second moments of the vote indicators, mu = P(vote | Y) and P = diag(p), it minimises
    |O - mu P mu'|² over pairs of different LFs, plus |mu p - diag O|². It starts at `scale` times the mu of LFs
    with a precision of 0.7.
    """
    (n, m), p = L.shape, np.array(BALANCED)
    votes = (L[:, :, None] == np.arange(2)).reshape(n, -1).astype(float)
    moments = votes.T @ votes / n
    shares, right = moments.diagonal(), np.tile(np.eye(2), (m, 1))
    across = 1 - np.kron(np.eye(m), np.ones((2, 2)))
    mu, velocity = scale * np.minimum(0.7 * shares[:, None] / p, 1) * right, np.zeros((2 * m, 2))
    for _ in range(steps):
        gradient = 4 * (across * (mu * p @ mu.T - moments)) @ mu * p + 2 * np.outer(mu @ p - shares, p)
        velocity = 0.9 * velocity + gradient
        mu -= learning_rate * velocity
    hits = (mu.clip(0, 1) * right @ p).reshape(m, 2).sum(axis=1)
    return np.minimum(hits / shares.reshape(m, 2).sum(axis=1), 1)


def accuracies_by(model: VoteEstimator) -> Callable[[np.ndarray], np.ndarray]:
    return lambda L: model.fit(L).accuracies_


def trial(m: int, seed: int) -> Rows:
    planted = independent(N_ROWS, m, seed)
    fits = {name: accuracies_by(model) for name, model in ESTIMATORS.items()}
    fits[SGD] = lambda L: snorkel_sgd(L, np.random.default_rng(seed).random())
    for name, fit in fits.items():
        accuracies, seconds = timed(fit, planted.L)
        yield {"method": name, "error": signed_error(accuracies, planted), "seconds": seconds}


def measure(run: Run) -> pd.DataFrame:
    return run.grid(trial, m=run.pick(N_LFS, tiny=N_LFS[:2]), seed=run.seeds(30))


def draw(results: pd.DataFrame) -> Figure:
    figure, (left, right) = panels(2)
    fewest = results[results["m"] == N_LFS[0]].groupby("method", sort=False)[["seconds", "error"]]
    for (name, rows), marker in zip(fewest, plots.MARKERS, strict=False):
        left.errorbar(*rows.mean(), *rows.std()[::-1], marker=marker, linewidth=0.8, label=name)
    left.set(xlabel="Seconds to fit", ylabel="RMSE of E[vote × label]", title=f"{N_LFS[0]} LFs")
    left.set(xlim=(0, None), ylim=(0, None))
    left.locator_params(axis="x", nbins=4)
    left.legend()
    curves(right, results, "m", "seconds", log="xy")
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    errors = means(results, "error", "m").loc[N_LFS[0]]
    ours, seconds = errors[list(ESTIMATORS)], 1_000 * means(results, "seconds", "m").iloc[-1]
    fastest = str(seconds.idxmin())
    return [
        Check(
            "At 10 LFs the errors are ordered: EM, inverse covariance, median triplets, mean triplets.",
            "expected: that order",
            listing(errors, ".4f"),
            ours.is_monotonic_increasing,
        ),
        Check(
            "Those four errors are within a factor of 1.5.",
            "expected: within 1.5",
            f"{ours.max() / ours.min():.2f}",
            ours.max() <= 1.5 * ours.min(),
        ),
        Check(
            "Triplets are the fastest at the most LFs.",
            "fastest",
            f"milliseconds: {listing(seconds, '.1f')}",
            fastest.startswith("Triplets"),
            "Triplets need the Gram matrix of the votes, at a cost of m² a row, and so does inverse covariance. "
            "A step of EM costs m, and many accurate LFs leave it few steps to take.",
        ),
        Check(
            "Triplets are 170 times as fast as the earlier label models.",
            "170 times",
            f"{seconds[SGD] / seconds['Triplets, median']:.1f} times the NumPy re-implementation",
            None,
            "The paper timed other programs on other data; docs/results.md times Snorkel itself.",
        ),
    ]
