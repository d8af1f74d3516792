"""Votes drawn from planted models, with the true labels, graph and parameters beside them."""

from pgmws.synthetic.families import chain, cliques, independent, random_graph, star, tree
from pgmws.synthetic.planted import Planted, from_params, on_graph

__all__ = [
    "Planted",
    "chain",
    "cliques",
    "from_params",
    "independent",
    "on_graph",
    "random_graph",
    "star",
    "tree",
]
