"""Real-valued votes as a `Source`: the matrix says who votes, and each row carries its scores."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from pgmws.data.chunked import Source
from pgmws.data.schema import Schema
from pgmws.data.shapes import as_numbers
from pgmws.data.sources import as_source
from pgmws.data.votes import Votes

_FLOAT_COST = 8  # of a score beside a vote of one byte


def score_source(L: Any, names: tuple[Hashable, ...] | None = None) -> Source:
    """Return the source of an array, a frame, a Dask array or a stream of them, matched to any fitted `names`."""
    if hasattr(L, "__dask_graph__"):
        _, found = as_numbers(L.head(0) if hasattr(L, "columns") else np.empty((0, *L.shape[1:])), names)
        L = (L[list(found)].to_dask_array(lengths=True) if hasattr(L, "columns") else L).astype(float)
        return (
            as_source(-np.isnan(L).astype(np.int8), 2)
            .carrying("scores", L)
            .changed(lambda chunk: _read(chunk.scores, None, found))
        )
    if callable(L):
        first = _read(next(iter(L()), ()), names)
        return as_source(lambda: (_read(batch, first.names) for batch in L()))
    return as_source(_read(L, names)).finer(_FLOAT_COST)


def _read(L: Any, fitted: tuple[Hashable, ...] | None, names: tuple[Hashable, ...] | None = None) -> Votes:
    scores, found = as_numbers(L, fitted)
    return Votes(-np.isnan(scores).view(np.int8), Schema(names or found, (0, 1)), scores=scores)
