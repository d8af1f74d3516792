import networkx as nx
import pytest

from pgmws.structure import edge_scores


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
