"""The first pass of every learner: which LFs vary, which are copies, and how often each pair agrees."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import methodcaller

import numpy as np

from pgmws._kernels.chunks import density
from pgmws._kernels.gram import gram
from pgmws.data.schema import Schema
from pgmws.data.sources import Source
from pgmws.data.votes import Votes

MAX_LFS = 3_000  # a learner holds some fifteen m-by-m matrices: 1 GB here
MIN_LFS = 3  # two LFs that agree may as well both be right
MIN_ROWS = 10  # on fewer, independent LFs often cast the very same votes
_MIN_DEPARTURES = 3  # rows on which an LF leaves its commonest state; with fewer, a match is luck
_BLOCK_CELLS = 2**17  # float32 numbers in one work array, so that several stay in the second-level cache
_MIN_BLOCK_ROWS = 256  # a matrix product over fewer rows spends its time writing the result
_SPARSE_BELOW = 0.04  # the share of the cells that hold one vote, under which its products are sparse
_ROUNDING = 1e-12  # of a sum of row weights


class CannotLearnError(ValueError):
    """Valid votes that are too few, or too many, to learn a graph from."""


@dataclass(frozen=True, eq=False)
class Survey:
    """What a learner is given: the votes of the LFs that vary, with one LF standing for its exact copies.

    Attributes
    ----------
    source : Source
        The votes. ``source.sum(f)`` adds ``f(chunk)`` over chunks of `Votes`, and
        ``source.map(np.asarray)`` is the whole matrix.
    state_counts : ndarray of shape (m, n_states)
        How often each LF abstains (state 0) and casts each vote.
    agreement : ndarray of shape (m, m)
        The rows on which two LFs are in the same state; two abstentions agree.
    silence : ndarray of shape (m, m)
        The rows on which both abstain.
    """

    source: Source
    state_counts: np.ndarray
    agreement: np.ndarray
    silence: np.ndarray

    @property
    def schema(self) -> Schema:
        return self.source.schema

    @property
    def n_rows(self) -> float:
        return float(self.state_counts[0].sum())

    @cached_property
    def overlap(self) -> np.ndarray:
        """The rows on which two LFs both vote, shape (m, m)."""
        abstentions = self.state_counts[:, 0]
        return np.maximum(self.n_rows - abstentions - abstentions[:, None] + self.silence, 0)

    def select(self, lfs: np.ndarray) -> Survey:
        """Return the survey of the LFs at these positions, given in rising order."""
        if len(lfs) == self.schema.n_lfs:
            return self
        source = self.source.changed(methodcaller("take_lfs", lfs))
        pairs = np.ix_(lfs, lfs)
        return Survey(source, self.state_counts[lfs], self.agreement[pairs], self.silence[pairs])

    def originals(self) -> np.ndarray:
        """Return for each LF the first one with the very same votes, or -1 if it hardly ever varies."""
        varies = self.n_rows - self.state_counts.max(axis=1) >= _MIN_DEPARTURES
        if varies.sum() < MIN_LFS:
            raise CannotLearnError(
                f"Learning a graph takes at least {MIN_LFS} LFs whose votes vary, but only {varies.sum()} of "
                f"{len(varies)} do. Add LFs or rows, or give the graph yourself."
            )
        return np.where(varies, (self.agreement >= self.n_rows * (1 - _ROUNDING)).argmax(axis=1), -1)


def take_survey(source: Source) -> Survey:
    """Count states and agreements in one pass, or raise `CannotLearnError`."""
    if source.schema.n_lfs > MAX_LFS:
        raise CannotLearnError(
            f"There are {source.schema.n_lfs:,} LFs, and a graph is learned for at most {MAX_LFS:,}. "
            "Keep the LFs that vote most, or give the graph yourself."
        )
    survey = Survey(source, *source.sum(_count))
    if round(survey.n_rows) < MIN_ROWS:
        raise CannotLearnError(
            f"Learning a graph takes at least {MIN_ROWS} rows, and hundreds to find much, but there are "
            f"{survey.n_rows:.0f}. Add rows, or give the graph yourself."
        )
    return survey


def state_blocks(
    chunk: Votes, cells_per_row: int, lfs: np.ndarray | None = None
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield a few rows at a time with their states, shape (n_lfs, rows); only that much is ever dense."""
    matrix = chunk.matrix if lfs is None else chunk.matrix[:, lfs]
    step = max(_BLOCK_CELLS // cells_per_row, _MIN_BLOCK_ROWS)
    for start in range(0, len(chunk), step):
        rows = slice(start, start + step)
        yield rows, np.ascontiguousarray((matrix[rows].toarray() if chunk.is_sparse else matrix[rows] + 1).T)


def state_indicators(states: np.ndarray, n_states: int) -> np.ndarray:
    """Return whether each LF is in each state, as float32 of shape (n_lfs, n_states, rows)."""
    return (states[:, None, :] == np.arange(n_states, dtype=states.dtype)[:, None]).astype(np.float32)


def _count(chunk: Votes) -> tuple[np.ndarray, ...]:
    m, n_codes = chunk.shape[1], chunk.schema.n_states - 1
    states = (chunk.to_sparse() if density(chunk) < _SPARSE_BELOW * n_codes else chunk).states()
    counts, same_vote = np.empty((m, n_codes + 1)), np.zeros((m, m))
    for code in range(n_codes):
        together = gram(states == code + 1, chunk.weights)
        counts[:, code + 1] = together.diagonal()
        same_vote = same_vote + together
    votes = counts[:, 1:].sum(axis=1)
    counts[:, 0] = np.maximum(chunk.total_weight - votes, 0)
    silence = gram(states != 0, chunk.weights) + (counts[:, :1] - votes)
    return counts, same_vote + silence, silence
