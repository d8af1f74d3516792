"""Files as people save them: votes, gold labels, graphs and keywords in; labels, tables and graphs out."""

from pgmws.io.dataset import VoteFile
from pgmws.io.gold import read_gold
from pgmws.io.graphs import read_graph, write_graph
from pgmws.io.keywords import read_keywords
from pgmws.io.labels import LabelCounts, write_labels
from pgmws.io.options import ReadOptions
from pgmws.io.stream import VoteStream
from pgmws.io.tables import write_table
from pgmws.io.votes import open_votes, read_votes

__all__ = [
    "LabelCounts",
    "ReadOptions",
    "VoteFile",
    "VoteStream",
    "open_votes",
    "read_gold",
    "read_graph",
    "read_keywords",
    "read_votes",
    "write_graph",
    "write_labels",
    "write_table",
]
