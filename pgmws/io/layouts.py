"""From a table to votes: the wide form has a column for each LF, the long form a row for each answer."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgmws.data.crowd import from_answers
from pgmws.data.schema import ABSTAIN, Schema
from pgmws.data.votes import Votes
from pgmws.io.cells import ABSTENTIONS, Cells, Codebook, cells_of, key_of, locator
from pgmws.io.dataset import VoteFile
from pgmws.io.options import ReadOptions
from pgmws.io.raw import FileError
from pgmws.io.roles import Roles, assign_roles
from pgmws.io.table import INDEX, Table, preview, tidy, words

_CHECKED_IDS = 2**16  # repeats that reveal a long table show early, and hashing every id is slow
_TOTALS = {"total", "totals", "sum", "grand_total"}


def votes_in(whole: Table, options: ReadOptions) -> VoteFile:
    """Return the votes in a table of either form."""
    table = _without_row_numbers(whole.without_empty_rows())
    if not len(table):
        raise FileError(f"{table.origin} has column names ({preview(table.columns)}) but no rows.")
    _refuse_totals(table)
    roles, known = assign_roles(table, options)
    cells = {name: known[name] or cells_of(table, name) for name in roles.votes}
    counts = count_values(cells.values())
    if options.header_row is None and whole.is_text and roles.worker is None:
        _refuse_votes_as_header(table, roles, counts)
    codebook = Codebook.learn(counts, options, locator(lambda: [table], roles.votes))
    if roles.worker is not None:
        return _long(table, roles, codebook, cells, options)
    if roles.id is not None:
        _check_ids(table, roles)
    spelled = {key for key in map(key_of, counts) if codebook.codes.get(key) == ABSTAIN}
    if len(table) < len(whole) and len(roles.votes) == len(whole.columns) and spelled <= {""}:
        # Only its position identifies a row, and an empty one is how this file writes a row without votes.
        # If no LF abstains anywhere else, the empty rows at the end are a spreadsheet's leftovers.
        whole = whole if spelled else whole.take(np.flatnonzero(np.asarray(whole.lines) <= table.lines[-1]))
        file, kept = wide(whole, roles, codebook), len(whole) - len(table)
        return replace(file, layout=file.layout + f", {kept:,} empty row(s) kept in place" * bool(kept))
    return wide(table, roles, codebook, cells)


def wide(
    table: Table, roles: Roles, codebook: Codebook, cells: Mapping[str, Cells] | None = None
) -> VoteFile:
    """Return the votes in those columns of `roles` that the table has."""
    schema = Schema(roles.votes, codebook.classes)
    by_lf = np.empty((schema.n_lfs, len(table)), schema.dtype)
    for j, name in enumerate(roles.votes):
        by_lf[j] = codebook.encode(table, name, cells[name] if cells else None)
    return VoteFile(
        Votes(np.ascontiguousarray(by_lf.T), schema),
        ", ".join(filter(None, ["wide table", roles.describe()])),
        {roles.id: _ids(table, roles.id)} if roles.id in table.columns else {},
        gold_codes(table, roles.gold, codebook) if roles.gold in table.columns else None,
        table.text(roles.text) if roles.text in table.columns else None,
        codebook,
    )


def count_values(columns: Iterable[Cells]) -> Counter[Any]:
    total: Counter[Any] = Counter()
    for cells in columns:  # as text, since True and 1 would be one key
        for value, count in cells.counts.items():
            total[str(value) if isinstance(value, bool) else value] += count
    return total


def gold_codes(table: Table, name: str, codebook: Codebook) -> np.ndarray:
    """Return a column of gold labels. Beside signed votes it may be signed too, or 0 and 1."""
    cells = cells_of(table, name)
    if codebook.codes.get(-1) == 0 and -1 not in map(key_of, cells.counts):
        codebook = Codebook.of(codebook.classes)
    return codebook.encode(table, name, cells)


def by_item(table: Table, rows: np.ndarray, gold: np.ndarray, n_items: int) -> np.ndarray:
    """Return each item's gold label from table rows that may repeat it, but must agree."""
    known = gold != ABSTAIN
    merged = np.full(n_items, ABSTAIN, gold.dtype)
    merged[rows[known]] = gold[known]
    if (differs := known & (merged[rows] != gold)).any():
        raise FileError(
            f"{table.place(int(differs.argmax()))}: a later row gives this item another gold label. Keep one."
        )
    return merged


def _long(
    table: Table, roles: Roles, codebook: Codebook, cells: Mapping[str, Cells], options: ReadOptions
) -> VoteFile:
    items, workers = numbered(table, str(roles.id)), numbered(table, str(roles.worker))
    rows, lfs = items.indices.to_numpy(), workers.indices.to_numpy()
    codes = codebook.encode(table, roles.votes[0], cells[roles.votes[0]])
    names = tuple(tidy(str(name)) for name in workers.dictionary.to_pylist())
    schema = Schema(names, codebook.classes)
    try:
        matrix = from_answers(rows, lfs, codes, n_classes=schema.n_classes, repeats=options.repeats).matrix
    except ValueError:
        if options.repeats != "error":
            raise
        answers = np.flatnonzero(codes != ABSTAIN)
        pairs = rows[answers].astype(np.int64) * len(names) + lfs[answers]
        _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
        at = np.argmax(codes[answers] != codes[answers[first[pair]]])
        earlier, later = answers[first[pair[at]]], answers[at]
        raise FileError(
            f"{table.place(later)}: worker {names[lfs[later]]!r} answers item {items[later].as_py()!r} again, and "
            f"differently from {table.unit} {table.lines[earlier]}. Say which counts with repeats='first' or "
            "repeats='last'."
        ) from None
    ids = items.dictionary
    gold = (
        None
        if roles.gold is None
        else by_item(table, rows, gold_codes(table, roles.gold, codebook), len(ids))
    )
    return VoteFile(
        Votes(matrix, schema, items=ids.to_numpy(zero_copy_only=False)),
        f"long table of {len(table):,} answers, {roles.describe()}",
        {str(roles.id): ids},
        gold,
        None if roles.text is None else table.text(roles.text).take(np.unique(rows, return_index=True)[1]),
        codebook,
    )


def _ids(table: Table, name: str) -> pa.Array:
    column = table.columns[name]
    return column if pa.types.is_integer(column.type) else table.text(name)


def numbered(table: Table, name: str) -> pa.DictionaryArray:
    """Number the items or the workers in the order of their first appearance."""
    ids = _ids(table, name)
    if (missing := _missing(ids)).true_count:
        raise FileError(
            f"{table.place(pc.index(missing, True).as_py())}: column {name!r} is empty. Fill it in, or drop the row."
        )
    return ids.dictionary_encode()


def _check_ids(table: Table, roles: Roles) -> None:
    ids = _ids(table, str(roles.id))
    first = ids[:_CHECKED_IDS].dictionary_encode("encode")
    if len(first.dictionary) <= len(first) / 2 and len(roles.votes) <= 2:
        raise FileError(
            f"{table.origin}: the ids in {roles.id!r} repeat, as in a table with one answer a row. Name its columns "
            f"with worker_column='...' and label_column='...'; or, if each LF has a column, say ignore=[{roles.id!r}]."
        )
    if (missing := _missing(ids)).true_count:
        warnings.warn(
            f"{table.place(pc.index(missing, True).as_py())} has no id. It is labelled all the same.",
            stacklevel=2,
        )
    elif len(first.dictionary) < len(first):
        row = int(np.argmax(first.indices.to_numpy() != np.arange(len(first))))
        message = f"{table.place(row)} repeats the id {ids[row].as_py()!r}. Each row is labelled on its own."
        warnings.warn(message, stacklevel=2)


def _missing(ids: pa.Array) -> pa.Array:
    return ids.is_null() if pa.types.is_integer(ids.type) else pc.equal(ids, "")


def _without_row_numbers(table: Table) -> Table:
    """Drop the index column that pandas writes, when it only counts the rows from 0."""
    for name in table.named([INDEX])[:1]:
        if table.is_text and table.text(name).equals(pa.array(np.arange(len(table))).cast(pa.large_string())):
            return table.only(set(table.columns) - {name})
    return table


def _refuse_totals(table: Table) -> None:
    first = next(iter(table.columns.values()))
    if (
        table.is_text
        and "_".join(words(first[-1].as_py())) in _TOTALS
        and pc.equal(first, first[-1]).true_count == 1
    ):
        raise FileError(f"{table.place(len(table) - 1)} is a row of totals, not of votes. Delete it.")


def _refuse_votes_as_header(table: Table, roles: Roles, counts: Counter[Any]) -> None:
    names = [key_of(name) for name in roles.votes]
    numbered = names in (list(range(len(names))), list(range(1, len(names) + 1)))  # as pandas names columns
    if not numbered and set(names) <= set(map(key_of, counts)) | ABSTENTIONS:
        raise FileError(
            f"{table.origin}: the column names {preview(roles.votes)} look like votes. If the file has no header, "
            "say header_row=0; if they are names, give their line, as in header_row=1."
        )
