"""Votes with what their file says beside them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgmws.data.schema import Schema
from pgmws.data.votes import Votes
from pgmws.io.cells import Codebook
from pgmws.io.raw import PathLike
from pgmws.io.table import preview


@dataclass(frozen=True, eq=False)
class VoteFile:
    """The contents of a file of votes, or of one batch of it. `open_votes` makes one.

    Attributes
    ----------
    votes : Votes
        Without the gold labels, so that no fit sees them unless it is given them.
    layout : str
        How the file was understood.
    ids : dict of str to pyarrow.Array
        The columns that identify a row, under their names in the file: none, one, or a WRENCH split and id.
    gold : ndarray of shape (n,), optional
        Class codes, with -1 where the label is unknown.
    texts : pyarrow.Array, optional
    codebook : Codebook, optional
        How a table spells its votes, which is how its gold labels are read too.
    path : path-like, optional
    """

    votes: Votes
    layout: str
    ids: dict[str, pa.Array] = field(default_factory=dict)
    gold: np.ndarray | None = None
    texts: pa.Array | None = None
    codebook: Codebook | None = None
    path: PathLike | None = None

    @classmethod
    def of(cls, votes: Votes) -> VoteFile:
        """Wrap votes that came from no file."""
        if votes.items is None:
            return cls(votes, "in memory")
        ids = votes.items if votes.items.dtype.kind in "iu" else list(map(str, votes.items))
        return cls(votes, "in memory", {"id": pa.array(ids)})

    def __str__(self) -> str:
        return describe(len(self.votes), self.votes.schema, self.layout)

    @property
    def items(self) -> np.ndarray | None:
        """One id for each row; several columns are joined, as in ``"train/17"``."""
        columns = list(self.ids.values())
        ids = joined(columns) if columns[1:] else next(iter(columns), None)
        return None if ids is None else ids.to_numpy(zero_copy_only=False)

    def take(self, rows: slice | np.ndarray) -> VoteFile:
        """Return some of the rows."""

        def of(column: pa.Array) -> pa.Array:
            return column[rows] if isinstance(rows, slice) else column.take(rows)

        return replace(
            self,
            votes=self.votes[rows],
            ids={name: of(column) for name, column in self.ids.items()},
            gold=None if self.gold is None else self.gold[rows],
            texts=None if self.texts is None else of(self.texts),
        )


def joined(columns: list[pa.Array]) -> pa.Array:
    """Return the columns that identify the rows as one column of text."""
    texts = [column.cast(pa.large_string()) for column in columns]
    return pc.binary_join_element_wise(*texts, pa.scalar("/", pa.large_string()))


def describe(n_rows: int, schema: Schema, layout: str) -> str:
    """Say in one line what was understood."""
    return f"{n_rows:,} rows, {schema.n_lfs:,} LFs, {schema.n_classes} classes ({preview(schema.classes)}); {layout}"
