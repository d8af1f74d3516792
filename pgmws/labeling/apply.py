"""From LFs and data to votes: in this process, in several, or on Dask."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from pgmws._kernels.chunks import SPARSE_BELOW
from pgmws.data.coding import Expected, encode
from pgmws.data.grid import plain
from pgmws.data.schema import ABSTAIN, MAX_CLASSES, Schema
from pgmws.data.votes import Votes
from pgmws.labeling.functions import LabelingFunction, as_lfs
from pgmws.labeling.records import Table, as_table
from pgmws.labeling.tally import LFError, Tally, members, tally

BLOCK_ROWS = 2**16  # rows that a declarative LF sees at once: enough to pay for compiling its pattern
_TASKS_PER_JOB = 4  # each task ships the LFs with their resources; a few even out the load
_SMALL_CELLS = 2**24  # a matrix this small stays dense, however silent


@dataclass(frozen=True, eq=False, repr=False)
class AppliedVotes(Votes):
    """`Votes` with what a tolerant run passed over.

    Attributes
    ----------
    faults : dict
        For each LF that failed, on how many rows. It abstains there.
    first_faults : dict
        For each such LF, the message of one of its faults.
    """

    faults: Mapping[Hashable, int] = field(default_factory=dict)
    first_faults: Mapping[Hashable, str] = field(default_factory=dict)


def apply_lfs(
    lfs: Any,
    data: Any,
    *,
    n_classes: int | None = None,
    classes: Sequence[Hashable] | None = None,
    tolerant: bool = False,
    n_jobs: int = 1,
    progress: bool | None = None,
    lazy: bool = False,
) -> Any:
    """Return the vote of each LF on each row, in the order of the rows.

    Parameters
    ----------
    lfs : sequence of LabelingFunction or of functions, or mapping from name to either
    data : pandas, polars or Arrow table, iterable of records, or Dask frame, array or bag
        A record is a mapping or any object.
    n_classes, classes : optional
        As in `pgmws.as_votes`. With `classes`, a misspelt name is a fault and not a new class.
    tolerant : bool
        Let an LF abstain where it fails, and count that in ``faults``.
    n_jobs : int
        The number of processes; -1 uses every core. Dask data runs on its own scheduler.
    progress : bool, optional
        Whether to draw a bar on standard error; by default, in a terminal or a notebook.
    lazy : bool
        For Dask data whose votes are too many to gather: return a Dask frame of class numbers, with a
        column for each LF. It needs `n_classes` or `classes`.

    Returns
    -------
    AppliedVotes
        It carries the names of the LFs and classes; ``np.asarray`` of it is the usual matrix with -1.

    Raises
    ------
    LFError
        If an LF raises or returns something that is no class. Rows are counted from 0.

    Examples
    --------
    >>> lfs = {"link": lambda x: 1 if "http" in x.text else -1, "short": lambda x: 0 if len(x.text) < 6 else -1}
    >>> votes = apply_lfs(lfs, [{"text": "see http://example.org"}, {"text": "nice"}])
    >>> votes.names, np.asarray(votes).tolist()
    (('link', 'short'), [[1, -1], [-1, 0]])
    """
    lfs = as_lfs(lfs)
    expected = Expected(n_classes, None if classes is None else tuple(map(plain, classes)))
    if expected.classes is not None:
        Schema((0,), expected.classes)
    if lazy:
        return _lazy_votes(lfs, data, expected, tolerant)
    tallies = _run(lfs, data, expected, tolerant=tolerant, n_jobs=n_jobs, progress=progress)
    return _assemble(tallies, tuple(lf.name for lf in lfs), expected)


def _run(
    lfs: list[LabelingFunction],
    data: Any,
    expected: Expected,
    *,
    tolerant: bool,
    n_jobs: int,
    progress: bool | None,
) -> list[Tally]:
    """Return the tallies of consecutive blocks of `data`; unless `tolerant`, raise the first fault."""
    work = partial(_tally_blocks, lfs=lfs, expected=expected, tolerant=tolerant)
    if hasattr(data, "__dask_graph__"):
        parts = _on_dask(work, data, _is_watched(progress))
        return _in_order(parts, tolerant, int)
    table = as_table(data)
    with progress_bar("Applying LFs", len(table), progress) as advance:
        if n_jobs == 1 or not len(table):
            return _in_order([work(table, advance=advance)], tolerant, int)
        from joblib import Parallel, delayed, effective_n_jobs

        size = -(-len(table) // (_TASKS_PER_JOB * effective_n_jobs(n_jobs)))
        tasks = (delayed(work)(table[start : start + size]) for start in range(0, len(table), size))
        return _in_order(Parallel(n_jobs, return_as="generator")(tasks), tolerant, advance)


@contextmanager
def progress_bar(title: str, total: int, progress: bool | None) -> Iterator[Callable[[int], Any]]:
    """Yield a function that advances a bar by a number of rows."""
    if not _is_watched(progress):
        yield int
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        yield partial(bar.advance, bar.add_task(title, total=total))


def _is_watched(progress: bool | None) -> bool:
    return (sys.stderr.isatty() or "ipykernel" in sys.modules) if progress is None else progress


def _tally_blocks(
    data: Any,
    lfs: list[LabelingFunction],
    expected: Expected,
    tolerant: bool,
    advance: Callable[[int], Any] = int,
) -> list[Tally]:
    table, tallies = data if isinstance(data, Table) else as_table(data), []
    for start in range(0, max(len(table), 1), BLOCK_ROWS):
        tallies.append(tally(table[start : start + BLOCK_ROWS], lfs, expected, tolerant, advance))
        if tallies[-1].first_faults and not tolerant:
            break
    return tallies


def _in_order(parts: Any, tolerant: bool, advance: Callable[[int], Any], place: str = "") -> list[Tally]:
    tallies, first_row = [], 0
    for block in chain.from_iterable(parts):
        if block.first_faults and not tolerant:
            raise next(iter(block.first_faults.values())).as_error(first_row, place)
        tallies.append(block)
        first_row += block.n_rows
        advance(block.n_rows)
    return tallies


def _partitions(data: Any) -> list[Any]:
    if hasattr(data, "rechunk"):  # each block of an array must hold whole rows
        return list(data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed().ravel())
    return data.to_delayed()


def _on_dask(work: Callable[[Any], list[Tally]], data: Any, watched: bool) -> Any:
    import dask
    from dask.callbacks import Callback

    task = dask.delayed(work, traverse=False)
    with progress_bar("Applying LFs", data.npartitions, watched) as advance:
        tasks = [task(part) for part in _partitions(data)]
        keys = {task.key for task in tasks}
        # Local schedulers call this after each task; a cluster shows progress on its dashboard.
        with Callback(posttask=lambda key, *_: advance(key in keys)) if watched else nullcontext():
            return dask.compute(*tasks)


def _lazy_votes(lfs: list[LabelingFunction], data: Any, expected: Expected, tolerant: bool) -> Any:
    if not hasattr(data, "__dask_graph__"):
        raise ValueError("lazy=True is for Dask data. Leave it out, or use dask.dataframe.from_pandas.")
    if expected.n_classes is None and expected.classes is None:
        raise ValueError("With lazy=True, each partition must know the classes. Give n_classes or classes.")
    if tolerant:
        raise ValueError("Faults cannot be counted before the LFs run. Leave out lazy or tolerant.")
    import dask
    import dask.dataframe as dd

    if expected.classes is None:  # or else each partition would number the names that it sees in its own way
        expected = Expected(None, tuple(range(expected.n_classes or 0)))
    work = partial(_partition_votes, lfs=lfs, expected=expected)
    task = dask.delayed(work, traverse=False)
    parts = [task(part, index) for index, part in enumerate(_partitions(data))]
    return dd.from_delayed(parts, meta=work([], 0), verify_meta=False)


def _partition_votes(part: Any, index: int, lfs: list[LabelingFunction], expected: Expected) -> Any:
    import pandas as pd

    tallies = _in_order([_tally_blocks(part, lfs, expected, False)], False, int, f" of partition {index}")
    votes = _assemble(tallies, tuple(lf.name for lf in lfs), expected)
    if votes.schema.sets:
        raise ValueError("A frame of class numbers cannot hold a vote for a set of classes. Leave out lazy.")
    labels = part.index if isinstance(part, pd.DataFrame) else None
    return pd.DataFrame(np.asarray(votes), index=labels, columns=list(votes.names))


def _assemble(tallies: list[Tally], names: tuple[Hashable, ...], expected: Expected) -> AppliedVotes:
    """Settle the classes on all the distinct votes at once, and put each vote in its cell."""
    starts = np.cumsum([0, *(block.n_rows for block in tallies)])
    code_of, schema = _settle_classes(tallies, starts, names, expected)
    shape = int(starts[-1]), len(names)

    def pieces() -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
        for block, start in zip(tallies, starts, strict=False):
            codes = np.array([code_of[value] for value in block.values], schema.dtype)
            for j, (rows, picks) in enumerate(zip(block.rows, block.picks, strict=True)):
                yield rows + start, j, codes[picks]

    n_cells, n_votes = shape[0] * shape[1], sum(len(rows) for block in tallies for rows in block.rows)
    if n_cells > _SMALL_CELLS and n_votes < SPARSE_BELOW * n_cells:
        cells = [(rows, np.full(len(rows), j, np.int32), codes + 1) for rows, j, codes in pieces()]
        rows, lfs, states = map(np.concatenate, zip(*cells, strict=True))
        matrix = sparse.csr_array((states, (rows, lfs)), shape)
        matrix.eliminate_zeros()
    else:
        matrix = np.full(shape, ABSTAIN, schema.dtype)
        for rows, j, codes in pieces():
            matrix[rows, j] = codes
    faults: Counter[Hashable] = Counter()
    messages: dict[Hashable, str] = {}
    for block, start in zip(tallies, starts, strict=False):
        faults.update(block.faults)
        messages = {lf: fault.message(start) for lf, fault in block.first_faults.items()} | messages
    return AppliedVotes(matrix, schema, faults=dict(faults), first_faults=messages)


def _settle_classes(
    tallies: list[Tally], starts: np.ndarray, names: tuple[Hashable, ...], expected: Expected
) -> tuple[dict[Any, int], Schema]:
    # Sorted, so that the codes of sets do not depend on how the rows were divided.
    distinct = dict.fromkeys(value for block in tallies for value in block.values)
    values = sorted(distinct, key=lambda vote: (sorted(map(str, members(vote))), type(vote).__name__))

    def describe(index: int) -> str:
        value = values[index]
        for block, start in zip(tallies, starts, strict=False):
            position = block.values.index(value) if value in block.values else -1
            for name, rows, picks in zip(names, block.rows, block.picks, strict=True):
                if len(found := rows[picks == position]):
                    return f"LF {name!r} votes {plain(value)!r} in row {start + found[0]}"
        return f"A declarative LF has the label {plain(value)!r}"

    if expected.classes is None and len({v.casefold() for v in values if isinstance(v, str)}) > MAX_CLASSES:
        variety = sum(np.array([len(np.unique(picks)) for picks in block.picks]) for block in tallies)
        raise LFError(
            f"LF {names[np.argmax(variety)]!r} returns so many different strings that there would be over "
            f"{MAX_CLASSES:,} classes. Return a class name, and list the classes with classes=[...]."
        )
    codes, schema = encode(np.fromiter(values, object), names, expected, describe)
    return dict(zip(values, codes.tolist(), strict=True)), schema
