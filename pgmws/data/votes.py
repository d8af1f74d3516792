"""The validated vote matrix that everything behind the front door works on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pgmws._kernels.threads import map_in_threads, row_blocks
from pgmws.data.schema import ABSTAIN, Schema

_SCAN_CELLS = 2**21  # compared at a time, so that no mask of the whole matrix is made
_PROBE_CELLS = 2**14
_Operators: Any = np.lib.mixins.NDArrayOperatorsMixin  # its type stubs ask for a method that it does not need


@dataclass(frozen=True, eq=False)
class Votes(_Operators):
    """The votes of m LFs on n rows. Make one with `as_votes`; this constructor checks nothing.

    ``np.asarray(votes)`` is the usual matrix of class numbers with -1 for an abstention, and operators, as
    in ``votes != -1``, act on that. ``votes[rows]`` is a `Votes` of those rows.

    Attributes
    ----------
    matrix : ndarray or csr_array of shape (n, m)
        Dense codes, or sparse states (``code + 1``) so that an unstored entry abstains.
    schema : Schema
        The names of the LFs and of the classes.
    weights : ndarray of shape (n,), optional
        How many rows each row stands for.
    gold : ndarray of shape (n,), optional
        Class codes where they are known, and -1 elsewhere.
    items : ndarray of shape (n,), optional
        The rows' ids, when the input had them.
    first_row : int
        Where a chunk starts among all the rows of its source.
    """

    matrix: Any
    schema: Schema
    weights: np.ndarray | None = None
    gold: np.ndarray | None = None
    items: np.ndarray | None = None
    first_row: int = 0

    @property
    def names(self) -> tuple:
        return self.schema.names

    @property
    def classes(self) -> tuple:
        return self.schema.classes

    @property
    def n_classes(self) -> int:
        return self.schema.n_classes

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.matrix)

    @property
    def total_weight(self) -> float:
        """The number of rows that these votes stand for."""
        return float(len(self) if self.weights is None else self.weights.sum())

    @property
    def row_weights(self) -> np.ndarray:
        """`weights`, or ones where there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def covered(self) -> np.ndarray:
        """Whether each row has at least one vote."""
        return np.diff(self.matrix.indptr) > 0 if self.is_sparse else (self.matrix != ABSTAIN).any(axis=1)

    @property
    def density(self) -> float:
        """Roughly the share of the cells that hold a vote, for choices that affect speed alone."""
        probe = self.matrix if self.is_sparse else self.matrix[:: 1 + self.matrix.size // _PROBE_CELLS]
        n_votes = probe.nnz if self.is_sparse else np.count_nonzero(probe != ABSTAIN)
        return n_votes / max(probe.shape[0] * probe.shape[1], 1)

    @cached_property
    def encodings(self) -> dict[Any, Any]:
        """Room to keep encodings of these rows from one pass to the next. Each has `nbytes` and `shrunk()`."""
        return {}

    def states(self) -> Any:
        """Return ``code + 1`` for each vote, dense or sparse as the matrix is."""
        return self.matrix if self.is_sparse else self.matrix + 1

    def to_sparse(self) -> Votes:
        """Return the same votes in sparse form."""
        if self.is_sparse:
            return self
        m = self.shape[1]
        index: Any = np.int32 if self.matrix.size < 2**31 else np.int64

        def scan(block: np.ndarray) -> tuple[np.ndarray, ...]:
            cells = np.flatnonzero(block != ABSTAIN).astype(index)
            rows = cells // m
            return block.take(cells) + 1, cells - rows * m, np.bincount(rows, minlength=len(block))

        blocks = np.array_split(self.matrix, 1 + self.matrix.size // _SCAN_CELLS)
        data, lfs, lengths = map(np.concatenate, zip(*map_in_threads(scan, blocks), strict=True))
        states = csr_view(data, lfs, np.cumulative_sum(lengths, dtype=index, include_initial=True), m)
        return replace(self, matrix=states)

    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the row, the LF and the code of every vote that does not abstain."""
        stored = self.to_sparse().matrix.tocoo()
        return stored.row, stored.col, stored.data - 1

    def select(self, lfs: Sequence[int] | np.ndarray) -> Votes:
        """Return the votes of the LFs at these positions."""
        schema = replace(self.schema, names=tuple(self.names[j] for j in lfs))
        return replace(self, matrix=self.matrix[:, np.asarray(lfs)], schema=schema)

    def distinct(self) -> Votes:
        """Return each distinct row (with its gold) once, weighted by how often it occurs."""
        from pandas import factorize

        group, found = factorize(self._keys(), size_hint=1)  # np.unique would sort every row
        order = found.argsort()  # so that the order of the rows does not matter
        examples = np.empty(len(found), int)
        examples[group] = np.arange(len(self))
        weights = np.bincount(group, self.weights)[order].astype(float)
        return replace(self[examples[order]], weights=weights, items=None)

    def _keys(self) -> np.ndarray:
        """Two different rows share a 64-bit key with probability of about 1e-18."""
        salt = np.random.default_rng(0).integers(0, 2**64, self.shape[1] + 1, dtype=np.uint64)
        if self.is_sparse:
            blocks = row_blocks(max(len(self), 1), self.matrix.nnz // max(len(self), 1), _SCAN_CELLS // 8)
            keys = np.concatenate(
                [_rows_of(self.matrix, rows).astype(np.uint64) @ salt[1:] for rows in blocks]
            )
        else:
            keys = np.einsum("ij,j->i", self.matrix, salt[1:], dtype=np.uint64, casting="unsafe")
        if self.gold is not None:
            keys += self.gold.astype(np.uint64) * salt[0]
        return keys

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, tuple) and rows[-1] is Ellipsis:  # how scikit-learn takes a fold
            return self[rows[0] if len(rows) == 2 else rows[:-1]]
        if isinstance(rows, tuple):  # votes[:, 3], as on the plain matrix
            return np.asarray(self)[rows]
        if isinstance(rows, int | np.integer):
            return np.asarray(self[[rows]])[0]
        rows = rows if isinstance(rows, slice) else np.asarray(rows)
        weights, gold, items = (
            None if values is None else values[rows] for values in (self.weights, self.gold, self.items)
        )
        return Votes(_rows_of(self.matrix, rows), self.schema, weights, gold, items)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        dense = self.matrix.toarray() - 1 if self.is_sparse else self.matrix
        return np.array(dense, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Votes({len(self):,} rows, {self.shape[1]:,} LFs, {self.n_classes} classes)"


def csr_view(data: np.ndarray, columns: np.ndarray, row_starts: np.ndarray, width: int) -> sparse.csr_array:
    """Return the sparse matrix on these very arrays. SciPy's constructor copies a small part of a large one."""
    return _view(sparse.csr_array, (len(row_starts) - 1, width), data, columns, row_starts)


def transposed_view(matrix: Any) -> Any:
    """Return ``matrix.T``, for the same reason on its very arrays."""
    if not sparse.issparse(matrix):
        return matrix.T
    kind = sparse.csc_array if matrix.format == "csr" else sparse.csr_array
    return _view(kind, matrix.shape[::-1], matrix.data, matrix.indices, matrix.indptr)


def _view(
    kind: type, shape: tuple[int, int], data: np.ndarray, indices: np.ndarray, starts: np.ndarray
) -> Any:
    matrix = kind(shape, dtype=data.dtype)
    matrix.data, matrix.indices, matrix.indptr = data, indices, starts
    return matrix


def stored_bytes(matrix: Any) -> int:
    parts = (matrix.data, matrix.indices, matrix.indptr) if sparse.issparse(matrix) else (matrix,)
    return sum(part.nbytes for part in parts)


def _rows_of(matrix: Any, rows: Any) -> Any:
    """A run of sparse rows shares their storage, as a run of dense ones does."""
    if not (sparse.issparse(matrix) and isinstance(rows, slice) and rows.step is None):
        return matrix[rows]
    first, last, _ = rows.indices(matrix.shape[0])
    starts = matrix.indptr[first : max(first, last) + 1]
    stored = slice(starts[0], starts[-1])
    return csr_view(matrix.data[stored], matrix.indices[stored], starts - starts[0], matrix.shape[1])
