"""Users' data, whatever holds it, seen as records for plain LFs and as columns for declarative ones."""

from __future__ import annotations

import copy
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from itertools import islice, repeat
from typing import Any, TypeVar

import narwhals.stable.v2 as nw
import numpy as np

T = TypeVar("T")

BATCH_ROWS = 1_024  # records alive at once, with all that their preprocessors made
_CONVERTED_ROWS = 2**14  # rows of a frame turned into Python values at once, which has a fixed cost


class Record:
    """One row, read as ``x.text`` or ``x["text"]``. ``vars(x)`` is a dict of its fields.

    Examples
    --------
    >>> x = Record({"text": "hello", "word count": 1})
    >>> x.text, x["word count"], x.get("author")
    ('hello', 1, None)
    """

    def __init__(self, fields: Any = ()) -> None:
        self.__dict__ = dict(fields)

    def __getitem__(self, field: Any) -> Any:
        return self.__dict__[field]

    def __setitem__(self, field: Any, value: Any) -> None:
        self.__dict__[field] = value

    def __contains__(self, field: Any) -> bool:
        return field in self.__dict__

    def get(self, field: Any, default: Any = None) -> Any:
        return self.__dict__.get(field, default)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.__dict__ == other.__dict__

    def __repr__(self) -> str:
        return f"Record({self.__dict__!r})"


def as_record(row: Any) -> Any:
    """Return a mapping as a `Record`, and any other object as it is."""
    return Record(row) if isinstance(row, Mapping) else row


def working_copy(record: Any) -> Any:
    """Return a copy whose fields, and the lists, dicts, sets and arrays in them, are safe to change."""
    if hasattr(record, "_asdict"):  # a named tuple takes no new field
        record = Record(record._asdict())
    if isinstance(record, Record):
        return Record(_unshared(vars(record)))
    duplicate = copy.copy(record)
    if hasattr(duplicate, "__dict__"):
        vars(duplicate).update(_unshared(vars(duplicate)))
    return duplicate


def _unshared(value: Any) -> Any:
    """Copy containers only: a deep copy would also duplicate whole documents and their parses."""
    if type(value) is list:
        return list(map(_unshared, value))
    if type(value) is dict:
        return {key: _unshared(item) for key, item in value.items()}
    return value.copy() if isinstance(value, list | dict | set | np.ndarray) else value


class Table(ABC):
    """Consecutive rows of the data. What is derived from a column is kept for the next LF."""

    def __init__(self, rows: Any) -> None:
        self.rows = rows
        self._derived: dict[Hashable, Any] = {}

    @abstractmethod
    def records(self) -> Iterator[Any]:
        """Yield one object with attribute access for each row."""

    def batches(self) -> Iterator[tuple[int, list[Any]]]:
        """Yield the first row and the records of each batch."""
        records = self.records()
        for start in range(0, len(self), BATCH_ROWS):
            yield start, list(islice(records, BATCH_ROWS))

    @abstractmethod
    def values(self, field: Hashable) -> list[Any]:
        """Return a column as Python values."""

    def column(self, field: Hashable) -> Any:
        """Return a column in the form that costs least to get: a series or a list."""
        return self.values(field)

    def derived(self, make: Callable[[Table, Any], T], field: Hashable) -> T:
        """Return ``make(self, field)``, computed once."""
        if (make, field) not in self._derived:
            self._derived[make, field] = make(self, field)
        return self._derived[make, field]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Table:
        return type(self)(self.rows[rows])


class RecordTable(Table):
    """A list of mappings or of objects."""

    def records(self) -> Iterator[Any]:
        return map(as_record, self.rows)

    def values(self, field: Any) -> list[Any]:
        return [row[field] if isinstance(row, Mapping | Record) else getattr(row, field) for row in self.rows]


class FrameTable(Table):
    """A pandas, polars or Arrow table. In all of them a missing number is NaN, and anything else None."""

    def records(self) -> Iterator[Any]:
        # Python finds an attribute fastest when its name is interned.
        fields = [sys.intern(name) if type(name) is str else name for name in self.rows.columns]
        for start in range(0, len(self), _CONVERTED_ROWS):
            rows = zip(*map(self[start : start + _CONVERTED_ROWS].values, fields), strict=True)
            yield from map(Record, map(zip, repeat(fields), rows))

    def values(self, field: Any) -> list[Any]:
        series = self.rows.get_column(field)
        missing = np.nan if series.dtype.is_numeric() else None
        if series.implementation.is_pandas():
            values = series.to_native().to_numpy(dtype=object).tolist()
        else:
            values = series.to_list()
        for row in np.flatnonzero(series.is_null().to_numpy()):
            values[row] = missing
        return values

    def column(self, field: Any) -> Any:
        return self.rows.get_column(field)

    def __reduce__(self) -> tuple[Any, ...]:
        return as_table, (self.rows.to_native(),)


def as_table(data: Any) -> Table:
    """Return a data frame, or any iterable of records, as a `Table`."""
    if hasattr(data, "__dask_graph__"):
        raise ValueError("This takes data in memory. Call .compute(), or use it inside map_partitions.")
    if nw.dependencies.is_polars_lazyframe(data):
        data = data.collect()
    if nw.dependencies.is_into_dataframe(data):
        frame = nw.from_native(data, eager_only=True)
        if len(frame) and not frame.columns:
            raise ValueError("The table has no columns, so there is nothing for an LF to read.")
        return FrameTable(frame)
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise ValueError(
            f"The data must be a table or a list of records, not a {type(data).__name__}. "
            "Put a single record in a list, and a dict of columns in a DataFrame."
        )
    return RecordTable(list(data))


def arrow_array(series: nw.Series[Any]) -> Any:
    """Return a column as one contiguous Arrow array."""
    array = series.to_arrow()
    return array.combine_chunks() if hasattr(array, "chunks") else array


def take_rows(data: Any, rows: np.ndarray) -> Any:
    """Return the rows at these positions, in the kind of container that `data` is."""
    if nw.dependencies.is_into_dataframe(data) or nw.dependencies.is_into_series(data):
        return nw.from_native(data, allow_series=True)[rows.tolist()].to_native()
    return data[rows] if hasattr(data, "shape") else [data[row] for row in rows]
