"""Running LFs over one block of rows, in whichever process holds it."""

from __future__ import annotations

import reprlib
import traceback
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from pgmws.data.coding import Expected, encode
from pgmws.data.grid import plain
from pgmws.data.schema import ABSTAIN, MAX_CLASSES, NoneOf
from pgmws.labeling.functions import ColumnLF, LabelingFunction
from pgmws.labeling.preprocess import Batch
from pgmws.labeling.records import FrameTable, RecordTable, Table


class LFError(ValueError):
    """An LF raised, or returned something that is no class. The message names the LF and the row."""


@dataclass
class Fault:
    """What went wrong with one LF on one row."""

    lf: Hashable
    row: int
    what: str
    error: Exception | None = None
    trace: str = ""

    def message(self, first_row: int = 0, place: str = "") -> str:
        return f"LF {self.lf!r}, row {first_row + self.row}{place}: {self.what}"

    def as_error(self, first_row: int = 0, place: str = "") -> LFError:
        error = LFError(self.message(first_row, place))
        error.__cause__ = self.error
        if self.trace:
            error.add_note(self.trace)
        return error

    def __reduce__(self) -> tuple[Any, ...]:
        # Not every exception survives pickling, but its traceback as text does.
        trace = "".join(traceback.format_exception(self.error)) if self.error else self.trace
        return Fault, (self.lf, self.row, self.what, None, trace)


@dataclass
class Tally:
    """The votes on a block, before the classes are settled.

    LF j cast ``values[picks[j][i]]`` on row ``rows[j][i]``. `faults` counts by LF, and `first_faults`
    holds an example for each.
    """

    n_rows: int
    values: list[Any] = field(default_factory=list)
    rows: list[np.ndarray] = field(default_factory=list)
    picks: list[np.ndarray] = field(default_factory=list)
    faults: dict[Hashable, int] = field(default_factory=dict)
    first_faults: dict[Hashable, Fault] = field(default_factory=dict)


def tally(
    table: Table,
    lfs: Sequence[LabelingFunction],
    expected: Expected,
    tolerant: bool,
    advance: Callable[[int], Any] = int,
) -> Tally:
    """Return the votes on `table`; unless `tolerant`, only the first fault if there is one."""
    run = _Run(Tally(len(table)), _Ballot(expected), tolerant)
    try:
        run.over(table, lfs, advance)
    except _Stop:
        return Tally(len(table), first_faults=run.tally.first_faults)
    return run.tally


class _Stop(Exception):
    pass


class _Ballot(dict[Any, int]):
    """The position of each distinct vote in `values`. A value is judged the first time it is cast."""

    def __init__(self, expected: Expected) -> None:
        super().__init__({None: 0})
        self.expected = expected

    def __missing__(self, vote: Any) -> int:
        import pandas as pd

        if pd.isna(vote) is True:
            return 0
        if self.expected.classes is None:
            _check_form(vote, self.expected.n_classes or MAX_CLASSES)
        else:
            encode(np.fromiter([vote], object), (0,), self.expected, lambda _: _returned(vote))
        return self.setdefault(vote, len(self))

    def position(self, vote: Any) -> int:
        """Look up a vote that may be a list, a set, or something else without a hash."""
        try:
            return self[frozenset(vote) if isinstance(vote, list | set) else vote]
        except TypeError:
            raise ValueError(_no_class(vote, self.expected.n_classes or MAX_CLASSES)) from None


def members(vote: Any) -> Any:
    """Return the classes that a vote names."""
    vote = vote.classes if isinstance(vote, NoneOf) else vote
    return vote if isinstance(vote, frozenset | tuple) else (vote,)


def _check_form(vote: Any, n_classes: int) -> None:
    for member in map(plain, members(vote)):
        is_number = isinstance(member, Real) and float(member).is_integer()
        if not (isinstance(member, str) or (is_number and ABSTAIN <= member < n_classes)):
            raise ValueError(_no_class(vote, n_classes))


def _returned(vote: Any) -> str:
    return f"it returned {reprlib.repr(plain(vote))}"


def _no_class(vote: Any, n_classes: int) -> str:
    return (
        f"{_returned(vote)}, which is no class. Return a class name or a whole number from 0 to "
        f"{n_classes - 1}, or -1 or None to abstain."
    )


@dataclass
class _Run:
    tally: Tally
    ballot: _Ballot
    tolerant: bool

    def over(self, table: Table, lfs: Sequence[LabelingFunction], advance: Callable[[int], Any]) -> None:
        cast: list[list[tuple[Any, Any]]] = [[] for _ in lfs]
        by_record = []
        for lf, pieces in zip(lfs, cast, strict=True):
            if isinstance(lf, ColumnLF) and not lf.pre:
                _require_fields(lf, table)
                pieces += self._on_columns(lf, table, np.arange(len(table)))
            else:
                by_record.append((lf, pieces))
        for start, records in table.batches() if by_record else ():
            batch = Batch(records, start)
            for lf, pieces in by_record:
                pieces += self._on_batch(lf, batch)
            advance(len(records))
        advance(0 if by_record else len(table))
        self.tally.values = list(self.ballot)
        smallest = np.min_scalar_type(len(self.ballot))
        for pieces in cast:
            rows, picks = zip(([], []), *pieces, strict=True)
            self.tally.rows.append(np.concatenate(rows, dtype=np.int32, casting="unsafe"))
            self.tally.picks.append(np.concatenate(picks, dtype=smallest, casting="unsafe"))

    def _on_batch(self, lf: LabelingFunction, batch: Batch) -> list[tuple[Any, Any]]:
        numbered, failed = batch.after(lf.pre)
        for row, step, error in failed:
            self._fault(lf, row, f"its preprocessor {step!r} raised {error!r}", error)
        if isinstance(lf, ColumnLF):
            table = RecordTable([record for _, record in numbered])
            return self._on_columns(lf, table, np.array([row for row, _ in numbered], int))
        f, ballot, abstain = lf.bound, self.ballot, ABSTAIN
        rows, picks = [], []
        for row, record in numbered:  # the hot loop: an abstention costs the call and two comparisons
            try:
                vote = f(record)
            except Exception as error:
                self._fault(lf, row, f"it raised {error!r} on {_brief(record)}", error)
                continue
            if vote is abstain or vote is None:
                continue
            try:
                try:
                    picks.append(ballot[vote])
                except TypeError:
                    picks.append(ballot.position(vote))
                rows.append(row)
            except ValueError as error:
                self._fault(lf, row, str(error))
        return [(np.array(rows, np.int32), np.array(picks, np.int32))]

    def _on_columns(self, lf: ColumnLF, table: Table, rows: np.ndarray) -> list[tuple[Any, Any]]:
        """Vote on all rows at once; if that raises, halve them until the rows at fault stand alone."""
        try:
            positions = np.array([self.ballot.position(label) for label in lf.labels], int)
        except ValueError as error:
            raise LFError(f"LF {lf.name!r} has a label that cannot be used: {error}") from None
        if not len(table):
            return []
        try:
            voting, picks = lf.cast(table)
            return [(rows[voting], positions[picks])]
        except Exception as error:
            if len(table) == 1:
                self._fault(
                    lf, int(rows[0]), f"it raised {error!r} on {_brief(next(table.records()))}", error
                )
                return []
        halves = slice(len(table) // 2), slice(len(table) // 2, None)
        return [piece for half in halves for piece in self._on_columns(lf, table[half], rows[half])]

    def _fault(self, lf: LabelingFunction, row: int, what: str, error: Exception | None = None) -> None:
        self.tally.faults[lf.name] = self.tally.faults.get(lf.name, 0) + 1
        # A traceback keeps its whole batch alive, so it is kept only when the run ends here.
        self.tally.first_faults.setdefault(
            lf.name, Fault(lf.name, row, what, None if self.tolerant else error)
        )
        if not self.tolerant:
            raise _Stop


def _require_fields(lf: ColumnLF, table: Table) -> None:
    if isinstance(table, FrameTable) and (absent := [f for f in lf.fields if f not in table.rows.columns]):
        raise LFError(
            f"LF {lf.name!r} reads the column {absent[0]!r}, but the data has {table.rows.columns}. "
            "Name the right one with field=."
        )


def _brief(record: Any, most: int = 200) -> str:
    text = repr(record)
    return text if len(text) <= most else text[:most] + "..."
