"""Estimators of a label model. All take ``(n_classes, class_balance, graph, random_state)``."""

from pgmws.estimators.base import VoteEstimator
from pgmws.estimators.bcc import EBCC, IBCC
from pgmws.estimators.em import EM
from pgmws.estimators.factor_graph.estimator import FactorGraph
from pgmws.estimators.majority import MajorityVote
from pgmws.estimators.moments.inverse_covariance import InverseCovariance, estimate_balance
from pgmws.estimators.moments.triplets import Triplets
from pgmws.estimators.spectral import Spectral

__all__ = [
    "EBCC",
    "EM",
    "IBCC",
    "FactorGraph",
    "InverseCovariance",
    "MajorityVote",
    "Spectral",
    "Triplets",
    "VoteEstimator",
    "estimate_balance",
]
