"""Dask arrays and frames as a source of chunks: statistics travel, and the votes stay where they are."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np

from pgmws._kernels.chunks import split, total
from pgmws.data.convert import as_votes, conform
from pgmws.data.crowd import answer_columns
from pgmws.data.grid import frozen
from pgmws.data.schema import Schema
from pgmws.data.sources import Source, check_gold_length, no_rows, with_gold
from pgmws.data.votes import Votes

T = TypeVar("T")

_FAN_IN = 8  # statistics added by one task, so that no worker holds them all
_UNKNOWN_LENGTH = 2**40  # more rows than any partition has, so that no two rows get one number


class DaskSource(Source):
    """The row blocks of a Dask array, or the partitions of a Dask frame with one column for each LF."""

    def __init__(self, L: Any, schema: Schema, gold: np.ndarray | None = None) -> None:
        self.L, self.schema, self.has_gold = L, schema, gold is not None and bool((gold >= 0).any())
        self._blocks, self._lengths = _blocks(L)
        self._gold: list[Any] = [None] * len(self._blocks)
        if gold is not None:
            lengths = dask.compute(*map(dask.delayed(len), self._blocks))
            check_gold_length(gold, sum(lengths))
            self._gold = np.split(gold, np.cumsum(lengths)[:-1])

    @classmethod
    def discover(cls, L: Any, n_classes: int | None, classes: Sequence[Hashable] | None) -> DaskSource:
        """Find the classes, which takes one pass unless they are given."""
        blocks, _ = _blocks(L)
        names, dtypes = (
            (range(L.shape[1]), [L.dtype]) if isinstance(L, da.Array) else (list(L.columns), L.dtypes)
        )
        if (n_classes or classes is not None) and all(dtype.kind in "biuf" for dtype in dtypes):
            return cls(L, as_votes(np.empty((0, len(names))), n_classes, classes=classes, names=names).schema)
        examples = np.vstack(dask.compute(*map(dask.delayed(_distinct_by_column), blocks)))
        try:
            return cls(L, as_votes(examples, n_classes, classes=classes, names=names).schema)
        except ValueError as error:
            raise ValueError(f"{error} (Rows here count each column's distinct values.)") from None

    def sum(self, statistic: Callable[[Votes], T]) -> T:
        parts = self._tasks(partial(_unless_empty, statistic), total)
        while len(parts) > 1:
            parts = [dask.delayed(total)(parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
        result = parts[0].compute()
        return statistic(no_rows(self.schema)) if result is None else result

    def map(self, function: Callable[[Votes], np.ndarray]) -> da.Array:
        empty = function(no_rows(self.schema))
        parts = zip(self._tasks(function, np.concatenate), self._lengths, strict=True)
        return da.concatenate([da.from_delayed(part, (n, *empty.shape[1:]), meta=empty) for part, n in parts])

    def labelled(self, gold: np.ndarray) -> Source:
        return DaskSource(self.L, self.schema, gold)

    def _tasks(self, function: Callable[[Votes], Any], combine: Callable[[list[Any]], Any]) -> list[Any]:
        job = dask.delayed(_Job(function, combine, self.schema))  # one task, so that it is sent once
        starts = accumulate(
            (_UNKNOWN_LENGTH if np.isnan(n) else int(n) for n in self._lengths[:-1]), initial=0
        )
        parts = zip(self._blocks, self._gold, starts, strict=True)
        return [dask.delayed(_run)(job, *part, number) for number, part in enumerate(parts)]


class _Job:
    """Opaque to Dask, which would take dataclasses and tuples apart."""

    def __init__(
        self, function: Callable[[Votes], Any], combine: Callable[[list[Any]], Any], schema: Schema
    ) -> None:
        self.function, self.combine, self.schema = function, combine, schema


def _run(job: _Job, block: Any, gold: np.ndarray | None, first_row: int, number: int) -> Any:
    try:
        votes = with_gold(replace(conform(block, job.schema), first_row=first_row), gold)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None
    return job.combine([job.function(chunk) for chunk in split(votes)])  # Dask supplies the threads


def _unless_empty(statistic: Callable[[Votes], T], chunk: Votes) -> T | None:
    return statistic(chunk) if len(chunk) else None


def _blocks(L: Any) -> tuple[list[Any], Sequence[float]]:
    """Return the delayed row blocks and their lengths, NaN where those are unknown."""
    if L.ndim != 2:
        raise ValueError(
            f"L must have one row for each item and one column for each LF, not {L.ndim} dimension(s)."
        )
    if isinstance(L, da.Array):
        L = L.rechunk({1: -1}) if L.numblocks[1] > 1 else L
        return list(L.to_delayed().ravel()), L.chunks[0]
    if answer_columns(L.columns):
        raise ValueError(
            "This Dask frame holds one answer in each row, so an item may span partitions. "
            "Call .compute() first (answers are held sparsely), or give one column for each LF."
        )
    return L.to_delayed(), [np.nan] * L.npartitions


def _distinct_by_column(block: Any) -> np.ndarray:
    """Return a small matrix that holds each column's distinct values."""
    import pandas as pd

    columns = {
        j: pd.Series(_hashable(column).unique()) for j, (_, column) in enumerate(pd.DataFrame(block).items())
    }
    return pd.DataFrame(columns).to_numpy(object)


def _hashable(column: Any) -> Any:
    return column.map(frozen) if column.dtype == object else column
