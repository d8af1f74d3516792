"""Estimators of a label model. All take ``(n_classes, class_balance, graph, random_state)``."""

from pgmws.estimators.base import VoteEstimator
from pgmws.estimators.em import EM
from pgmws.estimators.majority import MajorityVote

__all__ = ["EM", "MajorityVote", "VoteEstimator"]
