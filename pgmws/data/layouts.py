"""From a table to votes, by the same rules for a file and a frame: its layout, then its columns, then its cells."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from pgmws._kernels.narrow import side_by_side
from pgmws.data import doubts
from pgmws.data.answers import Answers, by_item
from pgmws.data.cells import Cells, count_values, factorize
from pgmws.data.coding import Codebook, Expected
from pgmws.data.counts import from_counts, holds_counts
from pgmws.data.options import ReadOptions
from pgmws.data.platforms import without_platform
from pgmws.data.roles import Roles, assign_roles, matching
from pgmws.data.schema import ABSTAIN, Schema
from pgmws.data.soft import with_confidence, with_soft_cells
from pgmws.data.table import INDEX, Table
from pgmws.data.ticks import boxes_by_value, tags_among
from pgmws.data.values import key_of, number_in
from pgmws.data.vote_file import TagFile, VoteFile
from pgmws.data.votes import Votes

ROLE_ROWS = 2**14  # enough to tell an id or a text from an LF
_TICKS = Codebook((0, 1), Expected())


def votes_in(
    whole: Table, options: ReadOptions, fitted: Schema | None = None, *, is_tagged: bool = False
) -> VoteFile | TagFile:
    """Return the votes in a table: a column for each LF or for each class, or a row for each answer.

    For a model that is `fitted`, they are read in its terms. If they tick several boxes, or the table
    `is_tagged`, they are votes on each tag.
    """
    table = _without_row_numbers(whole.without_empty_rows())
    doubts.refuse_totals(table)
    table, options, platform = without_platform(table, options)
    expected = options.expected(fitted, in_table=True)
    roles, cells = assign_roles(table, options, expected, fitted.names if fitted else ())
    answers = None if roles.worker is None else Answers.of(table, roles)
    if answers is not None:
        doubts.refuse_unlike_answers(table, roles, answers.rows, matching(table, options.ignore))
    elif roles.id is not None:
        doubts.check_ids(table, roles, cells)
    if answers is None and holds_counts(table, cells, options, fitted):
        votes, codebook = from_counts(table, cells, expected)
        return _beside(votes, table, roles, codebook, "counts of votes")
    layout = "wide table" if answers is None else platform or f"long table of {len(table):,} answers"

    def read(cells: Mapping[Any, Cells], codebook: Codebook, roles: Roles = roles) -> VoteFile:
        if answers is None:
            return wide(table, roles, codebook, cells)
        return _long(answers, roles, codebook, cells, options.repeats, layout)

    counts = count_values(cells.values())
    if (boxes := boxes_by_value(counts, expected.classes or (), always=is_tagged)) is not None:
        found = tags_among(boxes, counts, expected.classes)
        if is_tagged or any(len(ticks) > 1 for ticks in boxes.values()):
            files = {
                tag: read(_on_tag(tag, cells, boxes, answers), _TICKS, replace(roles, gold=None, text=None))
                for tag in found
            }
            return TagFile(
                {tag: f.votes for tag, f in files.items()}, roles.describe(layout), files[found[0]].ids
            )
        cells = {
            name: Cells([(*boxes.get(v, ()), None)[0] for v in c.values], c.index)
            for name, c in cells.items()
        }
        counts = count_values(cells.values())
    if options.header_row is None and whole.is_typed and answers is None:
        doubts.refuse_votes_as_header(table, roles, counts, expected)
    n_items = len(table) if answers is None else len(answers.items)
    codebook = doubts.learn_codebook(counts, expected, table.locator(cells), n_items, is_long=bool(answers))
    spelled = {key_of(value) for value in counts if codebook.code(value) == ABSTAIN}
    if len(table) < len(whole) and len(roles.votes) == len(whole.columns) and spelled <= {""}:
        # Only its position identifies a row, and an empty one is how this file writes a row without votes.
        # If no LF abstains anywhere else, the empty rows at the end are a spreadsheet's leftovers.
        whole = whole if spelled else whole.take(np.flatnonzero(np.asarray(whole.lines) <= table.lines[-1]))
        file, kept = wide(whole, roles, codebook), len(whole) - len(table)
        return replace(file, layout=file.layout + f", {kept:,} empty row(s) kept in place" * bool(kept))
    return read(cells, codebook)


def roles_in_batches(head: Table, options: ReadOptions, fitted: Schema | None = None) -> Roles | None:
    """Return the roles in the first rows of a long run, or None unless each row has one vote in each LF's column."""
    head, options, _ = without_platform(head, options)
    expected = options.expected(fitted, in_table=True)
    roles, cells = assign_roles(head, options, expected, fitted.names if fitted else ())
    is_ticked = boxes_by_value(count_values(cells.values()), expected.classes or (), always=False)
    return (
        None if roles.worker is not None or is_ticked or holds_counts(head, cells, options, fitted) else roles
    )


def wide(
    table: Table, roles: Roles, codebook: Codebook, cells: Mapping[Any, Cells] | None = None
) -> VoteFile:
    """Return the votes in a table with a column for each LF, and whichever other `roles` it has."""
    cells = cells or {name: table.classes_in(name) for name in roles.votes}
    locate = table.locator(cells)
    matrix = side_by_side([codebook.encode(column, locate) for column in cells.values()])
    votes = Votes(matrix, codebook.schema(roles.votes))
    soft = {(i, j): vote for j, column in enumerate(cells.values()) for (i,), vote in column.soft().items()}
    return _beside(with_soft_cells(votes, soft) if soft else votes, table, roles, codebook, "wide table")


def gold_codes(table: Table, name: Any, codebook: Codebook) -> np.ndarray:
    """Return a column of gold labels. Beside signed votes it may be signed too, or 0 and 1."""
    cells = table.classes_in(name)
    if -1 not in map(key_of, cells.counts):
        codebook = replace(codebook, expected=replace(codebook.expected, coding="classes"))
    return replace(codebook, sets=()).encode(cells, table.locator({name: cells}))


def _beside(votes: Votes, table: Table, roles: Roles, codebook: Codebook, layout: str) -> VoteFile:
    has = table.columns.__contains__
    if has(roles.weight):
        votes = replace(votes, weights=_numbers(table, roles.weight, blank=None))
    if roles.confidence:
        stated = {lf: _numbers(table, name, blank=np.nan) for lf, name in roles.confidence.items()}
        unstated = np.full(len(table), np.nan)
        votes = with_confidence(votes, np.column_stack([stated.get(lf, unstated) for lf in roles.votes]))
    return VoteFile(
        votes,
        roles.describe(layout),
        {roles.id: table.ids(roles.id)} if has(roles.id) else {},
        gold_codes(table, roles.gold, codebook) if has(roles.gold) else None,
        table.text(roles.text) if has(roles.text) else None,
        codebook,
    )


def _long(
    answers: Answers, roles: Roles, codebook: Codebook, cells: Mapping[Any, Cells], repeats: str, layout: str
) -> VoteFile:
    table, rows = answers.table, answers.rows
    if roles.weight is not None:
        raise ValueError(f"{table.origin} has one answer a row, and only a whole item can have a weight.")
    codes = codebook.encode(cells[roles.votes[0]], table.locator(cells))
    votes, counted = answers.votes(codes, codebook.schema(answers.workers), repeats)
    if soft := cells[roles.votes[0]].soft():
        votes = with_soft_cells(votes, {(rows[i], answers.lfs[i]): soft[i,] for i in counted if (i,) in soft})
    for name in roles.confidence.values():
        stated = np.full(votes.shape, np.nan)
        stated[rows[counted], answers.lfs[counted]] = _numbers(table, name, blank=np.nan)[counted]
        votes = with_confidence(votes, stated)
    gold = texts = None
    if roles.gold is not None:
        gold = by_item(table, rows, gold_codes(table, roles.gold, codebook), len(votes))
    if roles.text is not None:
        texts = table.text(roles.text).take(np.unique(rows, return_index=True)[1][-len(votes) :])
    return VoteFile(votes, roles.describe(layout), {roles.id: answers.items}, gold, texts, codebook)


def _on_tag(
    tag: Hashable, cells: Mapping[Any, Cells], boxes: Mapping[Any, tuple[Any, ...]], answers: Answers | None
) -> dict[Any, Cells]:
    """Return 1 where a cell ticks the tag and 0 where it does not. An empty cell abstains, unless it is an answer."""
    ticks = {value: int(key_of(tag) in map(key_of, found)) for value, found in boxes.items()}
    if answers is None:
        return {name: Cells([*map(ticks.get, c.values)], c.index) for name, c in cells.items()}
    ((name, column),) = cells.items()
    ticked = np.array([ticks.get(value, 0) for value in column.values], np.int8)[column.index]
    return {name: Cells([0, 1, None], np.where(answers.lfs >= 0, ticked, -1))}


def _numbers(table: Table, name: Any, blank: float | None) -> np.ndarray:
    """Return a column of weights or confidences, with an empty cell as `blank` unless that is None."""
    index, texts = factorize(table.text(name))
    numbers = [blank if key_of(text) in ("", "nan") else number_in(text) for text in texts.tolist()]
    is_bad = np.array([number is None or number < 0 or number == np.inf for number in numbers], bool)[index]
    if is_bad.any():
        raise ValueError(f"{table.place(int(is_bad.argmax()))}: column {name!r} needs a number, 0 or more.")
    return np.array(numbers, float)[index]


def _without_row_numbers(table: Table) -> Table:
    """Drop the index column that pandas writes, when it only counts the rows from 0."""
    for name in table.named([INDEX])[:1]:
        if table.text(name).equals(pa.array(np.arange(len(table))).cast(pa.large_string())):
            return table.without([name])
    return table
