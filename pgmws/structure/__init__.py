"""Structure learning: which LFs depend on each other given the label, from their votes alone."""

from pgmws.structure.auto import learn_graph
from pgmws.structure.base import StructureLearner
from pgmws.structure.metrics import EdgeScores, edge_scores
from pgmws.structure.score_test import ScoreTest
from pgmws.structure.survey import CannotLearnError, Survey

__all__ = [
    "CannotLearnError",
    "EdgeScores",
    "ScoreTest",
    "StructureLearner",
    "Survey",
    "edge_scores",
    "learn_graph",
]
