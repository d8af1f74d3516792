"""Files as people save them: votes, gold labels, graphs and keywords in; labels, tables and graphs out."""

from pgmws.io.dataset import VoteFile
from pgmws.io.keywords import read_keywords
from pgmws.io.options import ReadOptions
from pgmws.io.tables import write_table
from pgmws.io.votes import open_votes, read_votes

__all__ = ["ReadOptions", "VoteFile", "open_votes", "read_keywords", "read_votes", "write_table"]
