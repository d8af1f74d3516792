"""Crowd answers, one (item, worker, label) at a time, to sparse votes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np
from scipy import sparse

from pgmws.data.coding import Expected, encode, plain, to_array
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
        to_array(labels),
    )
    if not len(rows) == len(lfs) == len(values):
        raise ValueError(
            f"There are {len(rows)} items, {len(lfs)} workers and {len(values)} labels; they must pair up."
        )
    names = tuple(map(plain, worker_ids))

    def describe(i: int) -> str:
        return f"Worker {names[lfs[i]]!r} answers {plain(values[i])!r} for item {plain(item_ids[rows[i]])!r}"

    codes, schema = encode(values, names, expected, describe)
    answers = np.flatnonzero(codes >= 0)[:: -1 if repeats == "last" else 1]
    _, first, cell = np.unique(
        rows[answers] * len(names) + lfs[answers], return_index=True, return_inverse=True
    )
    kept = answers[first]
    if repeats == "error" and (differs := codes[answers] != codes[kept][cell]).any():
        at = int(differs.argmax())
        raise ValueError(
            f"{describe(kept[cell[at]])}, and later {plain(values[answers[at]])!r}. "
            "Say which counts with repeats='first' or repeats='last'."
        )
    matrix = sparse.csr_array((codes[kept] + 1, (rows[kept], lfs[kept])), shape=(len(item_ids), len(names)))
    return Votes(matrix, schema, items=item_ids)


def answer_columns(columns: Sequence[Hashable]) -> tuple[Hashable, Hashable, Hashable] | None:
    """Return the item, worker and label columns of a long table, or None if it is not one."""
    folded = {str(column).strip().casefold(): column for column in columns}
    item = next((name for name in ITEM_COLUMNS if name in folded), None)
    if item is None or not {"worker", "label"} <= folded.keys():
        return None
    return folded[item], folded["worker"], folded["label"]


def _ids(values: Any, kind: str) -> tuple[np.ndarray, np.ndarray]:
    import pandas as pd

    positions, ids = pd.factorize(values if isinstance(values, pd.Series) else to_array(values))
    if (positions < 0).any():
        raise ValueError(
            f"The answer in row {int(np.argmax(positions < 0))} has no {kind}. Fill it in, or drop the row."
        )
    return positions, np.asarray(ids)
