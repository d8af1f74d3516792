"""On real rule sets no label model wins everywhere, and majority vote is hard to beat.

Each model is fitted at its defaults to all rows of a set, without gold or a class balance, and is scored on the rows
with gold and at least one vote. The fits are deterministic, so there is one trial. A missing bar is a refused fit;
the CSV file has the refusals and the warnings.
"""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.checks import Check, listing, means
from experiments.harness.drawing import bars, panels
from experiments.harness.run import Rows, Run
from experiments.harness.vote_sets import VoteSet
from pgmws import LabelModel
from pgmws.estimators import EM, FactorGraph, InverseCovariance, MajorityVote, Triplets

SOURCE = "Zhang et al. 2021 (WRENCH), label-model table"
SETS = ["youtube", "imdb", "trec", "sms", "cdr", "spouse", "basketball", "commercial"]
PUBLISHED_MODELS = [
    MajorityVote,
    EM,
    FactorGraph,
    InverseCovariance,
    Triplets,
]  # MV, DS, DP, MeTaL and FS there


def trial(files: dict[str, Path], name: str) -> Rows:
    votes = VoteSet(files[name])
    for estimator in [*PUBLISHED_MODELS, LabelModel]:
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                score = votes.score(estimator(random_state=0))
            note = str(caught[0].message) if caught else ""
        except ValueError as refusal:
            score, note = np.nan, str(refusal)
        yield {"method": estimator.__name__, "metric": votes.metric, "score": score, "note": note}


def measure(run: Run) -> pd.DataFrame:
    files = {name: run.file(f"votes/rules/{name}.npz") for name in run.pick(SETS, tiny=SETS[:1])}
    return run.grid(partial(trial, files), name=files)


def draw(results: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, width=10)
    labelled = results.assign(name=results["name"] + "\n" + results["metric"].replace("f1", "F1"))
    bars(ax, labelled, "name", "score", xlabel="Rule set", ylabel="Accuracy or F1, %", ylim=(0, 100))
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    scores = means(results, "score", "name")
    classic = scores.drop(columns="LabelModel")
    wins, overall = classic.idxmax(axis=1).value_counts(), classic.dropna(axis=1).mean()
    return [
        Check(
            "None of the five published kinds of model wins on every set.",
            "no winner",
            f"sets won: {listing(wins, 'd')}",
            len(wins) > 1,
        ),
        Check(
            "None of them beats majority vote by more than a point on average.",
            "majority vote is hard to beat",
            listing(overall, ".1f"),
            overall.max() <= overall["MajorityVote"] + 1,
        ),
        Check(
            "The scores match the table's.",
            "test-split scores of tuned models",
            f"mean of the default LabelModel: {scores['LabelModel'].mean():.1f}",
            None,
            "These copies stack the splits, and some have other rows or rules. WRENCH tunes each model on gold "
            "validation labels and scores rows without votes too. The default was developed with these sets in view.",
        ),
    ]
