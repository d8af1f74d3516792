"""On real rule sets no label model wins everywhere, and majority vote is hard to beat.

Each model is fitted in its paper's form to all rows of a set, without gold or a class balance, and is scored by the
set's usual metric on the rows with a vote. A missing bar is a refused fit; the CSV file has the reason.
"""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pgmws import LabelModel, datasets
from pgmws.estimators import EM, FactorGraph, InverseCovariance, MajorityVote, Triplets
from pgmws.experiments.claims import (
    Claim,
    Estimate,
    jackknife,
    listing,
    not_comparable,
    own_check,
    paper_claim,
)
from pgmws.experiments.drawing import bars, panels
from pgmws.experiments.setups import Grid, Rows, block_counts, percent_scores

SOURCE = "Zhang et al. 2021 (WRENCH), label-model table"
QUICK = {"sets": ("youtube", "imdb", "sms", "cdr")}
TINY = {"sets": ("youtube", "cdr")}
VOTE = "MajorityVote"
MODELS: dict[str, Any] = {  # WRENCH calls these DS, DP, MeTaL and FS
    "EM": EM,
    "FactorGraph": FactorGraph,
    "InverseCovariance-published": partial(InverseCovariance, form="published"),
    "Triplets-published": partial(Triplets, form="published"),
}


def trial(sets: dict[str, datasets.Dataset], name: str) -> Rows:
    data = sets[name]
    gold, metric = np.where(data.votes.covered, data.y, -1), data.metric.replace("f1", "F1")
    for method, estimator in {VOTE: MajorityVote, **MODELS, "LabelModel": LabelModel}.items():
        try:
            with warnings.catch_warnings(action="ignore"):  # that these models misfit is the finding
                proba = estimator(random_state=0).fit_predict_proba(data.L)
        except ValueError as refusal:
            yield {"method": method, "refusal": str(refusal)}
        else:
            yield from block_counts(proba, gold, method=method, metric=metric)


def measure(
    grid: Grid,
    *,
    sets: tuple[str, ...] = ("youtube", "imdb", "trec", "sms", "cdr", "basketball", "commercial"),
) -> pd.DataFrame:
    return grid(partial(trial, {name: datasets.load(f"rules/{name}") for name in sets}), name=sets)


def usual_scores(fits: pd.DataFrame) -> pd.Series:
    scores = percent_scores(fits, "name", "method", "metric").reset_index("metric")
    return scores["F1"].where(scores["metric"] == "F1", scores["accuracy"])


def draw(results: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, width=10)
    fits = results.dropna(subset="block")
    scores = jackknife(fits.assign(name=fits["name"] + "\n" + fits["metric"]), usual_scores, "block")
    bars(ax, scores, xlabel="Rule set", ylabel="Accuracy or F1, %", ylim=(0, 100))
    return figure


def judge(results: pd.DataFrame) -> list[Claim]:
    fits = results.dropna(subset="block")
    scores = usual_scores(fits).unstack("method").reindex(columns=[VOTE, *MODELS, "LabelModel"])

    def leads(methods: list[str], rivals: pd.Series) -> Estimate:
        """Return each method's lead over each set's rival, on the set where that is least."""
        theirs = pd.Series({name: scores.loc[name, rival] for name, rival in rivals.items()})
        worst = scores[methods].sub(theirs, axis=0).dropna(axis=1, how="all").idxmin()

        def lead(table: pd.DataFrame) -> dict[str, float]:
            score = usual_scores(table)
            return {f"{m} on {name}": score[name, m] - score[name, rivals[name]] for m, name in worst.items()}

        return jackknife(fits, lead, "block")

    on_best = leads([VOTE, *MODELS], scores[[VOTE, *MODELS]].idxmax(axis=1))
    on_vote, default = (
        leads(methods, pd.Series(VOTE, scores.index)) for methods in (list(MODELS), ["LabelModel"])
    )
    return [
        paper_claim(
            "Each of the five kinds of model is behind the best on some set.",
            "no model wins everywhere",
            f"{on_best:+.1f}",
            on_best.below(0),
        ),
        paper_claim(
            "Each fitted model is behind majority vote on some set.",
            "majority vote is hard to beat",
            f"{on_vote:+.1f}",
            on_vote.below(0),
        ),
        not_comparable(
            "The scores match the table's.",
            "test-split scores of tuned models",
            f"means: {listing(scores.mean(skipna=False).dropna(), '.1f')}",
            "These copies stack the splits, and some have other rows or rules. WRENCH tunes each model on gold "
            "validation labels and scores rows without votes too.",
        ),
        own_check(
            "`LabelModel`, which was developed with these sets in view, is nowhere a point behind majority vote.",
            f"at worst {default:+.1f}, for {default.value.index[0]}",
            default.above(-1),
        ),
    ]
