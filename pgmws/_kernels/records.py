"""How many of a user's records are worked on at once, and the spaCy parses that are kept between LFs."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from itertools import count, islice
from math import ceil
from typing import Any

from pgmws._kernels.chunks import SPARSE_BELOW

_BLOCK_ROWS = 2**16  # rows read as columns at once: enough to pay for compiling a pattern
_TASKS_PER_JOB = 4  # each task ships the LFs with their resources; a few even out the load
_BATCH_ROWS = 1_024  # records alive at once, with all that their preprocessors made
_SPACY_BATCH = 128  # texts in one pass of the network; more only costs memory
_SMALL_CELLS = 2**24  # a matrix this small stays dense, however silent


def blocks(n_rows: int, n_jobs: int = 1) -> list[slice]:
    """Return consecutive runs of rows, enough to keep `n_jobs` processes busy; at least one."""
    size = _BLOCK_ROWS if n_jobs == 1 else ceil(max(n_rows, 1) / (_TASKS_PER_JOB * n_jobs))
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


def batches(records: Iterator[Any]) -> Iterator[tuple[int, list[Any]]]:
    """Yield the first row and the records of each batch."""
    return zip(count(0, _BATCH_ROWS), iter(lambda: list(islice(records, _BATCH_ROWS)), []))


def is_better_sparse(n_votes: int, n_cells: int) -> bool:
    return n_cells > _SMALL_CELLS and n_votes < SPARSE_BELOW * n_cells


class Parser:
    """A spaCy pipeline that keeps its most recent parses: those of two fields of a batch."""

    def __init__(self, nlp: Any) -> None:
        self.nlp, self.recent = nlp, OrderedDict[str, Any]()
        self._lock = threading.Lock()  # Dask's threads share one parser

    def pipe(self, texts: Iterable[str]) -> Iterator[Any]:
        return self.nlp.pipe(texts, batch_size=_SPACY_BATCH)

    def parse(self, texts: list[str]) -> list[Any]:
        with self._lock:
            if new := [text for text in dict.fromkeys(texts) if text not in self.recent]:
                self.recent.update(zip(new, self.pipe(new), strict=True))
            for text in texts:
                self.recent.move_to_end(text)
            docs = [self.recent[text] for text in texts]
            while len(self.recent) > 2 * _BATCH_ROWS:
                self.recent.popitem(last=False)
            return docs
