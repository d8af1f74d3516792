"""What gold labels add to LabelModel, by their number and by how their rows are chosen.

    python -m benchmarks.gold_curves [--draws 5]

Rows are chosen from one half of a set, in rounds with a refit after each, and the other half is scored.
On judge panels the baseline "best judge" uses the one LF that is right most often on the random gold rows.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.quality import VoteSet
from pgmws import LabelModel, datasets

BUDGETS = (25, 50, 100, 200)
FEWEST_ROWS, MOST_ROWS = 400, 4_000


def curves(votes: VoteSet, rng: np.random.Generator) -> Iterator[tuple[str, int, float]]:
    """Yield each way of choosing, each budget, and its gain in points over the model without gold."""
    rows = np.argsort(rng.random(len(votes.y)) - votes.scored)[:MOST_ROWS]
    L, y = votes.L[rows], votes.y[rows]
    pool = np.flatnonzero(votes.scored[rows])[::2]
    held_out = replace(votes, L=L, y=np.where(np.isin(np.arange(len(y)), pool), -1, y))
    unaided = LabelModel(votes.k).fit(L)
    before = held_out.score(unaided.predict_proba(L))[0]
    for choice in "random", "least confident", "rows_to_label":
        model, gold = unaided, np.full(len(y), -1)
        for budget in BUDGETS:
            left, n = pool[gold[pool] < 0], budget - (gold >= 0).sum()
            if choice == "least confident":
                left = left[model.predict_proba(L[left]).max(axis=1).argsort(kind="stable")]
            elif choice == "rows_to_label":
                left = pool[model.rows_to_label(L[pool], n, y=gold[pool])]
            gold[left[:n]] = y[left[:n]]
            model = LabelModel(votes.k).fit(L, gold)
            yield choice, budget, held_out.score(model.predict_proba(L))[0] - before
            if choice == "random" and votes.name.startswith("models/"):
                judge = L[:, (gold[:, None] == L)[gold >= 0].sum(axis=0).argmax()]
                yield (
                    "best judge",
                    budget,
                    held_out.score(1.0 * (judge[:, None] == np.arange(votes.k)))[0] - before,
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--draws", type=int, default=5)
    n_draws, results = parser.parse_args().draws, []
    warnings.simplefilter("ignore")
    for name in datasets.names("rules", "crowd", "models"):
        data = datasets.load(name)
        votes = VoteSet(name, np.asarray(data.L), data.y, data.n_classes, data.metric)
        for seed in range(n_draws * (votes.scored.sum() >= FEWEST_ROWS)):
            results += [(name, *point) for point in curves(votes, np.random.default_rng(seed))]
    table = pd.DataFrame(results, columns=["set", "choice", "labels", "gain"])
    by_set = table.pivot_table("gain", ["set", "choice"], "labels")
    by_set.round(2).to_csv(Path(__file__).parent / "results" / "gold_curves.csv")
    print(by_set.groupby("choice").mean().round(2))
    print(
        by_set[by_set.index.get_level_values("set").str.startswith("models/")]
        .groupby("choice")
        .mean()
        .round(2)
    )


if __name__ == "__main__":
    main()
