"""Votes in Parquet that are too many for memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pgmws.data.schema import Schema
from pgmws.data.sources import Stream, with_gold
from pgmws.io.cells import Codebook, cells_of, locator
from pgmws.io.dataset import VoteFile, describe, joined
from pgmws.io.gold import Gold
from pgmws.io.layouts import count_values, wide
from pgmws.io.options import ReadOptions
from pgmws.io.parquet import Parquet
from pgmws.io.raw import FileError, PathLike
from pgmws.io.roles import Roles, assign_roles
from pgmws.io.table import Table

Progress = Callable[[int, int], None]  # the rows read in this pass, and the rows in all

_BATCHES_IN_CAP = 4  # one being read, the one before it, and the model's work on each
_MAX_BATCH_ROWS = 500_000  # larger batches are no faster, and a power of two is slow to transpose
_ROLE_ROWS = 2**14  # enough to tell an id or a text from an LF, however small a batch is


@dataclass(frozen=True, eq=False)
class VoteStream:
    """A wide Parquet table that is read batch by batch, once for each pass. `open_votes` makes one.

    Attributes
    ----------
    votes : Stream
        What estimators and structure learners take.
    """

    data: Parquet
    roles: Roles
    codebook: Codebook
    batch_rows: int
    progress: Progress | None = None
    gold: Gold | None = None

    @classmethod
    def scan(cls, data: Parquet, options: ReadOptions, memory: int, progress: Progress | None) -> VoteStream:
        """Find the columns' roles in the first rows, and the classes in all: a rare one may come last."""
        roles, _ = assign_roles(data.head(_ROLE_ROWS), options)
        if roles.worker is not None:
            raise FileError(
                f"{data.path} has one answer a row, a form that is read whole and needs about "
                f"{data.n_rows * data.row_bytes / 1e6:,.0f} MB. Raise the cap, memory=N."
            )
        batch_rows = min(max(memory // (_BATCHES_IN_CAP * data.row_bytes), 1), _MAX_BATCH_ROWS)
        counts: Counter[Any] = Counter()
        for table in _tables(data, batch_rows, roles.votes, progress):
            counts.update(count_values(cells_of(table, name) for name in roles.votes))
        locate = locator(lambda: data.batches(batch_rows, roles.votes), roles.votes)
        return cls(data, roles, Codebook.learn(counts, options, locate), batch_rows, progress)

    def __str__(self) -> str:
        layout = [f"wide table streamed {self.batch_rows:,} rows at a time", self.roles.describe()]
        schema = Schema(self.roles.votes, self.codebook.classes)
        return describe(self.data.n_rows, schema, ", ".join(filter(None, layout)))

    def __iter__(self) -> Iterator[VoteFile]:
        """Yield each batch with its ids and gold labels."""
        return self._batches(self.roles.id, self.roles.gold)

    @property
    def path(self) -> Path:
        return self.data.path

    @property
    def votes(self) -> Stream:
        return Stream(lambda: (batch.votes for batch in self._batches()))

    @property
    def labelled(self) -> Stream:
        """The votes with their gold labels, for a fit that is to learn from them."""
        stream = Stream(lambda: (with_gold(batch.votes, batch.gold) for batch in self))
        stream.has_gold = True
        return stream

    def with_gold(self, path: PathLike, gold_column: str | None, **options: Any) -> VoteStream:
        """Return this stream with the labels in another file, which are matched by id."""
        gold = Gold.read(path, next(iter(self)), gold_column, **options)
        if gold.ids is None or self.roles.id is None:
            raise FileError(
                f"Gold labels are matched to streamed votes by id. Give {path} and {self.path} an id column."
            )
        return replace(self, gold=gold)

    def sample(self, n_rows: int) -> VoteFile:
        """Return at most about `n_rows` evenly spaced rows, with their ids, texts and gold labels."""
        step, parts, seen = -(-self.data.n_rows // n_rows), [], 0
        for batch in self._batches(self.roles.id, self.roles.gold, self.roles.text):
            rows = np.arange(-seen % step, len(batch.votes), step)  # a copy, which frees the batch
            parts.append(batch.take(rows))
            seen += len(batch.votes)
        first = parts[0]
        return replace(
            first,
            votes=replace(first.votes, matrix=np.concatenate([part.votes.matrix for part in parts])),
            ids={name: pa.concat_arrays([part.ids[name] for part in parts]) for name in first.ids},
            gold=None if first.gold is None else np.concatenate([np.asarray(part.gold) for part in parts]),
            texts=None if first.texts is None else pa.concat_arrays([part.texts for part in parts]),
        )

    def _batches(self, *extra: str | None) -> Iterator[VoteFile]:
        columns = [*self.roles.votes, *filter(None, extra)]
        for table in _tables(self.data, self.batch_rows, columns, self.progress):
            batch = wide(table, self.roles, self.codebook)
            if self.gold is not None and batch.ids:
                batch = replace(batch, gold=self.gold.at(joined(list(batch.ids.values()))))
            yield batch


def _tables(data: Parquet, n_rows: int, columns: Sequence[str], progress: Progress | None) -> Iterator[Table]:
    for table in data.batches(n_rows, columns):
        yield table
        if progress is not None and len(table):
            progress(int(table.lines[-1]), data.n_rows)
