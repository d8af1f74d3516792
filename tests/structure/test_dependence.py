import numpy as np
import pytest
from scipy import sparse

from pgmws import synthetic
from pgmws.data.sources import as_source
from pgmws.model.pairs import count_pairs
from pgmws.structure import learn_graph
from pgmws.structure.correlations import correlate
from pgmws.structure.dependence import comparable_votes, find_dependence


def dependence(L):
    return find_dependence(count_pairs(as_source(L)))


def test_a_correlation_is_over_the_rows_where_both_are_observed():
    L = synthetic.independent(500, 3, one_class=[-1, -1, 1], random_state=0).L
    signed, observed = np.where(L < 0, 0, 2 * L - 1), (L >= 0) | [False, False, True]
    found = correlate(count_pairs(as_source(L)), np.array([0.0, 0.0, 1.0]))
    expected = [
        np.corrcoef(signed[observed[:, [a, b]].all(axis=1)].T)[a, b] for a, b in [(0, 1), (0, 2), (1, 2)]
    ]
    np.testing.assert_allclose(found.r, expected)


def test_scores_are_the_correlations_given_the_true_label():
    L, y, *_ = synthetic.cliques(50_000, 10, sizes=(2,), coverage=1.0, random_state=0)
    found, errors = dependence(L), y[:, None] != L
    assert found.repetition[0, 1] == pytest.approx(np.corrcoef(errors.T)[0, 1], abs=0.02)
    assert found.repetition[2:].max() < 0.01
    np.testing.assert_allclose(found.loadings, 1 - 2 * errors.mean(axis=0), atol=0.03)


@pytest.mark.parametrize(
    "accuracy",
    [[0.96] * 5, [0.95] * 3 + [0.62] * 5, [0.8] * 4 + [0.5] * 16, [0.55] * 60, [0.8] * 5 + [0.2] * 2],
    ids=["excellent", "excellent among weak", "good among guessers", "many weak", "contrarians"],
)
def test_independent_lfs_repeat_nothing(accuracy):
    L = synthetic.independent(3_000, len(accuracy), accuracy=accuracy, coverage=1.0, random_state=0).L
    assert dependence(L).repetition.sum(axis=1).max() < 0.1


def test_lazy_workers_who_share_a_batch_are_not_rules():
    L = synthetic.independent(6_000, 120, coverage=1.0, random_state=0).L
    L[:, ::3] = 1
    L[np.arange(6_000)[:, None] % 20 != np.arange(120) // 6] = -1
    assert learn_graph(L).number_of_edges() == 0


def test_rules_that_exclude_each_other_are_an_edge_but_no_repetition():
    L = synthetic.independent(5_000, 10, one_class=[1, 0] * 5, random_state=0).L
    L[L[:, 0] >= 0, 2] = -1
    assert list(learn_graph(L).edges) == [(0, 2)]
    assert dependence(L).repetition[0, 2] == 0


def test_a_few_changed_votes_move_the_scores_little():
    L = synthetic.cliques(2_000, 12, one_class=0.5, random_state=0).L
    changed = L.copy()
    changed[np.arange(12), np.arange(12)] = np.arange(12) % 2
    assert np.abs(dependence(L).scores - dependence(changed).scores).max() < 0.02


def test_a_huge_crowd_is_cut_to_its_most_active_workers():
    busy = synthetic.cliques(2_000, 8, sizes=(2,), strength=2.0, random_state=0).L
    rare = sparse.eye_array(2_000, 20_000, dtype=int)
    graph = learn_graph(sparse.hstack([rare, sparse.csr_array(busy + 1)], "csr"))
    assert list(graph.edges) == [(20_000, 20_001)]
    assert "among the 8 LFs" in graph.graph["note"]


def test_counting_only_the_comparable_votes_changes_nothing():
    source = as_source(synthetic.cliques(1_000, 10, coverage=[0.7] * 8 + [0.01] * 2, random_state=0).L)
    every = count_pairs(source)
    some = count_pairs(source, comparable_votes(every.state_counts))
    np.testing.assert_allclose(
        find_dependence(some, every.state_counts).scores, find_dependence(every).scores
    )
