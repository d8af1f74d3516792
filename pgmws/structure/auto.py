"""What ``graph="auto"`` means."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import networkx as nx
import numpy as np

from pgmws.data.chunked import Source
from pgmws.data.sources import as_source
from pgmws.model.fit import TooFewVotesError, count_states
from pgmws.model.pairs import count_pairs
from pgmws.structure.dependence import Dependence, comparable_votes, find_dependence
from pgmws.structure.survey import CannotLearnError, require_enough

_CERTAINTY = 0.99
_SMALLEST_SCORE = 0.02  # below this, large samples show only that one factor is an approximation
_INDIRECT_SHARE = 0.4  # of a correlation, left once a third LF is given; in a clique at least half is


def learn_graph(L: Any) -> nx.Graph:
    """Return the dependencies that a label model should allow for, or none where nothing can be learned.

    These are the pairs whose votes are correlated beyond what the label explains, less those that a third
    LF accounts for. Workers who only answered the same rows are not joined, as they are by the learners.

    Parameters
    ----------
    L : votes of shape (n, m)
        Anything that `pgmws.as_votes` takes, a `pgmws.Stream`, or a Dask array or frame.

    Returns
    -------
    nx.Graph
        Every LF as a node, and each edge's score as its "weight". If the votes are too few to learn
        from, or can be read only once, or some LFs were left out, ``graph.graph["note"]`` says so.

    Examples
    --------
    >>> graph = learn_graph([[0, 0], [1, 1]])
    >>> graph.number_of_edges(), graph.graph["note"][:22]
    (0, 'No graph was learned. ')
    """
    source = as_source(L)
    try:
        state_counts = _count_states(source)
    except (CannotLearnError, TooFewVotesError) as error:
        graph = nx.empty_graph(source.schema.names)
        graph.graph["note"] = f"No graph was learned. {error}"
        return graph
    pairs = count_pairs(source, comparable_votes(state_counts))
    return graph_of(find_dependence(pairs, state_counts), source.schema.names)


def _count_states(source: Source) -> np.ndarray:
    if source.is_one_shot:
        raise CannotLearnError(
            "An iterator can be read once, and the fit needs that pass. Pass Stream(function)."
        )
    state_counts = count_states(source)
    require_enough(state_counts)
    return state_counts


def graph_of(dependence: Dependence, names: Sequence[Hashable]) -> nx.Graph:
    """Return the graph, on all the `names`, of the pairs whose dependence is certain and direct."""
    is_edge = (dependence.certainty > _CERTAINTY) & (dependence.scores > _SMALLEST_SCORE)
    correlations, graph = dependence.residual * is_edge, nx.empty_graph(names)
    for a, b in np.argwhere(np.triu(is_edge & ~_is_indirect(correlations))):
        weight = float(dependence.scores[a, b])
        graph.add_edge(names[dependence.lfs[a]], names[dependence.lfs[b]], weight=weight)
    if len(dependence.lfs) < len(names):
        graph.graph["note"] = f"Edges were sought among the {len(dependence.lfs):,} LFs that vote most."
    return graph


def _is_indirect(r: np.ndarray) -> np.ndarray:
    """Return which pairs lose most of their correlation given a third LF that is closer to both."""
    indirect = np.zeros(r.shape, bool)
    for to_third in r[np.count_nonzero(r, axis=1) > 1]:
        near = np.flatnonzero(to_third)
        pairs, link = np.ix_(near, near), to_third[near]
        size, rest = np.abs(r[pairs]), np.sqrt(1 - link**2)
        left = (r[pairs] - np.outer(link, link)) * np.sign(r[pairs])
        is_closer = np.minimum.outer(np.abs(link), np.abs(link)) > size
        indirect[pairs] |= is_closer & (left < _INDIRECT_SHARE * size * np.outer(rest, rest))
    return indirect
