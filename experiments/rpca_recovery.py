"""Robust PCA needs few more rows for many more LFs, and fewer where the effective rank is low.

All cliques have a correlation weight of 1. Left: cliques of 2, 2, 3 and 4. Middle and right: ten edges, either as one
dominant clique of five or as ten separate pairs. The learner runs at its defaults.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.checks import Check, listing, means
from experiments.harness.drawing import curves, panels, published
from experiments.harness.run import Rows, Run
from experiments.harness.settings import cliques
from pgmws.structure import RobustPCA, edge_scores

SOURCE = "Varma et al. 2019, synthetic study"
N_LFS = [25, 50, 100]
SIZES = [200, 250, 500, 1_000, 2_000, 5_000, 20_000]
MIXED, DOMINANT, PAIRS = "cliques of 2, 2, 3, 4", "one clique of 5", "ten pairs"
GRAPHS = {MIXED: [2, 2, 3, 4], DOMINANT: [5], PAIRS: [2] * 10}
EXPECTED = {250: 0.0, 500: 0.5, 1_000: 1.0}


def trial(graph: str, m: int, n: int, seed: int) -> Rows:
    planted = cliques(n, m, GRAPHS[graph], seed)
    learner = RobustPCA().fit(planted.L)
    yield {"exact": int(edge_scores(learner.graph_, planted.graph).exact), "rank": learner.effective_rank_}


def measure(run: Run) -> pd.DataFrame:
    n_lfs, sizes = run.pick(N_LFS, tiny=[25]), run.pick(SIZES, tiny=list(EXPECTED))
    return run.grid(trial, graph=GRAPHS, m=n_lfs, n=sizes, seed=run.seeds(40, quick=10))


def draw(results: pd.DataFrame) -> Figure:
    figure, (left, middle, right) = panels(3, width=3.6)
    mixed, rivals = results[results["graph"] == MIXED], results[results["graph"] != MIXED]
    by_size = mixed.assign(m=mixed["m"].map("{} LFs".format))
    curves(left, by_size, "n", "exact", "m", log="x", title=MIXED.capitalize(), ylim=(-0.03, 1.03))
    published(left, list(EXPECTED), list(EXPECTED.values()), "expected")
    curves(middle, rivals, "n", "exact", "graph", log="x", title="All m together", ylim=(-0.03, 1.03))
    curves(right, rivals[rivals["n"] == rivals["n"].max()], "m", "rank", "graph", ylabel="Effective rank")
    return figure


def rows_needed(rates: pd.Series) -> float:
    """Return the fewest rows tried at which half of the trials are exact."""
    return min(rates.index[rates >= 0.5], default=np.inf)


def judge(results: pd.DataFrame) -> list[Check]:
    mixed, rivals = results[results["graph"] == MIXED], results[results["graph"] != MIXED]
    by_size, pooled = means(mixed, "exact", "n", "m").apply(rows_needed), mixed.groupby("n")["exact"].mean()
    ranks = means(rivals, "rank", "n", "graph").iloc[-1]
    needs = means(rivals, "exact", "n", "graph").apply(rows_needed)
    return [
        Check(
            "Four times the LFs need less than four times the rows.",
            "sublinear in m",
            f"rows for half the trials: {listing(by_size.add_suffix(' LFs:'), ',.0f')}",
            by_size.iloc[-1] < 4 * by_size.iloc[0],
        ),
        Check(
            "Recovery is below 0.15 at 250 rows, 0.5 ± 0.25 at 500, and above 0.85 from 1,000.",
            "expected: 0, about half, near 1",
            listing(pooled.loc[250:].add_suffix(":"), ".2f"),
            pooled[250] < 0.15 and 0.25 <= pooled[500] <= 0.75 and pooled.loc[1_000:].min() > 0.85,
            "The expected values come from a threshold tuned on this family. The default holds false edges to about "
            "1% of fits on any family, and pays with missed edges.",
        ),
        Check(
            "The graph with the lower effective rank needs fewer rows.",
            "lower rank, fewer rows",
            f"rank: {listing(ranks, '.2f')}; rows for half the trials: {listing(needs, ',.0f')}",
            needs[ranks.idxmin()] < needs[ranks.idxmax()],
            "The paper's bound also grows with the square of the largest degree, which is 4 in the clique and 1 in a "
            "pair, and the label dominates the covariance in both.",
        ),
    ]
