"""Structure learning: which LFs depend on each other given the label, from their votes alone."""

from pgmws.structure.auto import learn_graph
from pgmws.structure.base import StructureLearner
from pgmws.structure.baselines import ChowLiu, GraphicalLasso
from pgmws.structure.metrics import EdgeCurve, EdgeScores, average_precision, edge_curve, edge_scores
from pgmws.structure.pseudo_likelihood import PseudoLikelihood
from pgmws.structure.robust_pca import RobustPCA
from pgmws.structure.score_test import ScoreTest
from pgmws.structure.stability import edge_stability
from pgmws.structure.survey import CannotLearnError, Survey
from pgmws.structure.sweeps import Sweep, sweep

__all__ = [
    "CannotLearnError",
    "ChowLiu",
    "EdgeCurve",
    "EdgeScores",
    "GraphicalLasso",
    "PseudoLikelihood",
    "RobustPCA",
    "ScoreTest",
    "StructureLearner",
    "Survey",
    "Sweep",
    "average_precision",
    "edge_curve",
    "edge_scores",
    "edge_stability",
    "learn_graph",
    "sweep",
]
