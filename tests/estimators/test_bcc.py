from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.special import gammaln
from sklearn.base import clone

import pgmws
from pgmws import synthetic
from pgmws.estimators import EBCC, IBCC, FactorGraph, MajorityVote, Spectral
from pgmws.model.fit import FitWarning
from pgmws.structure import ScoreTest


def log_dirichlet_multinomial(prior, counts):
    return (
        (gammaln(prior + counts) - gammaln(prior)).sum()
        + gammaln(prior.sum())
        - gammaln((prior + counts).sum())
    )


def test_with_every_label_known_the_bound_is_the_exact_evidence():
    L, y, *_ = synthetic.independent(60, 4, n_classes=3, random_state=0)
    evidence = log_dirichlet_multinomial(np.ones(3), np.bincount(y))
    for j, c in product(range(4), range(3)):
        votes = L[(y == c) & (L[:, j] >= 0), j]
        evidence += log_dirichlet_multinomial(1 + 3 * np.eye(3)[c], np.bincount(votes, minlength=3))
    assert 60 * IBCC().fit(L, y).lower_bound_ == pytest.approx(evidence)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_bound_never_falls():
    planted = synthetic.chain(400, 8, n_classes=3, one_class=0.25, random_state=0)
    model = EBCC(graph=planted.graph, n_init=1, random_state=0)
    bounds = [model.set_params(max_iter=steps).fit(planted.L).lower_bound_ for steps in range(1, 40, 2)]
    assert np.diff(bounds).min() > -1e-9
    assert bounds[-1] > bounds[0] + 0.1


@pytest.mark.parametrize("kind", [IBCC, EBCC])
def test_overlapping_cliques_reach_the_oracle(kind):
    planted = synthetic.chain(20_000, 7, n_linked=4, coverage=1.0, strength=2.0, random_state=0)
    model = kind(graph=planted.graph, random_state=0).fit(planted.L)
    assert np.abs(model.predict_proba(planted.L) - planted.oracle()).mean() < 0.02
    np.testing.assert_allclose(model.accuracies_, planted.accuracies, atol=0.03)


def test_the_silence_of_one_class_lfs_is_evidence():
    planted = synthetic.independent(5_000, 10, one_class=1.0, random_state=0)
    assert np.abs(IBCC().fit_predict_proba(planted.L) - planted.oracle()).mean() < 0.02


def test_subtypes_absorb_dependence_that_no_graph_declares():
    L, y, *_ = synthetic.cliques(
        3_000, 12, sizes=[4], accuracy=[0.65] * 4 + [0.8] * 8, coverage=1.0, random_state=0
    )
    assert EBCC(random_state=0).fit(L).score(L, y) > IBCC().fit(L).score(L, y) + 0.02


@pytest.mark.parametrize(
    ("name", "ibcc", "ebcc"),
    # EBCC is published at 23.1 on web, where its authors' code gives 25.6 on these votes.
    [
        ("bluebird", 11.1, 13.9),
        ("rte", 7.3, 6.9),
        ("trec", 29.5, 29.6),
        ("dog", 16.1, 16.0),
        ("web", 24.9, 25.6),
    ],
)
def test_published_error_rates(data, name, ibcc, ebcc):
    crowd = np.load(data / "votes" / "crowd" / f"{name}.npz")
    L, y = crowd["L"], crowd["y"]
    assert 100 * (1 - IBCC().fit(L).score(L, y)) == pytest.approx(ibcc, abs=0.2)
    assert 100 * (1 - EBCC(n_init=3, random_state=0).fit(L).score(L, y)) < ebcc + 0.5


@pytest.mark.parametrize(
    "model", [IBCC(), EBCC(n_init=2), Spectral(), FactorGraph()], ids=lambda m: type(m).__name__
)
class TestEveryModel:
    planted = synthetic.cliques(1_500, 9, n_classes=3, strength=1.5, random_state=0)

    def test_the_form_of_the_votes_does_not_matter(self, model, tmp_path):
        L, model = self.planted.L, clone(model).set_params(graph=self.planted.graph, random_state=0)
        dense = model.fit(L).predict_proba(L)
        for votes in L[::-1], sparse.csr_array(L + 1), pgmws.Stream(lambda: np.array_split(L, 2)):
            np.testing.assert_allclose(model.fit(votes).predict_proba(L), dense, atol=1e-3)
        model.save(tmp_path / "model.npz")
        loaded = pgmws.load(tmp_path / "model.npz")
        assert type(loaded) is type(model)
        np.testing.assert_array_equal(loaded.predict_proba(L), model.predict_proba(L))

    @pytest.mark.parametrize("graph", ["auto", ScoreTest()], ids=["auto", "learner"])
    def test_a_learned_graph_is_used(self, model, graph):
        L, y, true, _ = self.planted
        model = clone(model).set_params(graph=graph, random_state=0).fit(L)
        assert set(model.graph_.edges) == set(true.edges)
        assert model.score(L, y) > MajorityVote().fit(L).score(L, y)

    @pytest.mark.filterwarnings("ignore::pgmws.model.fit.FitWarning")
    def test_odd_lfs_and_an_unused_class(self, model):
        L, y, *_ = synthetic.independent(300, 8, accuracy=0.85, random_state=0)
        L[:, 0], L[:, 1], L[0] = -1, 1, -1
        model = clone(model).set_params(class_balance=[0.5, 0.5, 0.0], n_classes=3, random_state=0).fit(L)
        np.testing.assert_allclose(model.predict_proba(L).sum(axis=1), 1)
        np.testing.assert_allclose(model.class_balance_, [0.5, 0.5, 0])
        assert model.score(L, y) > 0.9


def test_starts_that_agree_end_the_search_without_changing_the_answer():
    L = synthetic.independent(20_000, 8, random_state=0).L
    few, every = (EBCC(n_init=n_init, random_state=0).fit(L) for n_init in (None, 10))
    assert few.lower_bound_ == pytest.approx(every.lower_bound_, abs=1e-4)
    np.testing.assert_allclose(few.predict_proba(L), every.predict_proba(L), atol=0.01)


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="n_subtypes must be a positive"):
        EBCC(n_subtypes=0).fit([[0, 1, 1]])
    with pytest.raises(ValueError, match="n_init must be a whole number"):
        EBCC(n_init=1.5).fit([[0, 1, 1]])


def test_a_large_model_gets_fewer_subtypes_and_says_so(monkeypatch):
    monkeypatch.setattr("pgmws.estimators.ebcc._SUBTYPE_CELLS", 2 * 5 * 3 * 2)
    with pytest.warns(FitWarning, match="got 2 subtype"):
        model = EBCC(n_subtypes=10, random_state=0).fit(synthetic.independent(200, 5, random_state=0).L)
    assert "got 2 subtype" in model.notes_[-1]
