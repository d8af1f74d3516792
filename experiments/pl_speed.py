"""The pseudo-likelihood selects edges much faster than a Gibbs-sampled likelihood over all pairs.

The setting is that of `pl_recovery`, on 10,000 rows. The baseline is `FactorGraph` with an edge for every pair. It has
no rule for choosing edges, so it is told to keep those above half the true weight. Every method runs on one thread.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.checks import Check, listing, means
from experiments.harness.drawing import curves, panels, published
from experiments.harness.run import Rows, Run
from experiments.harness.settings import BACH_WEIGHT, bach, timed
from pgmws.estimators import FactorGraph
from pgmws.structure import PseudoLikelihood, RobustPCA, ScoreTest

SOURCE = "Bach et al. 2017, section 5.2"
N_ROWS = 10_000
N_LFS = [10, 25, 50, 100]
OURS, GIBBS = "PseudoLikelihood", "all pairs, Gibbs"


def all_pairs(L: np.ndarray, seed: int) -> nx.Graph:
    model = FactorGraph(
        graph=list(combinations(range(L.shape[1]), 2)), solver="gibbs", random_state=seed
    ).fit(L)
    return nx.Graph([pair for pair, weight in model.edge_weights_.items() if abs(weight) > BACH_WEIGHT / 2])


def graph_by(learner: Any) -> Callable[[np.ndarray], nx.Graph]:
    return lambda L: learner().fit(L).graph_


def trial(m: int, seed: int) -> Rows:
    L, _, truth, _ = bach(N_ROWS, m, seed)
    methods = {learner.__name__: graph_by(learner) for learner in (PseudoLikelihood, ScoreTest, RobustPCA)}
    for method, learn in (methods | {GIBBS: partial(all_pairs, seed=seed)}).items():
        graph, seconds = timed(learn, L)
        found = sum(truth.has_edge(*edge) for edge in graph.edges)
        false, missed = graph.number_of_edges() - found, truth.number_of_edges() - found
        yield {"method": method, "seconds": seconds, "false_edges": false, "missed_edges": missed}


def measure(run: Run) -> pd.DataFrame:
    return run.grid(trial, m=run.pick(N_LFS, tiny=[10]), seed=run.seeds(quick=2))


def draw(results: pd.DataFrame) -> Figure:
    figure, (left, middle, right) = panels(3, width=3.6)
    curves(left, results, "m", "seconds", log="xy")
    published(left, [100, 100], [15, 45 * 60], "published, the paper's programs")
    curves(middle, results, "m", "false_edges", log="x", ylabel="False edges")
    middle.set_ylim(-0.06, max(2.06, middle.get_ylim()[1]))
    curves(right, results, "m", "missed_edges", log="x", ylabel="Missed edges, of 2", ylim=(-0.06, 2.06))
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    seconds, false = (means(results, column, "m").iloc[-1] for column in ("seconds", "false_edges"))
    ratio, m = seconds[GIBBS] / seconds[OURS], results["m"].max()
    return [
        Check(
            f"At {m} LFs the pseudo-likelihood is 100 times as fast as the Gibbs likelihood.",
            "100 times",
            f"{ratio:.0f} times",
            ratio >= 100,
            "This baseline moves a few hundred persistent chains at once, and is itself far from the paper's 45 minutes.",
        ),
        Check(
            "It selects at most a quarter as many false edges.",
            "a quarter",
            listing(false, ".2f"),
            false[OURS] <= false[GIBBS] / 4 if false.any() else None,
            "This baseline's threshold is set from the true weight, which leaves it few false edges or none.",
        ),
        Check(
            "It takes 15 seconds at 100 LFs.",
            "15 s against 45 min",
            f"seconds: {listing(seconds, '.2g')}",
            None,
            "Those are other programs on another machine.",
        ),
    ]
