"""Reading gold labels, and matching them to the rows of a file of votes."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgmws.data.schema import ABSTAIN
from pgmws.data.votes import Votes
from pgmws.io.cells import Codebook, key_of
from pgmws.io.dataset import VoteFile, joined
from pgmws.io.layouts import by_item, gold_codes, numbered
from pgmws.io.raw import FileError, PathLike
from pgmws.io.roles import gold_columns, id_columns
from pgmws.io.table import Table, fold, preview, words
from pgmws.io.tables import read_table


def read_gold(
    path: PathLike, votes: Votes | VoteFile, *, gold_column: str | None = None, **options: Any
) -> np.ndarray:
    """Return a gold label for each row of `votes`, as ``fit`` and ``score`` take them.

    Labels are matched by id where both sides have ids, and otherwise by position.

    Parameters
    ----------
    path : path-like
        A table with a column named like gold, truth or label, and usually a column of ids.
    votes : Votes or VoteFile
        From `read_votes` or `open_votes`.
    gold_column : str, optional
    **options
        ``header_row``, ``sheet`` and ``delimiter``, as in `ReadOptions`.

    Returns
    -------
    ndarray of shape (n,)
        Class numbers with -1, or class names with None, where the label is unknown.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from pgmws import from_answers
    >>> votes = from_answers(["a", "b", "c"], ["ann", "ann", "bo"], ["no", "yes", "no"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "gold.csv").write_text("item,truth\\nc,YES\\na,no\\n")
    ...     read_gold(f"{folder}/gold.csv", votes).tolist()
    ['no', None, 'yes']
    """
    from pgmws.estimators.decisions import class_names

    if isinstance(votes, Votes):
        votes = VoteFile.of(votes)
    labelled = Gold.read(path, votes, gold_column, **options).attach(votes)
    return class_names(np.asarray(labelled.gold), votes.votes.schema)


@dataclass(frozen=True, eq=False)
class Gold:
    """Class codes, with the ids of their rows if the file has them."""

    origin: str
    codes: np.ndarray
    ids: pa.Array | None

    @classmethod
    def read(cls, path: PathLike, like: VoteFile, gold_column: str | None = None, **options: Any) -> Gold:
        """Read the labels in the terms of the votes `like`, whose id columns the file may share."""
        whole = read_table(path, **options)
        codebook = like.codebook or Codebook.of(like.votes.classes)
        keys, name = _columns(whole, list(like.ids), gold_column)
        if options.get("header_row") is None and whole.is_text and key_of(name) in codebook.codes:
            raise FileError(
                f"{path}: the column name {name!r} is a label. If there is no header, say header_row=0."
            )
        table = whole if not keys and len(whole) == len(like.votes) else whole.without_empty_rows()
        codes = gold_codes(table, name, codebook)
        if not (codes != ABSTAIN).any():
            raise FileError(f"{path} has no known label in column {name!r}.")
        if not keys:
            return cls(str(path), codes, None)
        ids = numbered(
            replace(table, columns={keys[-1]: joined([table.text(key) for key in keys])}), keys[-1]
        )
        return cls(
            str(path), by_item(table, ids.indices.to_numpy(), codes, len(ids.dictionary)), ids.dictionary
        )

    def attach(self, file: VoteFile) -> VoteFile:
        """Return a whole file of votes with these labels, or say why they do not match."""
        n = len(file.votes)
        counts_from_one = self.ids is not None and self.ids.equals(joined([pa.array(np.arange(1, n + 1))]))
        if self.ids is None or (counts_from_one and not file.ids):
            if len(self.codes) != n or (
                file.votes.items is not None and file.votes.is_sparse
            ):  # a long table's rows have no set order
                raise FileError(
                    f"{self.origin} has {len(self.codes):,} labels and no ids, for {n:,} rows of votes. Add a column "
                    "named id or item."
                )
            return replace(file, gold=self.codes)
        ids = joined(list(file.ids.values()) or [pa.array(np.arange(n))])
        unmatched = self.ids.filter(pc.invert(pc.is_in(self.ids, ids)))
        examples = preview(unmatched[:4].to_pylist(), 3)
        if len(unmatched) == len(self.ids) or (len(unmatched) and not file.ids):
            theirs = (
                f"are like {preview(ids[:4].to_pylist(), 3)}" if file.ids else "are their row numbers from 0"
            )
            raise FileError(
                f"The ids in {self.origin}, such as {examples}, do not match those of the votes, which {theirs}."
            )
        if len(unmatched):
            warnings.warn(
                f"{len(unmatched):,} id(s) in {self.origin} have no votes, such as {examples}.", stacklevel=3
            )
        return replace(file, gold=self.at(ids))

    def at(self, ids: pa.Array) -> np.ndarray:
        """Return the code for each of these ids, or -1."""
        return self._padded[pc.index_in(ids, self.ids).fill_null(-1).to_numpy()]

    @cached_property
    def _padded(self) -> np.ndarray:
        return np.append(self.codes, np.array(ABSTAIN, self.codes.dtype))


def _columns(table: Table, vote_ids: list[str], gold_column: str | None) -> tuple[list[str], str]:
    """Return the columns that identify a row, and the column of labels."""
    shared = [name for key in vote_ids for name in table.columns if fold(name) == fold(key)]
    keys = shared if shared and len(shared) == len(vote_ids) else id_columns(table, sure=False)[:1]
    rest = table.only(set(table.columns) - {*keys, *id_columns(table, sure=True)})
    if gold_column is not None:
        name = table.find(gold_column)
    else:
        found = gold_columns(rest) or list(rest.columns)[-1 if len(table.columns) == 2 else 0 :]
        name = rest.one_of(
            {"_".join(words(n)) for n in found}, "gold labels", "Name it with gold_column='...'."
        )
    others = [other for other in rest.columns if other != name]
    if not keys and vote_ids and len(others) == 1:  # a table of two columns, whatever they are called
        keys = others
    return keys, name
