"""Reading votes from any supported file."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pgmws.data.votes import Votes
from pgmws.io.arrays import read_arrays
from pgmws.io.dataset import VoteFile
from pgmws.io.layouts import votes_in
from pgmws.io.options import ReadOptions
from pgmws.io.parquet import Parquet
from pgmws.io.raw import FileError, PathLike, suffix_of
from pgmws.io.stream import Progress, VoteStream
from pgmws.io.tables import is_parquet, read_table
from pgmws.io.wrench import is_wrench, read_wrench

DEFAULT_MEMORY = 10**9
_COLUMN_OPTIONS = (
    "id_column",
    "text_column",
    "gold_column",
    "worker_column",
    "label_column",
    "lfs",
    "ignore",
    "abstain",
)


def read_votes(path: PathLike, **options: Any) -> Votes:
    """Return the votes in a file, with the rows' ids as ``votes.items``.

    Parameters
    ----------
    path : path-like
        A wide or a long table (CSV, TSV, either gzipped, xlsx, or a Parquet file or folder), a WRENCH folder
        or split, or an npz or npy file.
    **options
        See `ReadOptions`.

    Raises
    ------
    ValueError
        If the file is damaged, too large or ambiguous. The message names the place and the fix.

    See Also
    --------
    open_votes : Also gives the gold labels and the texts, and streams large Parquet.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "votes.csv").write_text("id;ann;bo\\n007;spam;Spam\\n008;ham;\\n")
    ...     votes = read_votes(f"{folder}/votes.csv")
    >>> votes.names, votes.classes, votes.items.tolist()
    (('ann', 'bo'), ('ham', 'spam'), ['007', '008'])
    """
    file = read_whole(path, ReadOptions(**options))
    return replace(file.votes, items=file.items)


def open_votes(
    path: PathLike, *, memory: int = DEFAULT_MEMORY, progress: Progress | None = None, **options: Any
) -> VoteFile | VoteStream:
    """Return everything in a file of votes; or a stream of it, if it is Parquet and needs more than `memory`.

    Either has ``votes`` to fit on, prints as one line that says what was understood, and goes to `write_labels`.

    Parameters
    ----------
    path, **options
        As in `read_votes`.
    memory : int
        The bytes that the rows may take at one time.
    progress : callable, optional
        Called after each streamed batch with the rows read in this pass and the rows in all.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "votes.csv").write_text("a,b,gold\\n0,1,1\\n0,,0\\n")
    ...     print(open_votes(f"{folder}/votes.csv"))
    2 rows, 2 LFs, 2 classes (0, 1); wide table, gold 'gold'
    """
    settled = ReadOptions(**options)
    if is_parquet(path) and not is_wrench(path):
        data = Parquet.open(path)
        if data.n_rows * data.row_bytes > memory:
            return VoteStream.scan(data, settled, memory, progress)
    return read_whole(path, settled)


def read_whole(path: PathLike, options: ReadOptions) -> VoteFile:
    reader = read_wrench if is_wrench(path) else read_arrays if suffix_of(path) in (".npz", ".npy") else None
    if reader is None:
        table = read_table(
            path, header_row=options.header_row, sheet=options.sheet, delimiter=options.delimiter
        )
        return replace(votes_in(table, options), path=path)
    if name := next((name for name in _COLUMN_OPTIONS if getattr(options, name)), None):
        raise FileError(f"{name}=... is for tables, and {path} is not one.")
    return replace(reader(path, options), path=path)
