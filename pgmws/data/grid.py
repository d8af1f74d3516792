"""The values that a user hands in, read a piece at a time so that no wide copy of them is made."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import narwhals.stable.v2 as nw
import numpy as np

from pgmws._kernels.threads import map_in_threads, row_blocks

T = TypeVar("T")

_PIECE_BYTES = 2**19  # the work on a piece stays in the cache
_COLUMN_ROWS = 2**18  # in a piece of a column, which is slow to cut
_PROBE_ROWS = 64  # of a list, to see whether it holds names
_PIECES_IN_TASK = 8  # worth handing to a thread


@dataclass(frozen=True, eq=False)
class Grid:
    """An array, a series, or the columns of a frame, each in its own type."""

    shape: tuple[int, ...]
    _values: np.ndarray | list[nw.Series[Any]]

    @classmethod
    def of(cls, values: Any) -> Grid:
        if isinstance(values, Grid):
            return values
        if nw.dependencies.is_into_dataframe(values):
            frame = nw.from_native(values, eager_only=True)
            return cls(frame.shape, list(frame.iter_columns()))
        if nw.dependencies.is_into_series(values):
            return cls((len(values),), [nw.from_native(values, series_only=True)])
        array = values if np.ma.is_masked(values) or type(values) is np.ndarray else to_array(values)
        return cls(array.shape, array)

    @property
    def is_numeric(self) -> bool:
        if isinstance(self._values, np.ndarray):
            return self._values.dtype.kind in "biuf" and not np.ma.is_masked(self._values)
        return all(map(_holds_numbers, self._values))

    def as_is(self, dtype: np.dtype) -> np.ndarray | None:
        """Return the user's own array, if it has this type and is stored row by row."""
        values = self._values
        if type(values) is np.ndarray and values.dtype == dtype and values.flags.c_contiguous:
            return values
        return None

    def item(self, position: int) -> Any:
        """Return the value at a position in the flattened grid."""
        if isinstance(self._values, np.ndarray):
            return plain(np.asarray(self._values).flat[position])
        i, j = divmod(position, len(self._values))
        return plain(self._values[j][i : i + 1].to_numpy()[0])

    def visit(self, function: Callable[[Any, np.ndarray], T]) -> list[T]:
        """Return ``function(index, piece)`` for each piece, `index` being its place in an array of this shape."""

        def task(runs: list[slice]) -> list[T]:
            return [function(index, _to_numpy(piece)) for index, piece in self._pieces(runs)]

        runs = self._runs
        pieces_in_run = 1 if isinstance(self._values, np.ndarray) else len(self._values)
        tasks = [runs[block] for block in row_blocks(len(runs), pieces_in_run, _PIECES_IN_TASK)]
        return [result for results in map_in_threads(task, tasks) for result in results]

    def translate(self, function: Callable[[np.ndarray], np.ndarray], out: np.ndarray) -> np.ndarray:
        """Fill `out`, and return it, with a `function` of each value."""
        self.visit(lambda index, piece: out.__setitem__(index, function(piece)))
        return out

    def find(self, test: Callable[[np.ndarray], np.ndarray]) -> int:
        """Return the first position in the flattened grid whose value passes `test`."""
        return int(self.translate(test, np.empty(self.shape, bool)).argmax())

    def factorize(self) -> tuple[list[Any], np.ndarray]:
        """Return the distinct values, a missing one as None, and each value's index among them, narrowly."""
        index_of: dict[Any, int] = {None: 0}
        indices = np.empty(self.shape, np.int8)
        for index, piece in self._pieces(self._runs):
            positions, found = _factorize(piece)
            # pandas gives a missing value the position -1, which reads the last entry.
            known = [*(index_of.setdefault(value, len(index_of)) for value in found), 0]
            indices = indices.astype(np.min_scalar_type(-len(index_of)), copy=False)
            indices[index] = np.array(known, indices.dtype)[positions].reshape(piece.shape)
        return list(index_of), indices

    @property
    def _runs(self) -> list[slice]:
        if isinstance(self._values, np.ndarray):
            return row_blocks(self.shape[0], self._values[:1].nbytes, _PIECE_BYTES)
        return row_blocks(self.shape[0], 1, _COLUMN_ROWS)

    def _pieces(self, runs: list[slice]) -> Iterator[tuple[Any, Any]]:
        """A piece is a run of an array's rows, or of one column."""
        for rows in runs:
            if isinstance(self._values, np.ndarray):
                yield rows, self._values[rows]
            else:
                for j, column in enumerate(self._values):
                    yield (
                        (rows, j)[: len(self.shape)],
                        column if len(column) <= rows.stop - rows.start else column[rows],
                    )


def to_array(values: Any) -> np.ndarray:
    """Return an array in which numbers that stand beside names are still numbers, and a masked value is None."""
    if (
        isinstance(values, list)
        and len(values) > _PROBE_ROWS
        and to_array(values[:_PROBE_ROWS]).dtype == object
    ):
        objects = np.array(values, dtype=object)  # NumPy would first make fixed-width text of every name
        if objects.shape[1:] == np.shape(values[0]):  # uneven rows get their error below
            return objects
    array = np.where(values.mask, np.array(None), values) if np.ma.is_masked(values) else np.asarray(values)
    return np.array(values, dtype=object) if array.dtype.kind in "US" else array


def frozen(vote: Any) -> Any:
    """Return a vote for several classes in a form that can be hashed."""
    return frozenset(vote) if isinstance(vote, set | list | np.ndarray) else vote


def plain(value: Any) -> Any:
    """Return a NumPy scalar as the Python value that prints and serialises as people expect."""
    return value.item() if isinstance(value, np.generic) else value


def for_pandas(values: Any) -> Any:
    """Return flat values to factorize. pandas reads a column of names as it is stored, making no strings."""
    holds_names = isinstance(values, nw.Series) and values.dtype in (nw.String, nw.Categorical, nw.Enum)
    return values.to_pandas() if holds_names else _to_numpy(values).ravel()


def _holds_numbers(column: nw.Series[Any]) -> bool:
    dtype = column.dtype
    return dtype.is_integer() or dtype.is_float() or (dtype == nw.Boolean and not column.null_count())


def _to_numpy(piece: Any) -> np.ndarray:
    return piece.to_numpy() if isinstance(piece, nw.Series) else to_array(piece)


def _factorize(piece: Any) -> tuple[np.ndarray, Any]:
    import pandas as pd

    flat = for_pandas(piece)
    try:
        return pd.factorize(flat, size_hint=1)  # by default it makes room for every value to differ
    except TypeError:  # a set or a list of classes cannot be hashed
        try:
            return pd.factorize(np.fromiter(map(frozen, flat), object, len(flat)))
        except TypeError as error:
            raise ValueError(f"A vote is neither a class nor a set of classes ({error}).") from None
