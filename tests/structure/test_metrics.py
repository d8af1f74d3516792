import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from pgmws import synthetic
from pgmws.structure import ScoreTest, average_precision, edge_curve, edge_scores


@pytest.mark.parametrize(
    ("found", "true", "expected"),
    [
        (nx.path_graph(3), {(1, 0), (2, 1)}, (1, 1, 1, True)),
        (nx.complete_graph(3), [(0, 1), (5, 6)], (1 / 3, 1 / 2, 0.4, False)),
        ([], [(0, 1)], (1, 0, 0, False)),
        ([(0, 1)], nx.empty_graph(2), (0, 1, 0, False)),
        ([], [], (1, 1, 1, True)),
    ],
)
def test_edge_scores(found, true, expected):
    assert edge_scores(found, true) == expected


def test_learners_and_frames_are_read_by_name_and_a_matrix_is_no_list_of_edges():
    L = pd.DataFrame(synthetic.cliques(3_000, 6, sizes=[2], random_state=0).L, columns=list("abcdef"))
    learner = ScoreTest().fit(L)
    assert edge_scores(learner, [("a", "b")]).exact
    assert average_precision(pd.DataFrame(learner.scores_, columns=L.columns), [("a", "b")]) == 1
    with pytest.raises(ValueError, match="not a list of edges"):
        edge_scores(nx.to_numpy_array(learner.graph_), [(0, 1)])
    with pytest.raises(ValueError, match="Call fit"):
        average_precision(ScoreTest(), [(0, 1)])


def test_each_point_of_the_curve_is_the_graph_at_its_threshold():
    L, _, graph, _ = synthetic.cliques(300, 8, strength=0.5, random_state=0)
    true = nx.relabel_nodes(graph, dict(enumerate("abcdefgh")))
    learner = ScoreTest().fit(pd.DataFrame(L, columns=list("abcdefgh")))
    for precision, recall, threshold in zip(*edge_curve(learner, true), strict=True):
        assert edge_scores(learner.graph_at(threshold - 1e-12), true)[:2] == pytest.approx(
            (precision, recall)
        )


def test_average_precision_is_scikit_learns_even_with_ties():
    scores, true = np.triu(np.random.default_rng(0).integers(0, 4, (9, 9)), 1), nx.path_graph(9)
    pairs = np.triu_indices(9, 1)
    expected = average_precision_score(nx.to_numpy_array(true)[pairs], scores[pairs])
    assert average_precision(scores, true) == average_precision(scores.T, true) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scores", "true", "message"),
    [(np.eye(3), [], "no edge"), (np.eye(3), [(0, "b")], "'b'"), (np.ones((3, 2)), [(0, 1)], "square")],
)
def test_a_curve_that_cannot_be_drawn_says_why(scores, true, message):
    with pytest.raises(ValueError, match=message):
        edge_curve(scores, true)
