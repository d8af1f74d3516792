"""The rows on which LFs miss the gold label, to read beside the data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np

from pgmws.data.convert import as_votes
from pgmws.labeling.analysis import with_any_gold
from pgmws.labeling.generators import vote_values
from pgmws.labeling.records import as_records, in_row_order, take_rows

if TYPE_CHECKING:
    import pandas as pd


def lf_mistakes(L: Any, y: Any, data: Any = None) -> pd.DataFrame:
    """Return every vote that misses its gold label, with the LF that makes the most mistakes first.

    Parameters
    ----------
    L : votes of shape (n, m), in memory
    y : array-like of shape (n,)
        Gold labels, with -1 or None where unknown.
    data : table, or column of texts, optional
        The rows that were voted on, to read beside each mistake.

    Returns
    -------
    DataFrame
        It is indexed by ``lf`` and by ``row``, the item's id, the frame's index or the position, so that
        ``.loc[name]`` gives one LF's. ``vote`` and ``gold`` are followed by the columns of `data`.

    Examples
    --------
    >>> lf_mistakes([[1, 1], [1, 0], [0, -1]], [1, 0, 0], ["win", "free will", "song"]).loc[0]
         vote  gold       text
    row...
    1       1     0  free will
    """
    import pandas as pd

    votes = with_any_gold(as_votes(L), y)
    gold = np.full(len(votes), -1) if votes.gold is None else votes.gold
    rows, lfs, codes = votes.entries()
    wrong = np.flatnonzero((gold[rows] >= 0) & ~votes.schema.support[codes + 1, gold[rows]])
    wrong = wrong[np.lexsort((lfs[wrong], -np.bincount(lfs[wrong])[lfs[wrong]]))]
    rows, values = rows[wrong], np.fromiter(vote_values(votes.schema), object)
    table = pd.DataFrame({"vote": values[codes[wrong]], "gold": values[gold[rows]]}).infer_objects()
    if data is not None:
        read = _as_pandas(take_rows(in_row_order("data", data, votes), rows))
        table = table.join(read.rename(columns={name: f"data_{name}" for name in table}))
    ids = next((ids[rows] for ids in (votes.items, votes.index) if ids is not None), rows)
    table.index = pd.MultiIndex.from_arrays([[votes.names[j] for j in lfs[wrong]], ids], names=["lf", "row"])
    return table


def _as_pandas(data: Any) -> pd.DataFrame:
    import pandas as pd

    if nw.dependencies.is_into_dataframe(data):
        return nw.from_native(data, eager_only=True).to_pandas().reset_index(drop=True)
    rows = as_records(data).rows
    return pd.DataFrame(rows if rows and isinstance(rows[0], dict) else {"text": rows})
