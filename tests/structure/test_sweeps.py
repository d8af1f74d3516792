import numpy as np
import pytest

from pgmws import synthetic
from pgmws.estimators import EM
from pgmws.structure import PseudoLikelihood, RobustPCA, ScoreTest, edge_scores, sweep


@pytest.fixture(scope="module")
def planted():
    return synthetic.cliques(4_000, 18, sizes=(2, 3, 4), random_state=0)


@pytest.mark.parametrize("learner", [RobustPCA(), PseudoLikelihood(), ScoreTest()], ids=repr)
def test_edges_explode_past_the_elbow_while_the_fit_levels_off(learner, planted):
    result = sweep(learner, planted.L)
    assert (np.diff(result.thresholds) > 0).all()
    assert (np.diff(result.n_edges) <= 0).all()
    assert result.n_edges[0] > 40
    assert result.n_edges[-1] == 0
    assert 10 <= result.n_edges[result.thresholds == result.elbow].item() <= 16
    assert result.n_edges[result.bic.argmin()] == 10
    at_truth = result.fit[result.n_edges == 10][0]
    assert result.fit.max() - at_truth < 0.01 * (at_truth - result.fit[-1])
    assert result.default == learner.fit(planted.L).threshold_


def test_fit_is_the_log_likelihood_under_em_less_its_parameters(planted):
    table = sweep(ScoreTest(), planted.L, [0.08, 5.0]).to_frame()
    expected = [
        EM(graph=g, abstention="evidence").fit(planted.L).log_likelihood_ for g in (planted.graph, None)
    ]
    assert table["n_edges"].tolist() == table["n_modelled"].tolist() == [10, 0]
    n_parameters = 1 + 2 * np.array([8 + 26 + 80 + 9 * 2, 18 * 2])
    np.testing.assert_allclose(table["fit"], expected - n_parameters / 4_000, atol=2e-3)


def test_the_elbow_can_be_the_threshold(planted):
    assert edge_scores(ScoreTest(threshold="elbow").fit(planted.L).graph_, planted.graph).f1 > 0.75


def test_bad_thresholds_are_refused(planted):
    with pytest.raises(ValueError, match="thresholds"):
        sweep(ScoreTest(), planted.L, [-1.0])
