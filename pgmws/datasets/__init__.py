"""Public sets of real votes, downloaded on first use from the repositories that publish them."""

from pgmws.datasets.catalogue import load, names
from pgmws.datasets.changes import fewer_sources, planted_copies, stray_votes
from pgmws.datasets.contents import Dataset
from pgmws.datasets.download import DownloadError

__all__ = ["Dataset", "DownloadError", "fewer_sources", "load", "names", "planted_copies", "stray_votes"]
