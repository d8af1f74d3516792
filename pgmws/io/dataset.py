"""Votes with what their file says beside them."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from pgmws.data.schema import Schema
from pgmws.data.votes import Votes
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
    """

    votes: Votes
    layout: str
    ids: dict[str, pa.Array] = field(default_factory=dict)
    gold: np.ndarray | None = None
    texts: pa.Array | None = None

    def __str__(self) -> str:
        return describe(len(self.votes), self.votes.schema, self.layout)

    @property
    def items(self) -> np.ndarray | None:
        """One id for each row; several columns are joined, as in ``"train/17"``."""
        columns = [column.to_numpy(zero_copy_only=False) for column in self.ids.values()]
        if len(columns) > 1:
            return np.array(["/".join(parts) for parts in zip(*columns, strict=True)], object)
        return columns[0] if columns else None


def describe(n_rows: int, schema: Schema, layout: str) -> str:
    """Say in one line what was understood."""
    return f"{n_rows:,} rows, {schema.n_lfs:,} LFs, {schema.n_classes} classes ({preview(schema.classes)}); {layout}"
