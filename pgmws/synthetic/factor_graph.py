"""The factor graph of the data-programming papers: its typed edges, and exact samples from it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy import sparse

from pgmws.data.schema import Schema
from pgmws.graph import CliqueTree, as_graph
from pgmws.model.factors import calibrate
from pgmws.model.params import Params
from pgmws.synthetic.planted import Planted, from_params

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


def factor_graph(
    n_rows: int,
    n_lfs: int,
    *,
    sizes: Sequence[int] = (),
    graph: Any = None,
    accuracy: Any = (0.3, 1.0),
    strength: float = 1.0,
    propensity: Any = 0.0,
    n_classes: int = 2,
    class_balance: Any = None,
    random_state: Any = None,
) -> Planted:
    """Draw exactly from the papers' factor graph, given its weights.

    Parameters
    ----------
    n_rows, n_lfs : int
    sizes : sequence of int
        Disjoint cliques of similar edges, on the first LFs.
    graph : nx.Graph or list of edges, optional
        Further edges, typed as `pgmws.estimators.FactorGraph` reads them.
    accuracy, propensity : float, tuple (low, high), or list or array of shape (m,)
        The weights theta_j and rho_j: the same for all, drawn uniformly, or one for each LF.
    strength : float
        The weight of each edge. An edge's own "strength" wins.
    n_classes : int
    class_balance : array-like of shape (k,), optional
        By default the classes are equally common.
    random_state : int or numpy.random.Generator, optional

    Notes
    -----
    A right vote scores rho_j + theta_j, a wrong one rho_j - theta_j and an abstention 0. That is the signed
    form of Bach et al., in which a lone LF with theta = 1 and two classes has accuracy 0.88. The accuracy
    weight that `FactorGraph` fits is 2 theta, and its propensity weight is rho - theta. Edges change the
    accuracies and coverages; `on_graph` holds those fixed.

    References
    ----------
    Bach et al. (2017), Learning the structure of generative models without labeled data, arXiv:1703.00854.

    Examples
    --------
    >>> planted = factor_graph(4_828, 25, sizes=(2, 2), accuracy=1.0, strength=0.25, random_state=0)
    >>> list(planted.graph.edges), planted.accuracies[-1].round(2).item()
    ([(0, 1), (2, 3)], 0.88)
    """
    rng, schema = np.random.default_rng(random_state), Schema(tuple(range(n_lfs)), tuple(range(n_classes)))
    if sum(sizes) > n_lfs:
        raise ValueError(f"The cliques hold {sum(sizes)} LFs, but n_lfs={n_lfs}. Raise n_lfs.")
    graph = as_graph(graph, schema.names)
    for members in np.split(np.arange(sum(sizes)), np.cumsum(sizes, dtype=int)):
        graph.add_edges_from(combinations(members.tolist(), 2))
    balance = np.full(n_classes, 1 / n_classes) if class_balance is None else np.array(class_balance, float)
    if balance.shape != (n_classes,) or (balance < 0).any() or not np.isclose(balance.sum(), 1):
        raise ValueError(f"class_balance must be {n_classes} shares that sum to 1, not {balance.tolist()}.")
    theta, rho = lf_values("accuracy", accuracy, n_lfs, rng), lf_values("propensity", propensity, n_lfs, rng)
    nodes = rho[:, None, None] + theta[:, None, None] * np.where(schema.support, 1, -1)
    nodes[:, 0] = 0
    tree = CliqueTree.from_graph(graph, schema)
    weights = np.array([weight for *_, weight in graph.edges(data="strength", default=strength)], float)
    if not np.isfinite(weights).all():
        raise ValueError("The strength of every edge must be a finite number.")
    links = edge_design(tree, typed_edges(graph, schema.names), schema) @ weights
    tables, _ = calibrate(tree, tree.spread(nodes) + links.reshape(-1, n_classes))
    return from_params(Params(schema, tree, balance / balance.sum(), tables), n_rows, graph, rng)


def lf_values(name: str, value: Any, n_lfs: int, rng: np.random.Generator) -> np.ndarray:
    """Return a number for each LF from one number, a (low, high) tuple to draw from, or one for each."""
    values = (
        rng.uniform(*value, n_lfs) if isinstance(value, tuple) and len(value) == 2 else np.array(value, float)
    )
    if values.shape not in ((), (n_lfs,)) or not np.isfinite(values).all():
        raise ValueError(f"{name} must be a number, a (low, high) tuple, or {n_lfs} numbers, not {value!r}.")
    return np.broadcast_to(values, n_lfs)
