"""The likelihood of new rows, and choosing a model by it."""

from itertools import product

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import pgmws
from pgmws import estimators, synthetic
from pgmws.estimators import EM, GLAD, MACE, FactorGraph

KINDS = [getattr(estimators, name) for name in estimators.__all__ if name[0].isupper()]
KINDS = [pgmws.LabelModel, *(kind for kind in KINDS if kind is not estimators.VoteEstimator)]
PLANTED = synthetic.cliques(3_000, 5, sizes=[2], strength=2.0, random_state=0)
EVERY_ROW = np.array(list(product([-1, 0, 1], repeat=5)))


@pytest.mark.parametrize("kind", KINDS)
def test_the_likelihood_is_a_distribution_near_the_true_one(kind, tmp_path):
    model = kind(graph=PLANTED.graph, random_state=0).fit(PLANTED.L)
    assert np.exp(model.score_samples(EVERY_ROW)).sum() == pytest.approx(1)
    total = model.score_samples(PLANTED.L).sum()
    assert model.score(PLANTED.L) == pytest.approx(total / 3_000)
    assert model.score(PLANTED.L) > -5 * np.log(3)
    assert model.aic(PLANTED.L) == pytest.approx(2 * model.n_parameters_ - 2 * total)
    model.save(tmp_path / "model")
    assert pgmws.load(tmp_path / "model").bic(PLANTED.L) == pytest.approx(
        np.log(3_000) * model.n_parameters_ - 2 * total
    )


def test_em_reports_the_likelihood_that_it_scores():
    model = EM(graph=PLANTED.graph).fit(PLANTED.L)
    assert model.score(PLANTED.L) == pytest.approx(model.log_likelihood_)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (EM(abstention="evidence"), 1 + 5 * 2 * 2),
        (EM(abstention="missing"), 1 + 5 * (1 + 2)),
        (EM(abstention="missing", class_balance=[0.5, 0.5]), 5 * (1 + 2)),
        (EM(abstention="evidence", graph=[(0, 1), (1, 2)]), 1 + 2 * (8 + 8 - 2) + 2 * 2 * 2),
        (EM(one_coin=True), 1 + 5 * 2),
        (EM(one_coin=True, graph=[(0, 1)]), 1 + 8 + 3 * 2),
        (FactorGraph(graph=[(0, 1)]), 1 + 5 * 3 + 1),
        (MACE(), 5 * 3),
        (GLAD(), 5 * 2),
    ],
    ids=repr,
)
def test_parameters_counted_by_hand(model, expected):
    assert model.fit(PLANTED.L).n_parameters_ == expected


def test_held_out_rows_and_bic_choose_the_planted_graph():
    graphs = [[], list(PLANTED.graph.edges), [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (0, 3), (1, 3)]]
    assert GridSearchCV(EM(), {"graph": graphs}, cv=3).fit(PLANTED.L).best_index_ == 1
    assert np.argmin([EM(graph=graph).fit(PLANTED.L).bic(PLANTED.L) for graph in graphs]) == 1
