"""The rows' features: checked once, then carried beside the votes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from pgmws.data.chunked import InMemory, Source
from pgmws.data.sources import Stream
from pgmws.data.votes import Votes


def as_features(X: Any, width: int | None = None, first_row: int = 0) -> Any:
    """Return `X` as an array or a CSR matrix of finite numbers, shape (n, `width`), copied only if need be."""
    try:
        X = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else X
        X = sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X)
        X = X if X.dtype.kind in "biuf" else np.array(X.tolist(), float)  # such as a column of embeddings
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The features must be rows of numbers, of one length and with no missing values ({error}). "
            "Turn texts into TF-IDF vectors or embeddings first."
        ) from None
    if X.ndim != 2 or not X.shape[1]:
        raise ValueError(
            f"The features must have one row for each item and one or more columns, but their shape is {X.shape}."
        )
    if width not in (None, X.shape[1]):
        raise ValueError(
            f"The features have {X.shape[1]} columns, but {width} are expected. "
            "Make them in the same way for every row, in fitting and in predicting."
        )
    if not np.isfinite(X.data if sparse.issparse(X) else X).all():
        cells = sparse.coo_array(X, dtype=float)
        at = np.argmin(np.isfinite(cells.data))
        raise ValueError(
            f"The features have a missing or infinite value ({cells.data[at]}) in row "
            f"{first_row + cells.row[at]}, column {cells.col[at]}. Fill it in, or drop that row or column."
        )
    return X


def with_features(source: Source, X: Any, width: int | None = None) -> Source:
    """Return `source` with the features `X` on its rows, checked as they are read.

    `X` is anything that `as_features` takes, a Dask array or frame, or, beside a stream, a function that
    returns the features in the same batches as the votes. None stands for those that the votes carry.
    """
    if X is None:
        pass
    elif callable(X) and isinstance(source, Stream):
        source = source.carrying("features", partial(_batches, X))
    elif callable(X) or isinstance(X, Iterator):
        raise ValueError(
            "Features in batches must be a function that returns them afresh, beside a Stream of votes."
        )
    elif hasattr(X, "__dask_graph__") and not isinstance(source, InMemory | Stream):
        source = source.carrying("features", X if hasattr(X, "chunks") else X.to_dask_array(lengths=True))
    else:
        return source.carrying("features", as_features(_aligned(X, source), width))
    return source.changed(partial(_checked, width or source.empty.features.shape[-1]))


def _aligned(X: Any, source: Source) -> Any:
    """Return a pandas frame in the order of the votes' ids or index, if it is indexed by them."""
    if not (isinstance(source, InMemory) and hasattr(X, "iloc") and X.index.is_unique):
        return X
    items, index = source.votes.items, source.votes.index
    # An index without a name is likelier to be that of the frame that the votes came from.
    for labels in (index, items) if X.index.name is None else (items, index):
        if labels is not None and (rows := X.index.get_indexer(labels)).min(initial=0) >= 0:
            return X.iloc[rows]
    return X


def _batches(reopen: Callable[[], Iterable[Any]]) -> Iterator[Any]:
    return (sparse.csr_array(batch) if sparse.issparse(batch) else np.asarray(batch) for batch in reopen())


def _checked(width: int, chunk: Votes) -> Votes:
    return replace(chunk, features=as_features(chunk.features, width, chunk.first_row))
