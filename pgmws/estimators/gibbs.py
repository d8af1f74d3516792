"""Persistent Gibbs chains on a factor graph, for graphs too wide to tabulate."""

from __future__ import annotations

from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy import sparse

from pgmws.data.votes import Votes
from pgmws.estimators.factor_graph_weights import Factors
from pgmws.synthetic.factor_graph import DIRECTED, Edge, edge_table, edge_values


class _Links(NamedTuple):
    """The edges of one kind and direction that reach a block of LFs."""

    table: np.ndarray | None  # (k, own state, neighbour's state); None is the identity
    edges: np.ndarray  # the edge behind each stored entry of `matrix`
    matrix: sparse.csr_array  # (LFs of the block, m), for the weights


class Chains:
    """Draws from P(votes | y), with the same number of chains for each class.

    The class of a chain is fixed. With many LFs the votes pin the class down, so a sampler that
    redrew it would never leave the class it began in.

    Attributes
    ----------
    states : ndarray of shape (m, k, chains for each class)
    """

    def __init__(self, factors: Factors, per_class: int, rng: np.random.Generator) -> None:
        schema = factors.schema
        self.factors, self.rng = factors, rng
        self.states = np.zeros((schema.n_lfs, schema.n_classes, per_class), schema.dtype)
        self._one_hot = np.zeros((schema.n_lfs, schema.n_classes, schema.n_states, per_class), np.float32)
        self._by_kind = edges_by_kind(factors.edges)
        self._blocks = _independent_blocks(factors, self._by_kind)

    def sweep(self, weights: np.ndarray) -> None:
        """Redraw every LF given its neighbours; LFs that share no edge are drawn together."""
        own = self.factors.lf_potentials(weights).transpose(0, 2, 1)[..., None].astype(np.float32)
        edge_weights = self.factors.split(weights)[2]
        shape, flat = self._one_hot.shape[1:], self._one_hot.reshape(len(own), -1)
        all_states = np.arange(shape[1])[:, None]
        for lfs, neighbours in self._blocks:
            field = np.broadcast_to(own[lfs], (len(lfs), *shape))
            for table, edges, matrix in neighbours:
                matrix.data[:] = edge_weights[edges]
                pull = (matrix @ flat).reshape(field.shape)
                field = field + (pull if table is None else table @ pull)
            mass = np.exp(field - field.max(axis=2, keepdims=True))
            for state in range(1, shape[1]):  # far quicker than cumsum along so short an axis
                mass[:, :, state] += mass[:, :, state - 1]
            level = (1 - self.rng.random(mass[:, :, -1:].shape, np.float32)) * mass[:, :, -1:]
            self.states[lfs] = drawn = (mass < level).sum(axis=2, dtype=self.states.dtype)
            self._one_hot[lfs] = drawn[:, :, None] == all_states

    def means(self, balance: np.ndarray) -> np.ndarray:
        """Return the mean of every factor, with the classes in these shares."""
        by_state = self._one_hot.mean(axis=3).transpose(0, 2, 1) * balance
        by_edge, states = np.empty(len(self.factors.edges)), self.states
        for kind, (edges, first, second) in self._by_kind.items():
            rightness = ()
            if kind in DIRECTED:
                right = self.factors.schema.support[states, np.arange(len(balance))[:, None]]
                rightness = right[first], right[second]
            values = edge_values(kind, states[first], states[second], *rightness)
            by_edge[edges] = values.sum(axis=2, dtype=np.int32) @ balance / states.shape[2]
        return np.concatenate([self.factors.lf_totals(by_state), by_edge])

    def votes(self) -> Votes:
        """Return the chains as rows of votes, class by class."""
        return Votes(
            np.ascontiguousarray(self.states.reshape(len(self.states), -1).T) - 1, self.factors.schema
        )


def edges_by_kind(edges: list[Edge]) -> dict[str, np.ndarray]:
    """Return three rows for each kind: the positions of its edges, their first LFs and their second."""
    grouped: dict[str, list[tuple[int, int, int]]] = {}
    for e, (first, second, kind) in enumerate(edges):
        grouped.setdefault(kind, []).append((e, first, second))
    return {kind: np.array(rows).T for kind, rows in grouped.items()}


def _independent_blocks(
    factors: Factors, by_kind: dict[str, np.ndarray]
) -> list[tuple[np.ndarray, list[_Links]]]:
    """Colour the graph, and give each colour the edges that reach it."""
    m, reaching = factors.schema.n_lfs, []
    for kind, (edges, first, second) in by_kind.items():
        table = edge_table(kind, factors.schema).transpose(2, 0, 1)
        forward = sparse.csr_array((edges + 1, (first, second)), shape=(m, m))  # a zero would not be stored
        if kind == "similar":
            reaching.append((None, forward + forward.T))
        else:
            table = table.astype(np.float32)
            reaching += [(table, forward), (table.transpose(0, 2, 1), forward.T.tocsr())]
    graph = nx.empty_graph(m)
    graph.add_edges_from(edge[:2] for edge in factors.edges)
    colour_of = nx.greedy_color(graph)
    colours = np.array([colour_of[j] for j in range(m)])
    blocks = []
    for colour in range(colours.max() + 1):
        lfs = np.flatnonzero(colours == colour)
        rows = [(table, numbers[lfs].sorted_indices()) for table, numbers in reaching]
        blocks.append((lfs, [_Links(table, r.data - 1, r.astype(np.float32)) for table, r in rows if r.nnz]))
    return blocks
