"""Votes drawn from planted models, with the true labels, graph and parameters beside them."""

from pgmws.synthetic.continuous import PlantedContinuous, continuous
from pgmws.synthetic.factor_graph import factor_graph
from pgmws.synthetic.families import chain, cliques, independent, random_graph, star, tree
from pgmws.synthetic.planted import Planted, from_params, on_graph
from pgmws.synthetic.tags import PlantedMultilabel, multilabel

__all__ = [
    "Planted",
    "PlantedContinuous",
    "PlantedMultilabel",
    "chain",
    "cliques",
    "continuous",
    "factor_graph",
    "from_params",
    "independent",
    "multilabel",
    "on_graph",
    "random_graph",
    "star",
    "tree",
]
