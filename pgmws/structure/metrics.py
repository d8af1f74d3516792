"""A learned graph against the true one."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import networkx as nx


class EdgeScores(NamedTuple):
    """Precision is 1 when no edge was found, and recall is 1 when there was none to find."""

    precision: float
    recall: float
    f1: float
    exact: bool


def edge_scores(found: Any, true: Any) -> EdgeScores:
    """Compare two graphs by their edges, whatever their direction, weight or kind.

    Parameters
    ----------
    found, true : nx.Graph or iterable of pairs

    Examples
    --------
    >>> edge_scores([(1, 0), (2, 3)], [(0, 1)])
    EdgeScores(precision=0.5, recall=1.0, f1=0.6666666666666666, exact=False)
    """
    ours, theirs = _edges(found), _edges(true)
    hits = len(ours & theirs)
    return EdgeScores(
        precision=hits / len(ours) if ours else 1.0,
        recall=hits / len(theirs) if theirs else 1.0,
        f1=2 * hits / (len(ours) + len(theirs)) if ours or theirs else 1.0,
        exact=ours == theirs,
    )


def _edges(graph: Any) -> set[frozenset[Hashable]]:
    return {frozenset(edge[:2]) for edge in (graph.edges if isinstance(graph, nx.Graph) else graph)}
