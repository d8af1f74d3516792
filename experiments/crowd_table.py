"""On five crowd sets, models of each worker's confusions make fewer errors than majority vote.

Abstentions are ignored, no gold is used, and a tie earns its expected score. Spectral and EBCC have random starts,
which the trials vary.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.checks import Check, means
from experiments.harness.drawing import bars, panels
from experiments.harness.run import Rows, Run
from experiments.harness.vote_sets import VoteSet
from pgmws import LabelModel
from pgmws.estimators import EBCC, EM, IBCC, MajorityVote, Spectral, VoteEstimator

SOURCE = "Zhang et al. 2014; Li et al. 2019"
SETS = ["bluebird", "rte", "trec", "dog", "web"]
ESTIMATORS: dict[str, Callable[..., VoteEstimator]] = {
    "MajorityVote": MajorityVote,
    "EM": partial(EM, abstention="missing"),
    "Spectral": partial(Spectral, abstention="missing"),
    "IBCC": IBCC,
    "EBCC": partial(EBCC, n_init=40),  # as many starts as its authors use
    "LabelModel": LabelModel,
}
PUBLISHED = {  # errors in percent, in the order of SETS
    "MajorityVote": [24.1, 10.3, 34.9, 17.8, 26.9],
    "EM": [10, 7.3, 30, 16, 17],
    "Spectral": [10.1, 7.1, 29.8, 16.9, 15.9],
    "IBCC": [11.1, 7.3, 29.5, 16.1, 24.9],
    "EBCC": [13.9, 6.9, 29.6, 16.0, 23.1],
}
TOLERANCE = 1.5  # points, which allows one row of bluebird, the smallest set, and not two
NOTES = {"EM": " (rounded)", "Spectral": " (not confirmed against the paper)"}


def trial(files: dict[str, Path], name: str, seed: int) -> Rows:
    votes = VoteSet(files[name])
    for method, estimator in ESTIMATORS.items():
        yield {"method": method, "error": 100 - votes.score(estimator(random_state=seed))}


def measure(run: Run) -> pd.DataFrame:
    files = {name: run.file(f"votes/crowd/{name}.npz") for name in run.pick(SETS, tiny=SETS[:1])}
    return run.grid(partial(trial, files), name=files, seed=run.seeds(3, quick=1))


def draw(results: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, width=9)
    marks = pd.DataFrame(PUBLISHED, SETS).stack().to_dict()
    bars(ax, results, "name", "error", marks, xlabel="Crowd set", ylabel="Error, %")
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    errors = means(results, "error", "name")
    paper = pd.DataFrame(PUBLISHED, SETS).loc[errors.index]
    return [
        Check(
            f"{method} is within {TOLERANCE} points on {', '.join(errors.index)}.",
            ", ".join(f"{value:g}" for value in paper[method]) + NOTES.get(method, ""),
            ", ".join(f"{value:.1f}" for value in errors[method]),
            bool((errors[method] - paper[method]).abs().max() <= TOLERANCE),
            "Its bound has several optima, and the random starts decide which is found."
            if method == "EBCC"
            else "",
        )
        for method in PUBLISHED
    ]
