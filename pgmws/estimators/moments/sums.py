"""The one pass over the rows: sums of products of two and of three votes."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pgmws._kernels.gram import vote_gram
from pgmws._kernels.products import linked_sums, triple_sums
from pgmws.data.votes import Votes
from pgmws.graph import CliqueTree
from pgmws.model.fit import Problem

MAX_COLUMNS = 5_000  # their covariance takes 200 MB, and inverting it a few seconds


class MomentSums(NamedTuple):
    """Sums over rows, which add up over batches. A *column* is the indicator of one LF casting one vote.

    Attributes
    ----------
    n_rows : float
    gram : array of shape (d, d)
        The rows on which two columns are both one, for every LF and vote.
    triples : ndarray of shape (m, n_contrasts, n_contrasts)
        What `third_moments` needs beyond the pairs.
    pattern_counts : ndarray
        For the patterns of the cliques of two or more LFs. The entries for silence are not read.
    pattern_gram : array
        Those patterns times the columns.
    """

    n_rows: float
    gram: Any
    triples: np.ndarray
    pattern_counts: np.ndarray
    pattern_gram: Any


def moment_sums(problem: Problem) -> MomentSums:
    """Return the sums over all rows, in one pass."""
    sums = problem.source.sum(partial(_chunk_sums, tree=problem.tree))
    return sums._replace(gram=sums.gram.matrix())


def _chunk_sums(chunk: Votes, tree: CliqueTree) -> MomentSums:
    if tree.n_lfs * (tree.n_states - 1) > MAX_COLUMNS:  # refuse before the Gram matrix is made
        _, lfs, codes = chunk.entries()
        check_columns(int(np.count_nonzero(np.bincount(lfs * tree.n_states + codes))))
    triples = triple_sums(chunk, tree.component_of_lf)
    return MomentSums(chunk.total_weight, vote_gram(chunk), triples, *linked_sums(chunk, tree))


def check_columns(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"The LFs cast {n_columns:,} different (LF, class) votes or more, and the moment estimators take "
            f"up to {MAX_COLUMNS:,}. Use LabelModel or EM, which need no covariance matrix."
        )
