"""From the values that people vote with (numbers, names, sets of classes) to integer codes."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pgmws.data.grid import Grid, plain, to_array
from pgmws.data.schema import ABSTAIN, MAX_CLASSES, NoneOf, Schema, check_size

Describe = Callable[[int], str]  # position in the flattened values -> "LF 'a' votes 3 in row 7"
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]{0,17}))(?:\.0+)?")  # "7" and "7.0"; "007" is a name


@dataclass(frozen=True)
class Expected:
    """What is known of the classes before the values are read; the rest is inferred from them."""

    n_classes: int | None = None
    classes: tuple[Hashable, ...] | None = None
    sets: tuple[frozenset[int], ...] = ()

    def __post_init__(self) -> None:
        if self.n_classes is None:
            return
        if not isinstance(self.n_classes, int | np.integer):
            raise ValueError(f"n_classes must be a whole number, not {self.n_classes!r}.")
        check_size(1, self.n_classes)
        if self.classes is not None and len(self.classes) != self.n_classes:
            raise ValueError(
                f"n_classes={self.n_classes}, but there are {len(self.classes)} classes: {self.classes}. "
                "Name every class with as_votes(L, classes=[...]), or leave n_classes out."
            )

    @classmethod
    def of(cls, schema: Schema) -> Expected:
        return cls(schema.n_classes, schema.classes, schema.sets)


def encode(
    values: np.ndarray | Grid, names: tuple[Hashable, ...], expected: Expected, describe: Describe
) -> tuple[np.ndarray, Schema]:
    """Return the codes of `values`, in the same shape, and the schema that explains them."""
    grid, classes = Grid.of(values), expected.classes
    if grid.is_numeric and not numbered_otherwise(classes or ()):
        return _encode_numbers(grid, names, expected, describe)
    distinct, positions = grid.factorize()
    minus_one_votes = ABSTAIN in map(_fold, classes or ())  # it does when a class is called so
    meanings = [ABSTAIN if minus_one_votes and _fold(v) == ABSTAIN else _meaning(v) for v in distinct]

    def describe_distinct(index: int) -> str:
        return describe(int(np.argmax(positions == index)))

    classes = _infer_classes(meanings, expected, describe_distinct) if classes is None else classes
    code_of = {_fold(name): code for code, name in enumerate(classes)} | {c: i for i, c in enumerate(classes)}
    if not numbered_otherwise(classes):
        code_of |= {code: code for code in range(len(classes))}
    sets, codes = list(expected.sets), []
    for index, meaning in enumerate(meanings):
        members = [code_of.get(member, code_of.get(_fold(member))) for member in _members(meaning)]
        if None in members:
            raise ValueError(
                f"{describe_distinct(index)}, which is not one of the classes {preview(classes)}. "
                "Use one of them, or -1 or None to abstain, or name every class with as_votes(L, classes=[...])."
            )
        named = frozenset(code for code in members if code is not None)
        named = frozenset(range(len(classes))) - named if isinstance(meaning, NoneOf) else named
        if len(named) in (0, len(classes)):
            codes.append(ABSTAIN)
        elif len(named) == 1:
            codes.append(min(named))
        else:
            sets += [named] * (named not in sets)
            codes.append(len(classes) + sets.index(named))
    schema = Schema(names, classes, tuple(sets))
    return look_up(codes, positions, schema), schema


def look_up(codes: Sequence[int], positions: np.ndarray, schema: Schema) -> np.ndarray:
    """Return ``codes[positions]``, in the room of `positions` where they fit."""
    out = positions if positions.dtype == schema.dtype else np.empty(positions.shape, schema.dtype)
    return Grid.of(positions).translate(np.array(codes, schema.dtype).__getitem__, out)


def encode_gold(y: Any, schema: Schema) -> np.ndarray:
    """Return gold labels as class codes, with -1 where they are unknown (-1, None or NaN)."""
    values = to_array(y)
    if values.ndim != 1:
        raise ValueError(f"y must hold one label for each row, but its shape is {values.shape}.")
    codes, found = encode(
        values, (0,), Expected(None, schema.classes), lambda i: f"y is {plain(values[i])!r} in row {i}"
    )
    if found.sets:
        raise ValueError("y holds a set of classes. Give one class for each row, or -1 where it is unknown.")
    return codes


def numbered_otherwise(classes: Iterable[Hashable]) -> bool:
    """Whether a class is named by a number other than its code, so that a number is a name and never a code."""
    return any(_is_number(name) and name != code for code, name in enumerate(map(_fold, classes)))


def in_order(classes: Iterable[Hashable]) -> tuple[Hashable, ...]:
    """Sort classes: numbers by value, also when they are written as text, then names regardless of case."""
    return tuple(sorted(classes, key=lambda c: (0, _fold(c)) if _is_number(_fold(c)) else (1, str(_fold(c)))))


def _encode_numbers(
    grid: Grid, names: tuple[Hashable, ...], expected: Expected, describe: Describe
) -> tuple[np.ndarray, Schema]:
    k = len(expected.classes) if expected.classes else expected.n_classes
    codes, low, high = _narrowed(grid, np.dtype(np.int8))
    if low < ABSTAIN:
        position = grid.find(lambda values: (values < ABSTAIN) | (values > np.floor(values)))
        raise ValueError(f"{describe(position)}. {_NOT_A_CLASS}")
    if high >= (k or MAX_CLASSES):
        raise ValueError(describe(grid.find(lambda values: values >= (k or MAX_CLASSES))) + _too_large(k))
    schema = Schema(names, expected.classes or tuple(range(k or max(int(high) + 1, 2))), expected.sets)
    return codes if codes.dtype == schema.dtype else _narrowed(grid, schema.dtype)[0], schema


def _narrowed(grid: Grid, dtype: np.dtype) -> tuple[np.ndarray, float, float]:
    """Return the values as `dtype` with NaN as -1, and their range. A fraction makes the lowest infinite.

    Each piece is checked and converted while it is in the cache, so wide input is read from memory once.
    """
    ready = grid.as_is(dtype)
    codes = np.empty(grid.shape, dtype) if ready is None else ready

    def convert(index: Any, piece: np.ndarray) -> tuple[float, float]:
        is_whole = True
        if piece.dtype.kind == "f":
            piece = np.where(np.isnan(piece), ABSTAIN, piece)
            is_whole = bool((piece == np.rint(piece)).all())
        if ready is None:
            with np.errstate(invalid="ignore"):  # what does not fit is refused by its range
                codes[index] = piece
        return float(piece.min()) if is_whole else -np.inf, float(piece.max())

    lows, highs = zip((0, 0), *grid.visit(convert), strict=True)
    return codes, min(lows), max(highs)


_NOT_A_CLASS = "A class is a whole number from 0 up, or a name; -1 abstains. Turn scores into classes first."


def _too_large(k: int | None) -> str:
    if k is None:
        return f", past the limit of {MAX_CLASSES:,} classes. If that column holds ids, drop it."
    return f", but n_classes={k}. Use {'0 or 1' if k == 2 else f'0 to {k - 1}'}, or -1 to abstain, or raise n_classes."


def _infer_classes(meanings: list[Any], expected: Expected, describe: Describe) -> tuple[Hashable, ...]:
    """Return the classes in sorted order, each name in its first spelling by that order."""
    first_seen = {
        member: i for i, meaning in reversed(list(enumerate(meanings))) for member in _members(meaning)
    }
    names = sorted(member for member in first_seen if isinstance(member, str))
    for member, index in first_seen.items():
        if isinstance(member, str):
            continue
        if not isinstance(member, int) or member < 0:
            raise ValueError(f"{describe(index)}. {_NOT_A_CLASS}")
        if names:
            raise ValueError(
                f"{describe(index)}, but {describe(first_seen[names[0]])}. Vote with numbers or with names, "
                "or say which name each number means with classes=[...]."
            )
        if member >= (expected.n_classes or MAX_CLASSES):
            raise ValueError(describe(index) + _too_large(expected.n_classes))
    if not names:
        return tuple(range(expected.n_classes or max(max(first_seen, default=0) + 1, 2)))
    classes = in_order({_fold(name): name for name in reversed(names)}.values())
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"The votes hold {len(classes):,} different names, past the limit of {MAX_CLASSES:,} classes. "
            "If a column holds ids or text, drop it."
        )
    if "nan" in classes:  # what NumPy makes of a NaN among strings
        raise ValueError(
            f"{describe(first_seen['nan'])}, which looks like a missing value turned into text. "
            "Abstain with None, or name the classes with classes=[...] if it is one."
        )
    if len(classes) == 1:
        raise ValueError(f"Every vote is for {classes[0]!r}. Name the other classes with classes=[...].")
    Expected(expected.n_classes, classes)
    return classes


def _meaning(value: Any) -> Any:
    """Return None for an abstention, and otherwise the value in its plainest form."""
    value = plain(value)
    if isinstance(value, str):
        text = value.strip()
        return None if _fold(text) in ("", ABSTAIN) else text
    if _is_number(value) and float(value).is_integer():
        return None if value == ABSTAIN else int(value)
    return value


def _members(meaning: Any) -> list[Any]:
    if isinstance(meaning, NoneOf):
        return _members(meaning.classes)
    if isinstance(meaning, AbstractSet | tuple):
        return [_meaning(member) for member in meaning]
    return [] if meaning is None else [meaning]


def _fold(name: Any) -> Any:
    """Names that differ only in case or in surrounding spaces are one class, as are 7 and "7"."""
    if not isinstance(name, str):
        return name
    number = _WHOLE_NUMBER.fullmatch(name.strip())
    return int(number[1]) if number else name.strip().casefold()


def _is_number(value: Any) -> bool:
    return isinstance(value, Real)


def preview(names: Sequence[Hashable], most: int = 8) -> str:
    """Return the first few names, for an error message."""
    return ", ".join(map(repr, names[:most])) + (", ..." if len(names) > most else "")
