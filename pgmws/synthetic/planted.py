"""Planting a label model on a graph, and drawing from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations, pairwise
from typing import Any

import networkx as nx
import numpy as np

from pgmws.data.schema import Schema, check_size
from pgmws.data.sources import conform_source
from pgmws.data.votes import Votes
from pgmws.graph import CliqueTree, as_graph
from pgmws.model.edges import edge_design, typed_edges
from pgmws.model.factors import calibrate
from pgmws.model.inference import Evidence, population, posterior, sample
from pgmws.model.params import Params

_IMPOSSIBLE = -1e3  # a log potential whose exponential is exactly zero


@dataclass(frozen=True, eq=False)
class Planted:
    """A sample and the truth behind it. Unpacks as ``L, y, graph, params``.

    Attributes
    ----------
    L : ndarray of shape (n, m)
    y : ndarray of shape (n,)
    graph : nx.Graph
    params : Params
    """

    L: np.ndarray
    y: np.ndarray
    graph: nx.Graph
    params: Params

    @property
    def accuracies(self) -> np.ndarray:
        """The true P(right | it votes) of each LF."""
        return self.params.accuracies

    @property
    def votes(self) -> Votes:
        """`L` with the names of the LFs and the number of classes."""
        return Votes(self.L, self.params.schema)

    def oracle(self, L: Any = None) -> np.ndarray:
        """Return the Bayes posterior, shape (n, k), of this sample or of other votes."""
        evidence = Evidence.of(self.params)
        source = conform_source(self.votes if L is None else L, self.params.schema)
        return source.map(lambda chunk: posterior(evidence, chunk).by_class.T)

    def population(self) -> Votes:
        """Return every possible row with its exact weight: an endless sample, which estimators accept."""
        return population(self.params)

    def __iter__(self) -> Any:
        return iter((self.L, self.y, self.graph, self.params))


def from_params(params: Params, n_rows: int, graph: Any = None, random_state: Any = None) -> Planted:
    """Draw from any label model, such as a fitted ``model.params_``. The graph defaults to its cliques."""
    if n_rows < 0:
        raise ValueError(f"n_rows cannot be negative, but it is {n_rows}.")
    names = params.schema.names
    if graph is None:
        graph = [(names[a], names[b]) for clique in params.tree.cliques for a, b in combinations(clique, 2)]
    votes, y = sample(params, n_rows, np.random.default_rng(random_state))
    return Planted(votes.matrix, y, as_graph(graph, names), params)


def on_graph(
    n_rows: int,
    graph: nx.Graph,
    *,
    n_classes: int = 2,
    class_balance: Any = None,
    accuracy: Any = (0.6, 0.9),
    coverage: Any = 0.7,
    one_class: Any = 0.0,
    strength: float = 1.0,
    random_state: Any = None,
) -> Planted:
    """Draw votes from LFs that depend on each other as `graph` says.

    Parameters
    ----------
    n_rows : int
    graph : nx.Graph
        One node for each LF. Columns follow the nodes' order, or their numbers if those are ``0..m-1``.
    n_classes : int
    class_balance : array-like of shape (k,), optional
        By default the classes are equally common.
    accuracy, coverage : float, tuple (low, high), or list or array of shape (m,)
        P(right | it votes) and P(it votes): the same for all, drawn uniformly, or one for each LF.
    one_class : float, or list or array of shape (m,)
        Polarity: the share of LFs that vote for a single class (the classes take turns), or each LF's class,
        with -1 for any. Such an LF abstains where it would have named another, which lowers its coverage.
    strength : float
        Each edge multiplies the odds that its LFs agree by ``exp(strength)``. An edge's own "strength" wins.
    random_state : int or numpy.random.Generator, optional

    Notes
    -----
    P(votes | y) is proportional to ``prod_j f_j(vote_j, y) prod_ab exp(strength [vote_a = vote_b])``. The f_j
    are solved for, so that each LF alone keeps the stated accuracy and coverage at any strength.

    Examples
    --------
    >>> planted = on_graph(100, nx.cycle_graph(4), accuracy=0.8, strength=2.0, random_state=0)
    >>> planted.L.shape, planted.accuracies.round(3).tolist()
    ((100, 4), [0.8, 0.8, 0.8, 0.8])
    """
    rng, m = np.random.default_rng(random_state), len(graph)
    check_size(m, n_classes)
    schema = Schema(tuple(range(m) if set(graph) == set(range(m)) else graph), tuple(range(n_classes)))
    balance = planted_balance(class_balance, n_classes)
    right = lf_shares("accuracy", accuracy, m, rng)[:, None, None]
    voting = lf_shares("coverage", coverage, m, rng)[:, None, None]
    confusions = np.where(np.eye(n_classes, dtype=bool), right, (1 - right) / (n_classes - 1))
    only = _polarities(one_class, m, n_classes, rng)[:, None, None]
    votes = voting * confusions * ((only < 0) | (only == np.arange(n_classes)[:, None]))
    marginals = np.concatenate([np.maximum(1 - votes.sum(axis=1, keepdims=True), 0), votes], axis=1)
    tree = CliqueTree.from_graph(graph, schema)
    tables = _couple(tree, marginals, edge_potentials(tree, as_graph(graph, schema.names), schema, strength))
    return from_params(Params(schema, tree, balance, tables), n_rows, graph, rng)


def clique_graph(sizes: Sequence[int], n_lfs: int) -> nx.Graph:
    """Return disjoint cliques of these sizes on the first LFs."""
    if sum(sizes) > n_lfs:
        raise ValueError(f"The cliques hold {sum(sizes)} LFs, but n_lfs={n_lfs}. Raise n_lfs.")
    graph = nx.empty_graph(n_lfs)
    for start, end in pairwise(accumulate(sizes, initial=0)):
        graph.add_edges_from(combinations(range(start, end), 2))
    return graph


def planted_balance(class_balance: Any, n_classes: int) -> np.ndarray:
    balance = np.full(n_classes, 1 / n_classes) if class_balance is None else np.array(class_balance, float)
    if balance.shape != (n_classes,) or (balance < 0).any() or not np.isclose(balance.sum(), 1):
        raise ValueError(f"class_balance must be {n_classes} shares that sum to 1, not {balance.tolist()}.")
    return balance / balance.sum()


def lf_values(name: str, value: Any, n_lfs: int, rng: np.random.Generator) -> np.ndarray:
    """Return a number for each LF from one number, a (low, high) tuple to draw from, or one for each."""
    values = (
        rng.uniform(*value, n_lfs) if isinstance(value, tuple) and len(value) == 2 else np.array(value, float)
    )
    if values.shape not in ((), (n_lfs,)) or not np.isfinite(values).all():
        raise ValueError(f"{name} must be a number, a (low, high) tuple, or {n_lfs} numbers, not {value!r}.")
    return np.broadcast_to(values, n_lfs)


def edge_potentials(tree: CliqueTree, graph: nx.Graph, schema: Schema, strength: float) -> np.ndarray:
    """Return the edges' log potentials, shape (n_patterns, k); an edge's own "strength" and "kind" count."""
    weights = np.array([weight for *_, weight in graph.edges(data="strength", default=strength)], float)
    if not np.isfinite(weights).all():
        raise ValueError("The strength of every edge must be a finite number.")
    return (edge_design(tree, typed_edges(graph, schema.names), schema) @ weights).reshape(
        -1, schema.n_classes
    )


def lf_shares(name: str, value: Any, n_lfs: int, rng: np.random.Generator) -> np.ndarray:
    """Return `lf_values` that must be probabilities."""
    values = lf_values(name, value, n_lfs, rng)
    if not ((values >= 0) & (values <= 1)).all():
        raise ValueError(f"{name} must lie between 0 and 1, not {value!r}.")
    return values


def _polarities(one_class: Any, n_lfs: int, n_classes: int, rng: np.random.Generator) -> np.ndarray:
    if np.ndim(one_class) == 0 and 0 <= one_class <= 1:
        turn = rng.permutation(n_lfs)
        return np.where(turn < round(one_class * n_lfs), turn % n_classes, -1)
    if np.shape(one_class) != (n_lfs,) or not np.isin(one_class, range(-1, n_classes)).all():
        raise ValueError(
            f"one_class must be a share, or a class or -1 for each of {n_lfs} LFs, not {one_class!r}."
        )
    return np.array(one_class)


def _couple(tree: CliqueTree, marginals: np.ndarray, agreement: np.ndarray) -> np.ndarray:
    """Return the tables with these interactions and these marginals, by minimising the convex dual."""
    if not agreement.any():
        return tree.product(marginals)
    from scipy.optimize import minimize

    possible = marginals > 1e-12
    scale = np.sqrt(np.where(possible, marginals, 1))  # evens out the curvature

    def calibrated(scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        fields = np.where(possible, scaled.reshape(marginals.shape) / scale, _IMPOSSIBLE)
        return fields, *calibrate(tree, agreement + tree.spread(fields))

    def dual(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        fields, tables, log_partition = calibrated(scaled)
        gradient = possible * (tree.marginalize(tables) - marginals) / scale
        return log_partition.sum() - (fields * marginals)[possible].sum(), gradient.ravel()

    start = (2 * np.log(scale) * scale).ravel()
    return calibrated(
        minimize(dual, start, jac=True, method="L-BFGS-B", options={"ftol": 0, "gtol": 1e-6}).x
    )[1]
