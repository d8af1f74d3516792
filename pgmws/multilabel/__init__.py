"""Rows that can have several tags, or none: one probability for each tag."""

from pgmws.multilabel.model import MultilabelModel
from pgmws.multilabel.one_sided import OneSided
from pgmws.multilabel.scores import TagScores, multilabel_scores, tag_matrix
from pgmws.multilabel.tagger import TiedVote

__all__ = ["MultilabelModel", "OneSided", "TagScores", "TiedVote", "multilabel_scores", "tag_matrix"]
