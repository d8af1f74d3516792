"""Public sets of real votes, downloaded on first use from the repositories that publish them."""

from pgmws.datasets.catalogue import load, names
from pgmws.datasets.dataset import Dataset
from pgmws.datasets.download import DownloadError

__all__ = ["Dataset", "DownloadError", "load", "names"]
