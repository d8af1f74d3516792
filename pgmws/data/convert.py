"""The front door: arrays, lists, sparse matrices and frames become `Votes`, or a clear error."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from pgmws._kernels.views import csr_view
from pgmws.data.coding import Describe, Expected, encode, look_up, numbered_otherwise
from pgmws.data.crowd import answer_columns, encode_answers
from pgmws.data.grid import Grid, plain
from pgmws.data.schema import ABSTAIN, Schema, check_size
from pgmws.data.votes import Votes

Coding = Literal["classes", "signed"]
_SIGNED_CODES = {-1: 0, 1: 1, 0: ABSTAIN, None: ABSTAIN}


def as_votes(
    L: Any,
    n_classes: int | None = None,
    *,
    classes: Sequence[Hashable] | None = None,
    names: Sequence[Hashable] | None = None,
    coding: Coding = "classes",
) -> Votes:
    """Validate votes in any supported form.

    Parameters
    ----------
    L : array-like, sparse matrix, data frame or Votes, of shape (n, m)
        A vote is a class number, a class name, a set of classes (`AnyOf`) or an exclusion (`NoneOf`);
        -1, None, NaN and the empty string abstain. A sparse matrix stores ``class + 1``, so that an
        unstored entry abstains. A frame with the columns ``item`` (or ``task``), ``worker`` and
        ``label`` is read by `from_answers`.
    n_classes : int, optional
        By default, one more than the largest vote.
    classes : sequence, optional
        The class names, in the order of the probability columns. By default, those voted for, sorted.
        If one is called -1, then -1 votes for it and does not abstain.
    names : sequence, optional
        The LF names. By default, the frame's columns or ``0..m-1``.
    coding : {"classes", "signed"}
        "signed" reads -1 as class 0, +1 as class 1 and 0 as an abstention.

    Examples
    --------
    >>> votes = as_votes([["spam", None], ["ham", "Spam "]], classes=["ham", "spam"])
    >>> np.asarray(votes).tolist()
    [[1, -1], [0, 1]]
    """
    if coding not in ("classes", "signed"):
        raise ValueError(f"coding must be 'classes' or 'signed', not {coding!r}.")
    expected = Expected(n_classes, None if classes is None else tuple(map(plain, classes)))
    return _convert(L, expected, None if names is None else tuple(map(plain, names)), coding)


def conform(L: Any, schema: Schema, first_row: int = 0) -> Votes:
    """Return `L` in the codes and the LF order of `schema`; named columns are matched by name."""
    votes = _convert(L, Expected.of(schema), None, "classes", first_row)
    if votes.schema.sets != schema.sets:
        unseen = [schema.classes[c] for c in sorted(votes.schema.sets[len(schema.sets)])]
        raise ValueError(
            f"A vote names the classes {unseen}, a set that the fitted votes lack. Fit on these rows too."
        )
    if votes.names == schema.names:
        return votes
    is_crowd = votes.items is not None and votes.is_sparse  # a worker who is absent abstains
    is_labelled = votes.schema.has_lf_names or nw.dependencies.is_into_dataframe(L)
    is_reordered = is_labelled and set(votes.names) == set(schema.names)  # columns 0..m-1 can be shuffled too
    if is_crowd or is_reordered or (votes.schema.has_lf_names and schema.has_lf_names):
        return _match_by_name(votes, schema, may_be_absent=is_crowd)
    if votes.shape[1] != schema.n_lfs:
        raise ValueError(
            f"L has {votes.shape[1]} LFs (columns), but {schema.n_lfs} are expected, as in the fit."
        )
    return replace(votes, schema=schema)


def _convert(
    L: Any, expected: Expected, names: tuple[Hashable, ...] | None, coding: Coding, first_row: int = 0
) -> Votes:
    if isinstance(L, Votes):
        return _recode(
            L if names is None else replace(L, schema=replace(L.schema, names=_named(L, names))), expected
        )
    if sparse.issparse(L):
        return _from_sparse(L, expected, _named(L, names), coding)
    if nw.dependencies.is_into_dataframe(L):
        columns = tuple(map(plain, getattr(L, "column_names", None) or L.columns))
        if long_form := answer_columns(columns):
            frame = nw.from_native(L, eager_only=True)
            item, worker, label = (frame.get_column(column).to_native() for column in long_form)
            return encode_answers(item, worker, label, expected, "error")
        names = names or columns
        Schema(columns, (0, 1))  # names a repeated column, where the frame library would fail obscurely
    try:
        values = Grid.of(L)
    except ValueError:
        raise ValueError("The rows of L differ in length. Give every LF a vote; -1 abstains.") from None
    lf_names = _named(values, names)

    def describe(position: int) -> str:
        i, j = divmod(position, len(lf_names))
        return f"LF {lf_names[j]!r} votes {values.item(position)!r} in row {first_row + i}"

    if coding == "signed":
        return Votes(*_encode_signed(values, lf_names, expected, describe))
    codes, schema = encode(values, lf_names, expected, describe)
    if expected.classes is None and expected.n_classes is None:
        _refuse_text_columns(codes, schema)
    return Votes(codes, schema)


def _named(matrix: Any, names: tuple[Hashable, ...] | None) -> tuple[Hashable, ...]:
    if len(matrix.shape) != 2:
        raise ValueError(
            f"L must have one row for each item and one column for each LF, but its shape is {matrix.shape}."
        )
    check_size(matrix.shape[1], 2)
    if names is not None and len(names) != matrix.shape[1]:
        raise ValueError(f"There are {len(names)} names for {matrix.shape[1]} LFs.")
    return names or tuple(range(matrix.shape[1]))


def _from_sparse(L: Any, expected: Expected, names: tuple[Hashable, ...], coding: Coding) -> Votes:
    matrix = sparse.csr_array(L)
    stored = L.nnz if L.format == "coo" else matrix.nnz  # converting from COO has already added up repeats
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if matrix.nnz < stored:
        raise ValueError("The sparse matrix stores one cell twice. Keep one vote for each row and LF.")

    def describe(position: int) -> str:
        row = int(np.searchsorted(matrix.indptr, position, side="right")) - 1
        return (
            f"LF {names[matrix.indices[position]]!r} stores {plain(matrix.data[position])!r} in row {row} "
            "(a sparse matrix stores class + 1, and an unstored entry abstains)"
        )

    if coding == "signed":
        codes, schema = _encode_signed(Grid.of(matrix.data), names, expected, describe)
    else:
        signed = np.result_type(matrix.dtype, np.int16)
        codes, schema = encode(np.subtract(matrix.data, 1, dtype=signed), names, expected, describe)
    codes += 1
    states = sparse.csr_array((codes, matrix.indices, matrix.indptr), shape=matrix.shape)
    if not states.data.all():
        states = states.copy()
        states.eliminate_zeros()
    return Votes(states, schema)


def _encode_signed(
    grid: Grid, names: tuple[Hashable, ...], expected: Expected, describe: Describe
) -> tuple[np.ndarray, Schema]:
    schema = Schema(names, expected.classes or tuple(range(expected.n_classes or 2)))
    distinct, positions = grid.factorize()
    for index, value in enumerate(distinct):
        if value not in _SIGNED_CODES:
            position = int(np.argmax(positions == index))
            raise ValueError(f"{describe(position)}, but signed votes are -1, +1, or 0 to abstain.")
    return look_up([_SIGNED_CODES[value] for value in distinct], positions, schema), schema


def _refuse_text_columns(codes: np.ndarray, schema: Schema, many: int = 20) -> None:
    """An id or a text would otherwise pass as an LF that brings a class of its own for every row."""
    if schema.n_classes < max(many, len(codes) / 2) or schema.n_lfs < 2:
        return
    used = np.zeros((schema.n_lfs, schema.n_states), bool)
    used[np.arange(schema.n_lfs), codes + 1] = True
    own_classes = (used[:, 1:] & (used[:, 1:].sum(axis=0) == 1)).sum(axis=1)
    if own_classes.max() >= max(many, 0.8 * len(codes) - many):
        raise ValueError(
            f"Column {schema.names[own_classes.argmax()]!r} holds {own_classes.max()} values that no other LF "
            "uses, like an id or a text. Drop it, or name the classes with as_votes(L, classes=[...])."
        )


def _recode(votes: Votes, expected: Expected) -> Votes:
    """Translate votes that are already valid to the expected classes, through their few distinct codes."""
    old = votes.schema
    same_classes = expected.n_classes in (None, old.n_classes) and expected.classes in (None, old.classes)
    if same_classes and expected.sets in ((), old.sets):
        return votes
    if expected.classes == tuple(range(len(expected.classes or ()))) and not numbered_otherwise(old.classes):
        old = replace(old, classes=tuple(range(old.n_classes)))  # a model without class names reads the codes
    stored = votes.matrix.data - 1 if votes.is_sparse else votes.matrix
    meanings = np.fromiter([*old.classes, *(frozenset(old.classes[c] for c in s) for s in old.sets)], object)
    used = np.setdiff1d(stored, [ABSTAIN])

    def describe(index: int) -> str:
        rows, lfs, codes = votes.entries()
        at = np.argmax(codes == used[index])
        return f"LF {old.names[lfs[at]]!r} votes {meanings[used[index]]!r} in row {rows[at]}"

    new_codes, schema = encode(meanings[used], old.names, expected, describe)
    translated = np.full(old.n_states, ABSTAIN, schema.dtype)  # indexed by code, so -1 reads the last
    translated[used] = new_codes
    matrix = translated[stored]
    if votes.is_sparse:
        matrix = csr_view(matrix + 1, votes.matrix.indices, votes.matrix.indptr, old.n_lfs)
    return replace(votes, matrix=matrix, schema=schema)


def _match_by_name(votes: Votes, schema: Schema, may_be_absent: bool) -> Votes:
    position = {name: j for j, name in enumerate(schema.names)}
    present = set(votes.names)
    unknown = [name for name in votes.names if name not in position]
    absent = [] if may_be_absent else [name for name in schema.names if name not in present]
    if unknown or absent:
        problems = [
            f"{what}: {found[:5]}" for what, found in (("Unknown", unknown), ("Missing", absent)) if found
        ]
        raise ValueError(
            f"L has {votes.shape[1]} LFs and the fit had {schema.n_lfs}, and their names differ. "
            f"{'. '.join(problems)}. Give the same LFs, or fit a model on these (start=model builds on this one)."
        )
    columns = np.array([position[name] for name in votes.names])
    if not votes.is_sparse:
        return replace(votes, matrix=votes.matrix.take(np.argsort(columns), axis=1), schema=schema)
    states = votes.matrix
    lfs = columns.astype(states.indices.dtype)[states.indices]
    matrix = csr_view(states.data.copy(), lfs, states.indptr, schema.n_lfs)
    matrix.sort_indices()
    return replace(votes, matrix=matrix, schema=schema)
