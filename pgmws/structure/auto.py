"""What ``graph="auto"`` means."""

from __future__ import annotations

from typing import Any

import networkx as nx

from pgmws.data.sources import as_source
from pgmws.pruning import LEARNED_CLIQUE_CELLS
from pgmws.structure.double_counting import DoubleCounting
from pgmws.structure.survey import CannotLearnError


def learn_graph(L: Any) -> nx.Graph:
    """Return the dependencies that a label model should allow for, or none where nothing can be learned.

    These are the pairs that repeat each other's votes beyond what the label explains, by enough to
    matter. The score test finds them, and the pseudo-likelihood removes the indirect ones. Pairs that
    only abstain together, or that agree too little, are left out; the learners report those too.

    Parameters
    ----------
    L : votes of shape (n, m)
        Anything that `pgmws.as_votes` takes, a `pgmws.Stream`, or a Dask array or frame.

    Returns
    -------
    nx.Graph
        Every LF as a node, and each edge's strength as its "weight". If the votes are too few or too
        many to learn from, or can be read only once, ``graph.graph["note"]`` says so.

    Examples
    --------
    >>> graph = learn_graph([[0, 0], [1, 1]])
    >>> graph.number_of_edges(), graph.graph["note"][:22]
    (0, 'No graph was learned. ')
    """
    source = as_source(L)
    if source.is_one_shot:
        reason = "An iterator can be read once, and the fit needs that pass. Pass Stream(function)."
    elif source.schema.n_states**2 * source.schema.n_classes > LEARNED_CLIQUE_CELLS:
        reason = f"With {source.schema.n_states - 1} possible votes, even one pair's table is too large to estimate."
    else:
        try:
            return DoubleCounting().fit(source).graph_
        except CannotLearnError as error:
            reason = str(error)
    graph = nx.empty_graph(source.schema.names)
    graph.graph["note"] = f"No graph was learned. {reason}"
    return graph
