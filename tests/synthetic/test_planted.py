import networkx as nx
import numpy as np
import pytest

from pgmws import synthetic

FAMILIES = ["independent", "cliques", "chain", "star", "tree", "random_graph"]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_sample_has_the_stated_accuracy_coverage_and_balance(family):
    accuracy, balance = np.linspace(0.5, 0.9, 8), [0.6, 0.3, 0.1]
    settings = {"accuracy": accuracy, "coverage": 0.4, "strength": 2.0, "random_state": 0}
    L, y, _, params = getattr(synthetic, family)(40_000, 8, n_classes=3, class_balance=balance, **settings)
    np.testing.assert_allclose(params.accuracies, accuracy, atol=1e-4)
    np.testing.assert_allclose((y[:, None] == L).sum(axis=0) / (L >= 0).sum(axis=0), accuracy, atol=0.02)
    np.testing.assert_allclose((L >= 0).mean(axis=0), 0.4, atol=0.012)
    np.testing.assert_allclose(np.bincount(y) / len(y), balance, atol=0.012)


def test_an_edge_multiplies_the_odds_of_agreement():
    graph = nx.Graph([(0, 1, {"strength": 1.5})])
    table = synthetic.on_graph(0, graph).params.table(0)[..., 0]
    assert np.log(table[1, 1] * table[2, 2] / (table[1, 2] * table[2, 1])) == pytest.approx(3.0)


def test_one_class_lfs_vote_for_their_class_alone():
    L = synthetic.chain(2000, 4, n_classes=3, one_class=[2, -1, 0, 2], random_state=0).L
    assert [set(column) - {-1} for column in L.T.tolist()] == [{2}, {0, 1, 2}, {0}, {2}]


def test_the_oracle_is_calibrated():
    planted = synthetic.cliques(50_000, 6, strength=2.0, random_state=0)
    p = planted.oracle()[:, 1]
    for rows in (p < 0.2, abs(p - 0.5) < 0.3, p > 0.8):
        assert planted.y[rows].mean() == pytest.approx(p[rows].mean(), abs=0.015)


def test_a_seed_repeats_the_draw():
    a, b = (synthetic.random_graph(50, 10, random_state=3) for _ in range(2))
    assert (a.L == b.L).all()
    assert a.graph.edges == b.graph.edges


@pytest.mark.parametrize("setting", [{"accuracy": 1.2}, {"class_balance": [2, 2]}, {"one_class": [5, 0, 0]}])
def test_impossible_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        synthetic.independent(10, 3, **setting)
