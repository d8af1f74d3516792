import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pgmws import Stream, as_votes, synthetic
from pgmws.structure import ScoreTest, edge_stability


@pytest.fixture(scope="module")
def L():
    return synthetic.cliques(1_500, 10, sizes=(2, 2), random_state=0).L


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        lambda L: sparse.csr_array(L + 1),
        lambda L: as_votes(L).distinct(),
        lambda L: Stream(lambda: np.split(L, 2)),
    ],
    ids=["array", "sparse", "weighted", "stream"],
)
def test_true_edges_come_back_and_chance_ones_do_not(L, form):
    table = edge_stability(ScoreTest(threshold=0.045), form(L), 10).set_index(["lf_a", "lf_b"])
    assert set(table.index[:2]) == {(0, 1), (2, 3)}
    assert table["frequency"].iloc[:2].tolist() == [1, 1]
    assert len(table) > 2
    assert table["frequency"].iloc[2:].mean() < 0.4


def test_the_seed_alone_decides(L):
    learner = ScoreTest(threshold=0.04)
    first = edge_stability(learner, L, 4, random_state=1)
    with joblib.parallel_config("threading"):
        pd.testing.assert_frame_equal(first, edge_stability(learner, L, 4, random_state=1, n_jobs=2))
    assert not first.equals(edge_stability(learner, L, 4, random_state=2))


def test_no_edges_give_an_empty_table(L):
    table = edge_stability(ScoreTest(threshold=5.0), L, 2)
    assert table.empty
    assert list(table) == ["lf_a", "lf_b", "frequency", "in_graph", "weight"]


def test_needs_a_resample(L):
    with pytest.raises(ValueError, match="n_resamples"):
        edge_stability(ScoreTest(), L, 0)
