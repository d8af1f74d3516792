"""A table as it stands in a file, before any column or cell is given a meaning."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgmws.io.raw import FileError

Row = tuple[int, list[str]]  # the line's number and its cells

MAX_COLUMNS = 100_000  # each costs Python objects; more LFs than this come in the long form
MAX_CELLS = 2**29  # as many as the largest text file can hold
HEAD_ROWS = 50  # the header is looked for among this many
INDEX = "index"  # what the unnamed first column that pandas and R write is called
_INDEX_NAMES = re.compile(r"|Unnamed: 0|__index_level_0__|__null_dask_index__")


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns: text as typed for CSV and workbooks, or the types that Parquet stored.

    Attributes
    ----------
    origin : str
        The file's name, for messages.
    columns : dict of str to pyarrow.Array
    lines : range or ndarray
        Where each row stands in the file, counted from 1.
    unit : {"line", "row"}
    """

    origin: str
    columns: dict[str, pa.Array]
    lines: range | np.ndarray
    unit: str = "line"

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def is_text(self) -> bool:
        """Whether people may have typed it. Parquet's text columns are read as another type."""
        return all(column.type == pa.string() for column in self.columns.values())

    def place(self, row: int) -> str:
        return f"{self.origin}, {self.unit} {self.lines[row]}"

    def named(self, names: Collection[str]) -> list[str]:
        """Return the columns whose name is among `names`, whatever its case and its separators."""
        return [name for name in self.columns if "_".join(words(name)) in names]

    def find(self, name: str) -> str:
        """Return the column that the user means by `name`."""
        found = [name] if name in self.columns else [c for c in self.columns if fold(c) == fold(name)]
        if not found:
            raise FileError(f"{self.origin} has no column {name!r}. It has {preview(self.columns)}.")
        return found[0]

    def one_of(self, names: Collection[str], what: str, fix: str) -> str:
        """Return the only column with one of these names."""
        found = self.named(names)
        if len(found) != 1:
            problem = (
                f"{preview(found)} could each be"
                if found
                else f"none of {preview(self.columns) or 'the columns'} is"
            )
            raise FileError(f"{self.origin}: {problem} the column of {what}. {fix}")
        return found[0]

    def text(self, name: str) -> pa.Array:
        """Return a column as text without surrounding spaces, and empty where it has no value."""
        try:
            return pc.utf8_trim_whitespace(self.columns[name].cast(pa.large_string())).fill_null("")
        except pa.ArrowException:
            kind = self.columns[name].type
            raise FileError(f"{self.origin}: column {name!r} holds {kind}, not text or numbers.") from None

    def only(self, names: Collection[str]) -> Table:
        return replace(self, columns={name: column for name, column in self.columns.items() if name in names})

    def take(self, rows: np.ndarray) -> Table:
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=np.asarray(self.lines)[rows])

    def without_empty_rows(self) -> Table:
        """Drop the rows that hold nothing but separators and spaces."""
        empty = np.arange(len(self))
        for column in self.columns.values():
            if not len(empty):
                break
            empty = empty[is_blank(column if len(empty) == len(self) else column.take(empty))]
        return self.take(np.delete(np.arange(len(self)), empty)) if len(empty) else self


def from_rows(origin: str, rows: Iterable[Row], header_row: int | None, unit: str, *, pad: bool) -> Table:
    """Return the table in rows of text. With `pad`, a short row ends in empty cells; without, it is an error."""
    rows = iter(rows)
    head = list(islice(rows, HEAD_ROWS + (header_row or 0)))
    header, start = find_header(origin, head, header_row)
    width, lines, body = extent(header), list[int](), list[list[str]]()
    for line, cells in chain(head[start:], rows):
        if not pad and width > 1 and len(cells) <= 1 and not extent(cells):
            continue
        if len(cells) != width:
            if extent(cells) > width or (not pad and 0 < extent(cells) <= len(cells) < width):
                raise FileError(
                    f"{origin}, {unit} {line} has {max(extent(cells), min(len(cells), width))} cells, but the "
                    f"header has {width}: {preview(cells)}. Mend the {unit}, or say which one is the header "
                    "with header_row=N."
                )
            cells = (cells + [""] * width)[:width]
        if len(body) * width > MAX_CELLS:
            raise FileError(f"{origin} has more than the limit of {MAX_CELLS:,} cells. Save it as Parquet.")
        lines.append(line)
        body.append(cells)
    columns = [pa.array([cells[j] for cells in body], pa.string()) for j in range(width)]
    return from_columns(origin, header[:width], columns, np.array(lines, int), unit)


def from_columns(
    origin: str, header: Sequence[str], columns: Sequence[pa.Array], lines: range | np.ndarray, unit: str
) -> Table:
    """Return the table with these columns, leaving out those that have neither a name nor a value."""
    kept = [
        (tidy(name), c)
        for name, c in zip(header, columns, strict=True)
        if tidy(name) or not is_blank(c).all()
    ]
    names = [name for name, _ in kept]
    if "" in names[1:]:
        column = kept[names.index("", 1)][1]
        raise FileError(
            f"{origin}, {unit} {lines[int(is_blank(column).argmin())]} has a value in a column without a name. "
            f"Name the column, or say which {unit} is the header with header_row=N (0 if there is none)."
        )
    for j in (j for j, name in enumerate(names) if _INDEX_NAMES.fullmatch(name)):
        taken = set(map(fold, names))
        names[j] = next(
            name for name in (INDEX + "_" * i for i in range(len(names) + 1)) if name not in taken
        )
    counts = Counter(map(fold, names))
    if repeated := [name for name in names if counts[fold(name)] > 1]:
        raise FileError(
            f"{origin} has more than one column named {repeated[0]!r}. Rename one of them; or, if the file has "
            "no header, say so with header_row=0."
        )
    return Table(origin, {name: column for name, (_, column) in zip(names, kept, strict=True)}, lines, unit)


def find_header(origin: str, head: list[Row], header_row: int | None) -> tuple[list[str], int]:
    """Return the column names, and the position in `head` of the first row after them."""
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    if not any(filled):
        raise FileError(f"{origin} is empty, or has no table in its first {HEAD_ROWS} lines.")
    if header_row == 0:
        header, start = [str(j) for j in range(max(len(cells) for _, cells in head))], 0
    elif header_row is None:
        start = _end_of_title(filled, [extent(cells) for _, cells in head]) + 1
        header = head[start - 1][1]
    else:
        start = next((i + 1 for i, (line, _) in enumerate(head) if line == header_row and filled[i]), 0)
        if not start:
            raise FileError(f"{origin} has no column names where header_row={header_row} points.")
        header = head[start - 1][1]
    if len(header) > MAX_COLUMNS:
        raise FileError(
            f"{origin} has {len(header):,} columns, past the limit of {MAX_COLUMNS:,}. "
            "Use the long form, with the columns item, worker and label."
        )
    return header, start


def _end_of_title(filled: list[int], extents: list[int]) -> int:
    """Return the header's position: after lone cells, and after name-value pairs that an empty row closes."""
    wide = next((i for i, count in enumerate(filled) if count > 2), 0)
    if wide and not filled[wide - 1] and extents[wide] == max(extents):
        return wide
    first = next(i for i, count in enumerate(filled) if count)
    if filled[first] == 1 and extents[first] == max(extents):  # one named column, perhaps after an index
        return first
    return next((i for i, count in enumerate(filled) if count > 1), first)


def extent(cells: Sequence[str]) -> int:
    """Return the number of cells up to the last that holds something."""
    return next((j for j in range(len(cells), 0, -1) if cells[j - 1].strip()), 0)


def is_blank(column: pa.Array) -> np.ndarray:
    """Return whether each cell is empty text. A typed null is not: someone stored that row."""
    if column.type != pa.string():
        return np.zeros(len(column), bool)
    return pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(False).to_numpy(zero_copy_only=False)


def tidy(text: str) -> str:
    """Drop what does not show: surrounding spaces, and the difference between two encodings of an accent."""
    return unicodedata.normalize("NFC", text.strip().strip("\ufeff\u200b"))


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def words(name: str) -> list[str]:
    """Split ``WorkerId``, ``worker_id`` and ``Worker ID`` alike."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def preview(values: Iterable[object], most: int = 8) -> str:
    shown = [repr(value[:40] if isinstance(value, str) else value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))
