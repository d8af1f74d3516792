"""Rows in chunks, from memory, a stream or Dask: map a function over them, or add up its results.

Every statistic in pgmws is a sum over rows, so one code path serves threads, files and clusters.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from pgmws._kernels.chunks import split, thinned, total
from pgmws._kernels.threads import map_in_threads
from pgmws.data.coding import encode_gold
from pgmws.data.convert import as_votes, conform
from pgmws.data.schema import Schema
from pgmws.data.votes import Votes, stored_bytes

T = TypeVar("T")

_ENCODING_SHARE = 2 / 3  # of the bytes of the votes and their probabilities; a pass encodes the rest anew
_LEAST_ENCODING_BYTES = 2**21
_PROBE_ROWS = 2_048  # enough to judge repetition, which affects speed alone


class Source(ABC):
    """Votes that can be visited chunk by chunk."""

    schema: Schema
    has_gold: bool = False
    is_one_shot: bool = False  # whether it can be visited only once

    @abstractmethod
    def sum(self, statistic: Callable[[Votes], T]) -> T:
        """Return the total of `statistic` over the chunks. Tuples add element by element.

        A chunk is empty only when the whole source is.
        """

    @abstractmethod
    def map(self, function: Callable[[Votes], np.ndarray]) -> Any:
        """Return the rows that `function` gives for each chunk, stacked in order."""

    @abstractmethod
    def labelled(self, gold: np.ndarray) -> Source:
        """Return this source with a class code, or -1, attached to each row."""

    def changed(self, change: Callable[[Votes], Votes], schema: Schema) -> Source:
        """Return this source with `change`, which gives votes of `schema`, applied to its rows."""
        return _Changed(self, change, schema)

    def compact(self) -> Source:
        """Return a source with the same sums that is quicker to visit many times."""
        return self

    def finer(self, cost: int) -> Source:
        """Return this source in smaller chunks, for passes that do `cost` times the usual work on a row."""
        return self

    def release(self) -> None:
        """Free what the chunks keep from one pass to the next."""
        return


class InMemory(Source):
    """Votes that are all at hand."""

    def __init__(self, votes: Votes, cost: int = 1) -> None:
        self.votes, self.schema, self.has_gold = votes, votes.schema, votes.gold is not None
        self._cost = cost

    @cached_property
    def chunks(self) -> list[Votes]:
        return list(split(self.votes, self._cost))

    def sum(self, statistic: Callable[[Votes], T]) -> T:
        return total(map_in_threads(partial(self._visit, statistic), self.chunks))

    def _visit(self, statistic: Callable[[Votes], T], chunk: Votes) -> T:
        """Where room is short, the encodings are shrunk, and only the first chunks keep theirs."""
        result, kept, room = statistic(chunk), chunk.encodings, self._room * len(chunk)
        for name, encoding in list(kept.items()):
            if encoding.nbytes * len(self.votes) > room:
                kept[name] = encoding.shrunk()
            if kept[name].nbytes * (chunk.first_row - self.votes.first_row + len(chunk)) > room:
                del kept[name]
        return result

    @cached_property
    def _room(self) -> float:
        probabilities = 8 * len(self.votes) * self.schema.n_classes
        return max(_ENCODING_SHARE * (stored_bytes(self.votes.matrix) + probabilities), _LEAST_ENCODING_BYTES)

    def map(self, function: Callable[[Votes], np.ndarray]) -> np.ndarray:
        stacked: list[np.ndarray] = []  # made by the first chunk to finish, which shows its shape and type
        lock = Lock()

        def fill(chunk: Votes) -> None:
            rows = function(replace(chunk))  # the copy keeps no encodings
            with lock:
                if not stacked:
                    stacked.append(np.empty_like(rows, shape=(len(self.votes), *rows.shape[1:])))
            start = chunk.first_row - self.votes.first_row
            stacked[0][start : start + len(rows)] = rows

        list(map_in_threads(fill, list(split(self.votes, self._cost, summed=False))))
        return stacked[0]

    def labelled(self, gold: np.ndarray) -> Source:
        check_gold_length(gold, len(self.votes))
        return InMemory(with_gold(self.votes, gold))

    def changed(self, change: Callable[[Votes], Votes], schema: Schema) -> Source:
        return InMemory(change(self.votes))

    def compact(self) -> Source:
        votes = thinned(self.votes)
        probe = votes[:: max(1, len(votes) // _PROBE_ROWS)]
        if len(probe.distinct()) < 0.9 * len(probe):
            votes = votes.distinct()
        return self if votes is self.votes else InMemory(votes)

    def finer(self, cost: int) -> Source:
        self.release()
        return InMemory(self.votes, cost)

    def release(self) -> None:
        for chunk in vars(self).get("chunks", ()):  # making them may scan every vote
            chunk.encodings.clear()


class Stream(Source):
    """Votes that arrive in batches, too many to hold at once.

    Parameters
    ----------
    batches : callable or iterator
        A function that returns a fresh iterable of batches, each in any form that `as_votes` takes.
        A plain iterator is read once, which is enough for the moment estimators only.
    n_classes, classes : optional
        As in `as_votes`. By default the first batch decides, and a later class is an error.

    Examples
    --------
    >>> stream = Stream(lambda: (np.full((5, 3), c) for c in (0, 1)), n_classes=2)
    >>> stream.sum(len)
    10
    """

    def __init__(
        self,
        batches: Callable[[], Iterable[Any]] | Iterator[Any],
        n_classes: int | None = None,
        *,
        classes: Sequence[Hashable] | None = None,
    ) -> None:
        unread = iter(batches() if callable(batches) else batches)
        first = next(unread, None)
        if first is None:
            raise ValueError("The stream has no batches. Give it at least one.")
        self.schema = as_votes(first, n_classes, classes=classes).schema
        self._reopen = batches if callable(batches) else None
        self.is_one_shot = self._reopen is None
        self._unread: Iterator[Any] | None = chain([first], unread)

    def batches(self) -> Iterator[Votes]:
        """Yield each batch as `Votes`, reading the stream from its start."""
        unread, self._unread = self._unread, None
        if unread is None and self._reopen is None:
            raise ValueError(
                "This method reads the votes several times, but an iterator can be read once. "
                "Pass Stream(function), where the function returns a fresh iterator."
            )
        first_row, votes = 0, None
        for batch in unread or self._reopen():  # type: ignore[misc]
            votes = replace(conform(batch, self.schema, first_row), first_row=first_row)
            first_row += len(votes)
            yield votes
        if votes is None:
            raise ValueError("The stream is empty when it is read again. Return a fresh iterator each time.")

    def sum(self, statistic: Callable[[Votes], T]) -> T:
        result = total(InMemory(votes).sum(statistic) for votes in self.batches() if len(votes))
        return statistic(no_rows(self.schema)) if result is None else result

    def map(self, function: Callable[[Votes], np.ndarray]) -> np.ndarray:
        return np.concatenate([InMemory(votes).map(function) for votes in self.batches()])

    def labelled(self, gold: np.ndarray) -> Source:
        def batches() -> Iterator[Votes]:
            n_rows = 0
            for votes in self.batches():
                n_rows += len(votes)
                if n_rows <= len(gold):
                    yield with_gold(votes, gold[n_rows - len(votes) : n_rows])
            check_gold_length(gold, n_rows)

        stream = Stream(batches)
        stream.has_gold, stream.is_one_shot = bool((gold >= 0).any()), self.is_one_shot
        return stream


class _Changed(Source):
    """Another source, with a change applied to each chunk on each pass."""

    def __init__(self, source: Source, change: Callable[[Votes], Votes], schema: Schema) -> None:
        self.source, self.change, self.schema = source, change, schema
        self.has_gold, self.is_one_shot = source.has_gold, source.is_one_shot

    def sum(self, statistic: Callable[[Votes], T]) -> T:
        return self.source.sum(partial(_after, self.change, statistic))

    def map(self, function: Callable[[Votes], np.ndarray]) -> Any:
        return self.source.map(partial(_after, self.change, function))

    def labelled(self, gold: np.ndarray) -> Source:
        return _Changed(self.source.labelled(gold), self.change, self.schema)


def _after(change: Callable[[Votes], Votes], function: Callable[[Votes], T], chunk: Votes) -> T:
    return function(change(chunk))


def _conformed(source: Source, schema: Schema) -> Source:
    return source if source.schema == schema else source.changed(partial(conform, schema=schema), schema)


def as_source(
    L: Any, n_classes: int | None = None, y: Any = None, *, classes: Sequence[Hashable] | None = None
) -> Source:
    """Return the source of votes to fit on, with the gold labels `y` attached to its rows."""
    source: Source
    if isinstance(L, Source):
        schema = as_votes(no_rows(L.schema), n_classes, classes=classes).schema
        source = _conformed(L, schema)
    elif _is_dask(L):
        from pgmws.data.cluster import DaskSource

        source = DaskSource.discover(L, n_classes, classes)
    elif isinstance(L, Iterator) or callable(L):
        source = Stream(L, n_classes, classes=classes)
    else:
        source = InMemory(as_votes(L, n_classes, classes=classes))
    return source if y is None else source.labelled(gold_of(y, source))


def gold_of(y: Any, source: Source) -> np.ndarray:
    """Return gold labels as codes. Where rows have ids, a pandas Series or a mapping is matched by id."""
    items = source.votes.items if isinstance(source, InMemory) else None
    if items is not None and hasattr(y, "keys"):
        by_item = dict(y.items())
        if not by_item.keys().isdisjoint(items.tolist()):
            y = [by_item.get(item) for item in items.tolist()]
        elif list(by_item) != list(range(len(by_item))):  # a Series without an index of its own is a list
            raise ValueError(
                f"y is keyed by ids such as {next(iter(by_item))!r}, and none is among the items, such as "
                f"{items[:1].tolist()}. Use the same ids, of the same type, or give y as a list in row order."
            )
    return encode_gold(y, source.schema)


def conform_source(L: Any, schema: Schema) -> Source:
    """Return the source of votes to predict on, in the terms of a fitted model's `schema`."""
    if _is_dask(L):
        from pgmws.data.cluster import DaskSource

        return DaskSource(L, schema)
    if isinstance(L, Iterator) or callable(L):
        L = Stream(L, classes=schema.classes)
        L.schema = schema  # each batch answers to the model, and not to the first batch
    if isinstance(L, Source):
        return _conformed(L, schema)
    return InMemory(conform(L, schema))


def no_rows(schema: Schema) -> Votes:
    return Votes(np.empty((0, schema.n_lfs), schema.dtype), schema)


def with_gold(votes: Votes, gold: np.ndarray | None) -> Votes:
    return votes if gold is None or not (gold >= 0).any() else replace(votes, gold=gold)


def check_gold_length(gold: np.ndarray, n_rows: int) -> None:
    if len(gold) != n_rows:
        raise ValueError(
            f"y has {len(gold)} labels for {n_rows} rows. Give one for each row, with -1 where it is "
            "unknown. To take the class balance from a dev set of other rows, use fit(L, y_dev=...)."
        )


def _is_dask(L: Any) -> bool:
    return hasattr(L, "__dask_graph__")
