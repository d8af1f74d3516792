"""Crowd answers, one (item, worker, label) at a time, to sparse votes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from pgmws._kernels.views import csr_view
from pgmws.data.coding import Expected, encode
from pgmws.data.grid import Grid, for_pandas, plain, to_array
from pgmws.data.votes import Votes

Repeats = Literal["error", "first", "last"]
ITEM_COLUMNS = ("item", "task")


def from_answers(
    items: Any,
    workers: Any,
    labels: Any,
    *,
    n_classes: int | None = None,
    classes: Sequence[Hashable] | None = None,
    repeats: Repeats = "error",
) -> Votes:
    """Return sparse votes with one row for each item and one LF for each worker.

    Parameters
    ----------
    items, workers, labels : array-like of shape (n_answers,)
        Rows and LFs follow the order of first appearance; ``votes.items`` holds the rows' ids.
    n_classes, classes : optional
        As in `as_votes`.
    repeats : {"error", "first", "last"}
        Which answer counts when a worker gave one item different answers.

    Examples
    --------
    >>> votes = from_answers(["a", "a", "b"], ["ann", "bo", "bo"], ["no", "yes", "yes"])
    >>> votes.names, votes.classes, np.asarray(votes).tolist()
    (('ann', 'bo'), ('no', 'yes'), [[0, 1], [-1, 1]])
    """
    expected = Expected(n_classes, None if classes is None else tuple(map(plain, classes)))
    return encode_answers(items, workers, labels, expected, repeats)


def encode_answers(items: Any, workers: Any, labels: Any, expected: Expected, repeats: Repeats) -> Votes:
    if repeats not in ("error", "first", "last"):
        raise ValueError(f"repeats must be 'error', 'first' or 'last', not {repeats!r}.")
    (rows, item_ids), (lfs, worker_ids), values = (
        _ids(items, "item"),
        _ids(workers, "worker"),
        Grid.of(labels),
    )
    if not len(rows) == len(lfs) == values.shape[0]:
        raise ValueError(
            f"There are {len(rows)} items, {len(lfs)} workers and {values.shape[0]} labels; they must pair up."
        )
    names = tuple(map(plain, worker_ids))

    def describe(i: int) -> str:
        return f"Worker {names[lfs[i]]!r} answers {values.item(i)!r} for item {plain(item_ids[rows[i]])!r}"

    codes, schema = encode(values, names, expected, describe)
    answers, is_repeat = _by_cell(rows, lfs, codes >= 0, (len(item_ids), len(names)))
    if repeats == "error" and len(changes := np.flatnonzero(is_repeat & (np.diff(codes[answers]) != 0))):
        at = changes[answers[changes + 1].argmin()]
        raise ValueError(
            f"{describe(answers[at])}, and later {values.item(answers[at + 1])!r}. "
            "Say which counts with repeats='first' or repeats='last'."
        )
    if is_repeat.any():
        answers = answers[np.r_[~is_repeat, True] if repeats == "last" else np.r_[True, ~is_repeat]]
    starts = rows[answers].searchsorted(np.arange(len(item_ids) + 1, dtype=rows.dtype)).astype(rows.dtype)
    return Votes(csr_view(codes[answers] + 1, lfs[answers], starts, len(names)), schema, items=item_ids)


def _by_cell(
    rows: np.ndarray, lfs: np.ndarray, wanted: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `wanted` answers by item, worker and position, and whether the next one is for the same cell."""
    cells = rows.astype(np.min_scalar_type(-(shape[0] + 1) * (shape[1] + 1)))
    cells *= shape[1]
    np.add(cells, lfs, out=cells, casting="unsafe")
    cells[~wanted] = -1
    answers = cells.argsort(kind="stable")[np.count_nonzero(~wanted) :].astype(rows.dtype)
    cells = cells[answers]
    return answers, cells[1:] == cells[:-1]


def answer_columns(columns: Sequence[Hashable]) -> tuple[Hashable, Hashable, Hashable] | None:
    """Return the item, worker and label columns of a long table, or None if it is not one."""
    folded = {str(column).strip().casefold(): column for column in columns}
    item = next((name for name in ITEM_COLUMNS if name in folded), None)
    if item is None or not {"worker", "label"} <= folded.keys():
        return None
    return folded[item], folded["worker"], folded["label"]


def _ids(values: Any, kind: str) -> tuple[np.ndarray, np.ndarray]:
    import pandas as pd

    if not isinstance(values, pd.Series):
        column = nw.from_native(values, series_only=True, pass_through=True)
        values = for_pandas(column) if isinstance(column, nw.Series) else to_array(values)
    positions, ids = pd.factorize(values, size_hint=1)
    if (positions < 0).any():
        raise ValueError(
            f"The answer in row {int(np.argmax(positions < 0))} has no {kind}. Fill it in, or drop the row."
        )
    return positions.astype(np.int32 if len(positions) < 2**31 else np.int64), np.asarray(ids)
