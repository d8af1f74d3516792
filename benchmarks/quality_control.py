"""How often the intervals of class shares hold, guessers are flagged, and settled items are right.

    python -m benchmarks.quality_control

It writes three tables to benchmarks/results, and prints the figures that the manual quotes.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from pgmws import LabelModel, datasets, inspection

RESULTS = Path(__file__).parent / "results"
N_GOLD, N_DRAWS = 100, 200
N_WORKERS, N_GUESSERS, PER_ITEM, N_CROWDS = 50, 10, 5, 40
ENOUGH_GOLD, GOOD_KAPPA = 20, 0.3  # a real source's gold votes, and its kappa on them, to count as good

Row = dict[str, Any]


def share_intervals(data: datasets.Dataset, model: LabelModel) -> Iterator[Row]:
    """Label 100 of the rows that have gold, many times over, and compare with the shares among them all."""
    L, y = data.L[data.y >= 0], data.y[data.y >= 0]
    truth, rng = np.bincount(y, minlength=data.n_classes) / len(y), np.random.default_rng(0)
    wilson = np.array(
        [np.ptp(binomtest(c, N_GOLD).proportion_ci(method="wilson")) for c in range(N_GOLD + 1)]
    )
    for draw in "random", "draw_rows":
        held, widths = [], []
        for _ in range(N_DRAWS):
            weights = (
                inspection.draw_rows(model, L, N_GOLD, random_state=rng) if draw == "draw_rows" else None
            )
            rows = rng.choice(len(y), N_GOLD, replace=False) if weights is None else weights.index
            gold = np.full(len(y), -1)
            gold[rows] = y[rows]
            _, low, high = inspection.class_shares(model, L, gold, weights=weights).to_numpy().T
            held.append((low <= truth) & (truth <= high))
            widths.append(high - low)
        width = np.mean(widths) / wilson[rng.binomial(N_GOLD, truth, (5_000, len(truth)))].mean()
        yield {
            "set": data.name,
            "binary": len(truth) == 2,
            "draw": draw,
            "held": np.mean(held),
            "width": width,
        }


def planted_flags(answers_each: int, k: int) -> Row:
    """Workers are 65% to 95% right, but for some who guess, each with a bias of their own."""
    flagged = []
    for rng in map(np.random.default_rng, range(1_000, 1_000 + N_CROWDS)):
        shape = answers_each * N_WORKERS // PER_ITEM, N_WORKERS
        y, is_right = (
            rng.integers(k, size=(shape[0], 1)),
            rng.random(shape) < rng.uniform(0.65, 0.95, N_WORKERS),
        )
        L = np.where(is_right, y, (y + rng.integers(1, k, shape)) % k)
        for j in range(N_GUESSERS):
            L[:, j] = rng.choice(k, len(L), p=rng.dirichlet([3] * k))
        L[rng.random(shape).argsort(axis=1) >= PER_ITEM] = -1
        flagged.append(inspection.lf_agreement(L)["no_better_than_chance"].sort_index())
    guessers, good = np.hsplit(np.array(flagged), [N_GUESSERS])
    return {"classes": k, "answers_each": answers_each, "false_alarms": good.mean(), "found": guessers.mean()}


def real_job(data: datasets.Dataset, model: LabelModel) -> Row:
    """Gold tells which sources are good and which items are right; the flag and the model never see it."""
    flagged = inspection.lf_agreement(data.L)["no_better_than_chance"].sort_index().to_numpy()
    is_good = np.zeros(len(flagged), bool)
    for j, votes in enumerate(data.L.T):
        judged = (votes >= 0) & (data.y >= 0)
        if judged.sum() >= ENOUGH_GOLD and np.ptp(votes[judged]):
            is_good[j] = cohen_kappa_score(votes[judged], data.y[judged]) >= GOOD_KAPPA
    items = inspection.item_summary(model, data.L).sort_index()[data.y >= 0]
    is_right = items["label"] == data.y[data.y >= 0]
    return {
        "set": data.name,
        "flagged": flagged.sum(),
        "good": is_good.sum(),
        "good_flagged": (is_good & flagged).sum(),
        "settled": items["settled"].mean(),
        "settled_right": is_right[items["settled"]].mean(),
        "unsettled_right": is_right[~items["settled"]].mean(),
    }


def main() -> None:
    intervals: list[Row] = []
    jobs: list[Row] = []
    for data in map(datasets.load, datasets.names("rules", "crowd", "models")):
        model = LabelModel(data.n_classes).fit(data.L)
        intervals += share_intervals(data, model)
        jobs.append(real_job(data, model))
    planted = [planted_flags(answers, k) for k, answers in product((2, 4), (10, 30, 100, 200))]
    shares, flags, real = tables = list(map(pd.DataFrame, (intervals, planted, jobs)))
    RESULTS.mkdir(exist_ok=True)
    for name, table in zip(("class_shares", "planted_guessers", "real_jobs"), tables, strict=True):
        table.round(3).to_csv(RESULTS / f"{name}.csv", index=False)
    by_family = real.groupby(real["set"].str.split("/").str[0])
    print(shares.groupby(["binary", "draw"])[["held", "width"]].agg(["count", "mean", "min", "max"]).round(3))
    print(flags.round(3), real[["flagged", "good", "good_flagged"]].sum(), sep="\n")
    print(by_family[["settled", "settled_right", "unsettled_right"]].agg(["mean", "min"]).round(3))


if __name__ == "__main__":
    main()
