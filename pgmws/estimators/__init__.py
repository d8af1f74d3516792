"""Estimators of a label model. All take ``(n_classes, class_balance, graph, random_state)``."""

from pgmws.estimators.base import VoteEstimator
from pgmws.estimators.em import EM
from pgmws.estimators.majority import MajorityVote
from pgmws.estimators.moments.inverse_covariance import InverseCovariance, estimate_balance
from pgmws.estimators.moments.triplets import Triplets

__all__ = ["EM", "InverseCovariance", "MajorityVote", "Triplets", "VoteEstimator", "estimate_balance"]
