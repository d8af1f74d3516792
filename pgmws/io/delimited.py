"""Reading text tables, separated by commas, semicolons or tabs."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import pyarrow as pa
from pyarrow import csv as arrow_csv

from pgmws.io.formulas import may_be_escaped, unescape
from pgmws.io.raw import FileError, PathLike, read_text
from pgmws.io.table import HEAD_ROWS, Row, Table, find_header, from_columns, from_rows

_DIALECT_SAMPLE = 2**14  # characters at most: the first lines are enough to tell, and detection is slow
_BLOCK_BYTES = 2**22  # what one thread parses at a time; a longer line goes row by row


def read_delimited(path: PathLike, header_row: int | None = None, delimiter: str | None = None) -> Table:
    """Return the table in a text file, every cell as it was typed."""
    text = read_text(path).rstrip("\n")
    delimiter = delimiter or _detect_delimiter(path, text)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\n\r':
        raise FileError(f"The delimiter is one character, such as a comma or a tab, not {delimiter!r}.")
    table = _parse_regular(str(path), text, delimiter, header_row)
    if table is None:
        table = from_rows(str(path), _rows(str(path), text, delimiter), header_row, "line", pad=False)
    if not may_be_escaped(text):
        return table
    names = unescape(pa.array(list(table.columns), pa.string())).to_pylist()
    columns = from_columns(str(path), names, [*map(unescape, table.columns.values())], table.lines, "line")
    return replace(table, columns=columns.columns)


def _detect_delimiter(path: PathLike, text: str) -> str:
    from clevercsv import Detector

    sample = "\n".join(text[:_DIALECT_SAMPLE].split("\n")[:HEAD_ROWS])
    # Only double quotes quote here, so an apostrophe must not make two dialects tie.
    dialect = Detector().detect(sample.replace("'", ""), delimiters=[",", ";", "\t"])
    if dialect is None:
        raise FileError(f"It is unclear what separates the columns of {path}. Say it with delimiter=','.")
    return dialect.delimiter or ","  # a single column has none


def _rows(origin: str, text: str, delimiter: str) -> Iterator[Row]:
    """Yield the rows one by one. Quoting is strict, or a quote left open would swallow the rows after it."""
    lines = (line.group() for line in re.finditer(r".*\n|.+", text))
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise FileError(
            f"{origin}, line {line}: a quoted cell does not end as it should ({error}). "
            'Close the quote, and write a quote inside a cell as "".'
        ) from None


def _parse_regular(origin: str, text: str, delimiter: str, header_row: int | None) -> Table | None:
    """Parse in bulk if each line is one row as wide as the header, as programs write them; or return None."""
    head = list(islice(_rows(origin, text, delimiter), HEAD_ROWS + (header_row or 0)))
    header, start = find_header(origin, head, header_row)
    if start == len(head) or ('"' in text and (f'{delimiter} "' in text or text.count('"') % 2)):
        return None
    keys = [str(j) for j in range(len(header))]
    lines = range(head[start][0], text.count("\n") + 2)
    try:
        parsed = arrow_csv.read_csv(
            pa.py_buffer(text.encode()),
            arrow_csv.ReadOptions(column_names=keys, skip_rows=lines.start - 1, block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(delimiter=delimiter),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if len(parsed) != len(lines):
        return None
    return from_columns(origin, header, [column.combine_chunks() for column in parsed.columns], lines, "line")
