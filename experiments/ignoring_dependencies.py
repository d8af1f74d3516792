"""A model that ignores dependencies trusts the wrong LFs; given the graph, it does not.

Left: five copies of one coin flip vote beside five independent LFs of accuracy 0.99. Right: four of ten LFs form a
clique whose correlation weight grows. EM is fitted to 10,000 rows, with and without the true graph.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.checks import Check, listing, means, near
from experiments.harness.drawing import bars, curves, panels, published, reference
from experiments.harness.run import Rows, Run
from experiments.harness.settings import cliques, independent
from pgmws.comparison import label_accuracy
from pgmws.estimators import EM

SOURCE = "Ratner et al. 2018, Example 3.1; Ratner et al. 2019"
N_ROWS = 10_000
WEIGHTS = [0.0, 0.5, 1.0, 1.5, 2.0]
WITHOUT, WITH = "without the graph", "with the graph"
EVIDENCE = "without it, silence as evidence"
COPIES, GOOD = "coin-flip copies", "LFs of accuracy 0.99"


def copies_trial(seed: int) -> Rows:
    planted = independent(N_ROWS, 6, seed, accuracy=[0.5] + [0.99] * 5, coverage=1.0)
    L = np.repeat(planted.L, [5, 1, 1, 1, 1, 1], axis=1)
    for method, graph in {WITHOUT: None, WITH: list(combinations(range(5), 2))}.items():
        model = EM(graph=graph).fit(L)
        accuracy = label_accuracy(model.predict_proba(L), planted.y)
        for lfs, fitted in {COPIES: model.accuracies_[:5], GOOD: model.accuracies_[5:]}.items():
            yield {"method": method, "accuracy": accuracy, "lfs": lfs, "fitted": fitted.mean()}


def clique_trial(weight: float, seed: int) -> Rows:
    planted = cliques(N_ROWS, 10, [4], seed, strength=weight)
    models = {WITHOUT: EM(), WITH: EM(graph=planted.graph), EVIDENCE: EM(abstention="evidence")}
    for method, model in models.items():
        yield {"method": method, "accuracy": label_accuracy(model.fit_predict_proba(planted.L), planted.y)}
    yield {"method": "oracle", "accuracy": label_accuracy(planted.oracle(), planted.y)}


def measure(run: Run) -> pd.DataFrame:
    sweep = run.grid(clique_trial, weight=run.pick(WEIGHTS, tiny=[0.0, 2.0]), seed=run.seeds(quick=10))
    return pd.concat([sweep, run.grid(copies_trial, seed=run.seeds())])


def draw(results: pd.DataFrame) -> Figure:
    figure, (left, right) = panels(2, width=4.6)
    marks = {(COPIES, WITHOUT): 1.0, (GOOD, WITHOUT): 0.5}
    bars(left, results.dropna(subset="lfs"), "lfs", "fitted", marks, ylabel="Fitted accuracy", ylim=(0, 1.3))
    left.legend(loc="upper center", ncols=3, columnspacing=1)
    sweep = results.dropna(subset="weight")
    curves(right, sweep.query("method != 'oracle'"), "weight", "accuracy", xlabel="Correlation weight")
    oracle = means(sweep, "accuracy", "weight")["oracle"]
    reference(right, oracle.index, oracle, "true parameters known")
    published(right, [2, 2], [0.955, 0.985], "expected")
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    fitted = means(results, "fitted", "lfs")[WITHOUT]
    labels, sweep = means(results, "accuracy", "lfs").iloc[0], means(results, "accuracy", "weight")
    gap, strong = sweep[WITH] - sweep[WITHOUT], sweep.loc[2.0]
    return [
        Check(
            "Without the graph the copies get an accuracy of 1 and the good LFs 0.5, within 0.02.",
            "1.00 and 0.50",
            listing(fitted),
            near(fitted[COPIES], 1, 0.02) and near(fitted[GOOD], 0.5, 0.02),
        ),
        Check(
            "With the graph, 99% of the labels are right.",
            "expected: all",
            listing(labels),
            labels[WITH] >= 0.99,
        ),
        Check(
            "At weight 0 the graph changes label accuracy by less than 0.005.",
            "expected: no gap",
            f"{gap[0.0]:+.4f}",
            near(gap[0.0], 0, 0.005),
        ),
        Check(
            "At weight 2 label accuracy is 0.955 without the graph and 0.985 with it, within 0.01.",
            "expected: 0.955 and 0.985",
            listing(strong),
            near(strong[WITHOUT], 0.955, 0.01) and near(strong[WITH], 0.985, 0.01),
            "By default EM ignores silence unless the votes show that it depends on the class. Much of the harm "
            "comes from counting the clique's shared silence four times, as the third curve shows.",
        ),
    ]
