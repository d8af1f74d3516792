"""The typed edges of the data-programming papers, as factors on two votes and the label."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy import sparse

from pgmws.data.schema import Schema
from pgmws.graph import CliqueTree

KINDS = ("similar", "fixing", "reinforcing", "exclusive")
DIRECTED = ("fixing", "reinforcing")  # these are also the kinds whose value depends on the label


class Edge(NamedTuple):
    """A factor on the LFs at two positions; in a directed kind, `second` follows up on `first`."""

    first: int
    second: int
    kind: str


def typed_edges(graph: nx.Graph, names: Sequence[Hashable]) -> list[Edge]:
    """Return the edges of a graph that `as_graph` made, in its order, reading "kind" and "first"."""
    position = {name: j for j, name in enumerate(names)}
    lookup = {j: j for j in range(len(names))} | {str(name): j for name, j in position.items()} | position
    edges = []
    for a, b, data in graph.edges(data=True):
        kind, ends = data.get("kind", "similar"), (position[a], position[b])
        if kind not in KINDS:
            raise ValueError(f"The edge {a!r} - {b!r} has the kind {kind!r}. Use one of {', '.join(KINDS)}.")
        first = lookup.get(data.get("first")) if kind in DIRECTED else ends[0]
        if first not in ends:
            raise ValueError(
                f'The {kind} edge {a!r} - {b!r} has a direction. Set its attribute "first" to whichever of '
                f"the two votes first, so that the other follows up on it; it is {data.get('first')!r}."
            )
        edges.append(Edge(first, sum(ends) - first, kind))
    return edges


def edge_values(
    kind: str, a: np.ndarray, b: np.ndarray, a_right: Any = None, b_right: Any = None
) -> np.ndarray:
    """Return a factor's value, given the states of its two LFs and, if it is directed, whether each is right."""
    if kind == "similar":
        return (a == b).view(np.int8)
    if kind == "exclusive":
        return -((a > 0) & (b > 0)).view(np.int8)
    confirmed = b_right & (a_right if kind == "reinforcing" else (a > 0) & ~a_right)
    return confirmed.view(np.int8) - ((a == 0) & (b > 0))


def edge_table(kind: str, schema: Schema) -> np.ndarray:
    """Return a factor's value by the first LF's state, the second's and the class."""
    a, b, y = np.ogrid[: schema.n_states, : schema.n_states, : schema.n_classes]
    values = edge_values(kind, a, b, schema.support[a, y], schema.support[b, y])
    return np.broadcast_to(values, (schema.n_states, *schema.support.shape))


def edge_design(tree: CliqueTree, edges: Sequence[Edge], schema: Schema) -> sparse.csc_array:
    """Return each edge's value by (pattern, class) in the first clique that holds it, if any does."""
    k, n_states = schema.n_classes, schema.n_states
    home = {
        frozenset(pair): c
        for c in reversed(range(len(tree.cliques)))
        for pair in combinations(tree.cliques[c], 2)
    }
    tables = {kind: edge_table(kind, schema) for kind in {edge.kind for edge in edges}}
    cells, values = [np.empty(0, int)] * (len(edges) + 1), [np.empty(0)] * (len(edges) + 1)
    for e, (first, second, kind) in enumerate(edges, start=1):
        if (c := home.get(frozenset((first, second)))) is not None:
            clique = tree.cliques[c]
            states = np.indices((n_states,) * len(clique), schema.dtype).reshape(len(clique), -1)
            table = tables[kind][states[clique.index(first)], states[clique.index(second)]].ravel()
            cells[e], values[e] = tree.offsets[c] * k + np.flatnonzero(table), table[table != 0]
    columns = np.concatenate(values), np.concatenate(cells), np.cumsum([len(part) for part in cells])
    return sparse.csc_array(columns, shape=(tree.n_patterns * k, len(edges)))
