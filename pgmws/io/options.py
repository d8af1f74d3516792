"""What a user can say about a file, to settle what it leaves open."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """Where the table is in a file.

    Parameters
    ----------
    header_row
        The line that holds the column names, counted from 1; 0 if there is none.
    sheet
        The sheet of a workbook.
    delimiter
        What separates the columns of a text file.
    """

    header_row: int | None = None
    sheet: str | None = None
    delimiter: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReadOptions(TableOptions):
    """How to read a file of votes. A file that needs one of these stops with a message that names it.

    Parameters
    ----------
    classes
        Every class, in the order of the probability columns. By default, those voted for.
    n_classes
        The number of classes, when they are numbers and some get no vote.
    abstain
        More values that abstain, beside an empty cell, -1, NA and NaN.
    coding
        "signed" reads -1 as class 0, +1 as class 1 and 0 as an abstention; "classes" reads -1 as an abstention.
    id_column
        The column of ids; in the long form, of items.
    text_column
        The column of texts.
    gold_column
        The column of gold labels.
    lfs
        The columns that are LFs, by name or by a pattern such as lf_*. By default, all that hold votes.
    ignore
        Columns to leave out, by name or pattern.
    worker_column
        The column of workers, in the long form.
    label_column
        The column of answers, in the long form.
    repeats
        Which answer counts when a worker gave one item different answers.
    splits
        The splits of a WRENCH folder to read. By default, all.

    Examples
    --------
    >>> ReadOptions(abstain=["skip"]).repeats
    'error'
    """

    classes: Sequence[str | int] | None = None
    n_classes: int | None = None
    abstain: Sequence[str] = ()
    coding: Literal["classes", "signed"] | None = None
    id_column: str | None = None
    text_column: str | None = None
    gold_column: str | None = None
    lfs: Sequence[str] = ()
    ignore: Sequence[str] = ()
    worker_column: str | None = None
    label_column: str | None = None
    repeats: Literal["error", "first", "last"] = "error"
    splits: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("classes", "abstain", "lfs", "ignore", "splits"):
            if isinstance(value := getattr(self, name), str):  # one value, not a sequence of letters
                object.__setattr__(self, name, (value,))
        if self.coding not in (None, "classes", "signed"):
            raise ValueError(f"coding must be 'classes' or 'signed', not {self.coding!r}.")
