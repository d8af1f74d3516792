"""What ``graph="auto"`` means."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import networkx as nx
import numpy as np

from pgmws.data.sources import as_source
from pgmws.model.fit import TooFewVotesError, count_states
from pgmws.model.pairs import count_pairs
from pgmws.structure.dependence import Dependence, comparable_votes, find_dependence
from pgmws.structure.survey import CannotLearnError, require_enough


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
        if source.is_one_shot:
            raise CannotLearnError(
                "An iterator can be read once, and the fit needs that pass. Pass Stream(function)."
            )
        require_enough(state_counts := count_states(source))
    except (CannotLearnError, TooFewVotesError) as error:
        graph = nx.empty_graph(source.schema.names)
        graph.graph["note"] = f"No graph was learned. {error}"
        return graph
    pairs = count_pairs(source, comparable_votes(state_counts))
    return graph_of(find_dependence(pairs, state_counts), source.schema.names)


def graph_of(dependence: Dependence, names: Sequence[Hashable]) -> nx.Graph:
    """Return the graph, on all the `names`, of the pairs whose dependence is certain and direct."""
    graph = nx.empty_graph(names)
    for a, b in np.argwhere(np.triu(dependence.edges())):
        weight = float(dependence.scores[a, b])
        graph.add_edge(names[dependence.lfs[a]], names[dependence.lfs[b]], weight=weight)
    if len(dependence.lfs) < len(names):
        graph.graph["note"] = f"Edges were sought among the {len(dependence.lfs):,} LFs that vote most."
    return graph
