"""On real rules the generative model beats majority vote, by no more than a bound that needs no labels.

The model is the paper's factor graph, with equal classes and no edges. A tied majority counts as wrong, and a row
without votes gains nothing. Of the paper's five sets only CDR is public, in WRENCH's copy, which lacks the rows
without votes; the other binary rule sets test the same claims on new data.
"""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from pgmws import datasets
from pgmws.advantage import advantage_bound, modeling_advantage, published_bound
from pgmws.estimators import FactorGraph
from pgmws.experiments.claims import Claim, Estimate, all_of, jackknife, means, own_check, paper_claim
from pgmws.experiments.drawing import bars, panels
from pgmws.experiments.setups import BALANCED, Grid, Rows, blocks

SOURCE = "Ratner et al. 2018, Table 1"
TINY = {"sets": ("cdr", "youtube")}
MODEL, PRINTED, CORRECTED = "FactorGraph's advantage", "printed bound", "corrected bound"
PUBLISHED = pd.Series({("cdr", MODEL): 4.9, ("cdr", PRINTED): 7.9})
TOLERANCE = 1.0  # points, under which the bound chooses majority vote


def trial(sets: dict[str, datasets.Dataset], name: str) -> Rows:
    L, y = sets[name]
    model = FactorGraph(class_balance=BALANCED).fit(L)
    for block, rows in enumerate(blocks(len(y))):
        voted = rows[(L[rows] >= 0).any(axis=1)]
        advantage = (
            modeling_advantage(L[voted], y[voted], model) * len(voted) / len(rows) if len(voted) else 0
        )
        gains = {MODEL: advantage, PRINTED: published_bound(L[rows]), CORRECTED: advantage_bound(L[rows])}
        yield from ({"block": block, "method": method, "gain": 100 * gain} for method, gain in gains.items())


def measure(
    grid: Grid, *, sets: tuple[str, ...] = ("cdr", "youtube", "sms", "imdb", "basketball", "commercial")
) -> pd.DataFrame:
    return grid(partial(trial, {name: datasets.load(f"rules/{name}") for name in sets}), name=sets)


def draw(results: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, width=7)
    gains = jackknife(
        results, lambda table: table.groupby(["name", "method"], sort=False)["gain"].mean(), "block"
    )
    bars(ax, gains, PUBLISHED, xlabel="Rule set", ylabel="Points gained over majority vote")
    return figure


def judge(results: pd.DataFrame) -> list[Claim]:
    def estimate(formula: str) -> Estimate:
        return jackknife(
            results, lambda table: means(table, "gain", "name").rename(columns=short).eval(formula), "block"
        )

    short = {MODEL: "model", PRINTED: "printed", CORRECTED: "corrected"}
    gain, printed, corrected = estimate("model"), estimate("printed - model"), estimate("corrected - model")
    bounds = means(results, "gain", "name")[PRINTED]
    says_model, says_vote = gain[bounds >= TOLERANCE], gain[bounds < TOLERANCE]
    ties = "The printed formula skips tied rows, and sparse rules tie often."
    on_cdr = [
        paper_claim(
            "On CDR the model beats majority vote.", "+4.9", f"{gain[name]:+.1f}", gain[name].above(0)
        )
        for name in bounds.index.intersection(["cdr"])
    ]
    return [
        *on_cdr,
        paper_claim(
            "On every set the printed bound is above the advantage.",
            "above on all five sets (CDR: by 3.0)",
            f"margins: {printed:+.1f}",
            printed.above(0),
            ties,
        ),
        paper_claim(
            f"The printed bound reaches {TOLERANCE:g} point on just the sets where the model gains that much.",
            "right on all five sets",
            f"gain where it does: {says_model:+.1f}. Where it does not: {says_vote:+.1f}",
            all_of(says_model.above(TOLERANCE), says_vote.below(TOLERANCE)),
            ties,
        ),
        own_check(
            "On every set the corrected bound is above the advantage.",
            f"{corrected:+.1f}",
            corrected.above(0),
        ),
    ]
