"""Dask arrays and frames as a source of chunks: statistics travel, and the votes stay where they are."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np

from pgmws._kernels.chunks import split, total
from pgmws.data.chunked import Source, attached, check_length, no_rows
from pgmws.data.convert import as_votes, conform
from pgmws.data.crowd import answer_columns
from pgmws.data.grid import frozen
from pgmws.data.schema import Schema
from pgmws.data.votes import Votes

T = TypeVar("T")

_FAN_IN = 8  # statistics added by one task, so that no worker holds them all
_UNKNOWN_LENGTH = 2**40  # more rows than any partition has, so that no two rows get one number


class DaskSource(Source):
    """The row blocks of a Dask array, or the partitions of a Dask frame with one column for each LF."""

    def __init__(self, L: Any, schema: Schema) -> None:
        self.empty = no_rows(schema)
        self._blocks, self._lengths = _blocks(L)
        self._carried: dict[str, Sequence[Any]] = {}  # for each field of `Votes`, its part of each block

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
        return statistic(self.empty) if result is None else result

    def map(self, function: Callable[[Votes], np.ndarray]) -> da.Array:
        empty = function(self.empty)
        parts = zip(self._tasks(function, np.concatenate), self._lengths, strict=True)
        return da.concatenate([da.from_delayed(part, (n, *empty.shape[1:]), meta=empty) for part, n in parts])

    def carrying(self, field: str, values: Any) -> Source:
        """The `values` are in memory, or are a Dask array."""
        source = copy(self)
        if np.isnan(self._lengths).any():
            source._lengths = dask.compute(*map(dask.delayed(len), self._blocks))
        check_length(field, values.shape[0], int(sum(source._lengths)))
        if isinstance(values, da.Array):
            parts = list(values.rechunk((source._lengths, *values.shape[1:])).to_delayed().ravel())
            source.empty = attached(self.empty, field, np.empty((0, *values.shape[1:]), values.dtype))
        else:
            parts = [values[a:b] for a, b in pairwise(accumulate(source._lengths, initial=0))]
            source.empty = attached(self.empty, field, values[:0])
        source._carried = self._carried | {field: parts}
        return source

    def _tasks(self, function: Callable[[Votes], Any], combine: Callable[[list[Any]], Any]) -> list[Any]:
        job = dask.delayed(_Job(function, combine, self.schema))  # one task, so that it is sent once
        starts = accumulate(
            (_UNKNOWN_LENGTH if np.isnan(n) else int(n) for n in self._lengths[:-1]), initial=0
        )
        return [
            dask.delayed(_run)(
                job, block, start, b, **{name: parts[b] for name, parts in self._carried.items()}
            )
            for b, (block, start) in enumerate(zip(self._blocks, starts, strict=True))
        ]


class _Job:
    """Opaque to Dask, which would take dataclasses and tuples apart."""

    def __init__(
        self, function: Callable[[Votes], Any], combine: Callable[[list[Any]], Any], schema: Schema
    ) -> None:
        self.function, self.combine, self.schema = function, combine, schema


def _run(job: _Job, block: Any, first_row: int, number: int, **carried: Any) -> Any:
    try:
        votes = replace(conform(block, job.schema), first_row=first_row)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None
    for field, values in carried.items():
        votes = attached(votes, field, values)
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
