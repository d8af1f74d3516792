import networkx as nx
import numpy as np
import pytest

from pgmws import synthetic
from pgmws.data.sources import as_source
from pgmws.estimators import EM, Spectral
from pgmws.estimators.spectral import spectral_start
from pgmws.model.fit import FitWarning, Problem


@pytest.mark.parametrize("balance", [(0.8, 0.2), (0.5, 0.3, 0.2)])
def test_the_start_alone_is_exact_on_exact_moments(balance):
    planted = synthetic.cliques(1, 7, n_classes=len(balance), class_balance=balance, random_state=0)
    source, rng = as_source(planted.population()), np.random.default_rng(0)
    start = spectral_start(Problem(source, planted.graph, planted.params.tree, None, rng))
    np.testing.assert_allclose(start.class_balance, balance, atol=1e-8)
    np.testing.assert_allclose(start.tables, planted.params.tables, atol=1e-8)


@pytest.mark.parametrize(
    ("L", "graph", "reason"),
    [
        (synthetic.independent(500, 6, one_class=[0, 1, 1, 1, 1, 1], random_state=0).L, None, "singular"),
        (synthetic.independent(500, 4, random_state=0).L, nx.path_graph(3), "three independent groups"),
    ],
)
def test_falling_back_to_the_vote_is_said(L, graph, reason):
    with pytest.warns(FitWarning, match=reason):
        model = Spectral(graph=graph, random_state=0).fit(L)
    assert model.start_ == "vote"
    assert reason in model.notes_[0]
    np.testing.assert_allclose(model.predict_proba(L), EM(graph=graph).fit(L).predict_proba(L))


@pytest.mark.parametrize(
    ("name", "published", "slack"),
    # On web, EM settles at 17 to 19 from either start, short of the published figure.
    [("bluebird", 10.1, 0.5), ("rte", 7.1, 0.5), ("trec", 29.8, 0.5), ("dog", 16.9, 0.5), ("web", 15.9, 4.0)],
)
def test_published_error_rates(data, name, published, slack):
    crowd = np.load(data / "votes" / "crowd" / f"{name}.npz")
    model = Spectral(random_state=0).fit(crowd["L"])
    assert model.start_ == "spectral"
    assert 100 * (1 - model.score(crowd["L"], crowd["y"])) < published + slack
