"""What the cells of a column of votes say: an abstention, a class number or a class name."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgmws._kernels.threads import map_in_threads, row_blocks
from pgmws.data.grid import plain
from pgmws.data.schema import ABSTAIN, MAX_CLASSES, check_size
from pgmws.io.options import ReadOptions
from pgmws.io.raw import FileError
from pgmws.io.table import Table, fold, preview, tidy

Key = int | float | str  # a cell's value, whatever its spelling
Locate = Callable[[Callable[[Any], bool]], str]  # a test of a value -> "votes.csv, line 7: 'a' has 'x'"

MAX_SPELLINGS = 8 * MAX_CLASSES  # a column with more distinct values than this holds no classes
_BLOCK_CELLS = 2**18  # enough to be worth a thread
_TYPO_RATIO = 20  # a name this much rarer than one that looks like it is worth a second look
_SILENT: set[Key] = {"", ABSTAIN, "nan", "#n/a", "<na>", "abstain"}
_NA: set[Key] = {"na", "n/a"}  # usually an abstention, but also North America and "not applicable"
_DOUBTFUL: set[Key] = {"none", "null", "-", "?"}  # among names, as likely a class as an abstention
ABSTENTIONS = frozenset(_SILENT | _NA | _DOUBTFUL)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|[+-]?inf(inity)?")
_SPREADSHEET_ERROR = re.compile(r"#(ref!|value!|div/0!|name\?|num!|null!|spill!)")


@lru_cache(maxsize=2 * MAX_SPELLINGS, typed=True)
def key_of(value: Any) -> Key:
    """Return what a cell says: ``"1"``, ``"1,0"`` and ``1.0`` are 1, and ``" Spam."`` is ``"spam"``."""
    text = "" if value is None else fold(str(value)).replace("−", "-").rstrip(".")
    if not _NUMBER.fullmatch(text):
        return text
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


@dataclass(frozen=True, eq=False)
class Cells:
    """A column as its few distinct `values` and each row's `index` among them, so that each is read once."""

    values: list[Any]
    index: np.ndarray

    @classmethod
    def of(cls, column: pa.Array) -> Cells | None:
        """Return None for a column that cannot hold classes: too many values, or of another type."""
        kind = column.type
        if pa.types.is_signed_integer(kind) and len(column):
            numbers = (column.fill_null(ABSTAIN) if column.null_count else column).to_numpy()
            low, high = int(numbers.min()), int(numbers.max())
            if low >= ABSTAIN and high < min(MAX_CLASSES, len(column)):  # they index themselves, -1 the last
                return cls([*range(high + 1), ABSTAIN], numbers)
        if pa.types.is_null(kind):
            return cls([None], np.zeros(len(column), np.int8))
        is_text = kind in (pa.string(), pa.large_string())
        if not (is_text or pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_()):
            return None
        encoded = pc.dictionary_encode(
            column.cast(pa.float32()) if kind == pa.float16() else column, "encode"
        )
        if len(encoded.dictionary) > MAX_SPELLINGS:
            return None
        return cls(encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int16))

    @cached_property
    def counts(self) -> Counter[Any]:
        """How often each value occurs. NaN, which equals nothing, is counted as its text."""
        counts = np.roll(np.bincount(self.index.astype(np.intp) + 1, minlength=len(self.values) + 1), -1)
        counts[-2] += counts[-1]
        return +Counter({v if v == v else "NaN": int(n) for v, n in zip(self.values, counts, strict=False)})

    def first(self, test: Callable[[Any], bool]) -> int | None:
        """Return the first row whose value passes `test`."""
        hits = np.array([test(value) for value in self.values], bool)[self.index]
        return int(hits.argmax()) if hits.any() else None


def cells_by_name(table: Table, names: Sequence[str]) -> dict[str, Cells | None]:
    """Return `Cells.of` each of these columns, read on several threads if they are long."""

    def read(block: slice) -> list[Cells | None]:
        return [Cells.of(table.columns[name]) for name in names[block]]

    blocks = map_in_threads(read, row_blocks(len(names), len(table), _BLOCK_CELLS))
    return dict(zip(names, chain.from_iterable(blocks), strict=True))


def cells_of(table: Table, name: str) -> Cells:
    cells = Cells.of(table.columns[name])
    if cells is None:
        raise FileError(
            f"{table.origin}: column {name!r} does not hold classes; its values are {table.columns[name].type}, "
            f"or far more than the limit of {MAX_CLASSES:,}. Leave it out with ignore=[{name!r}]."
        )
    return cells


def locator(tables: Callable[[], Iterable[Table]], names: Sequence[str]) -> Locate:
    """Return a function that says where a value stands. It runs only for a message, so it may read again."""

    def locate(test: Callable[[Any], bool]) -> str:
        for table in tables():
            hits = [(row, name) for name in names if (row := cells_of(table, name).first(test)) is not None]
            if hits:
                row, name = min(hits)
                return (
                    f"{table.place(row)}: column {name!r} has {preview([table.columns[name][row].as_py()])}"
                )
        return "A cell is missing"

    return locate


@dataclass(frozen=True)
class Codebook:
    """The classes of a file, and the code of each thing that its cells say."""

    classes: tuple[Hashable, ...]
    codes: dict[Key, int]

    @classmethod
    def of(
        cls, classes: Sequence[Hashable], abstain: Iterable[Any] = (), *, signed: bool = False
    ) -> Codebook:
        """Return the codebook of known classes. Named ones may also be given by their position."""
        check_size(1, len(classes))
        keys = [key_of(name) for name in classes]
        if len(set(keys)) < len(keys):
            raise FileError(f"The classes {preview(classes)} name one class twice.")
        if signed and len(classes) != 2:
            raise FileError(f"coding='signed' means two classes, but there are {len(classes)}.")
        codes: dict[Key, int] = dict.fromkeys(ABSTENTIONS, ABSTAIN)
        if all(isinstance(key, str) for key in keys):
            codes |= {code: code for code in range(len(classes))}
        codes |= {key: code for code, key in enumerate(keys)}
        codes |= {-1: 0, 0: ABSTAIN, 1: 1} if signed else {}
        return cls(tuple(classes), codes | dict.fromkeys(map(key_of, abstain), ABSTAIN))

    @classmethod
    def learn(cls, counts: Counter[Any], options: ReadOptions, locate: Locate) -> Codebook:
        """Return the codebook of votes with these counts, or say what is ambiguous about them."""
        abstain = set(map(key_of, options.abstain))
        counts = Counter({value: n for value, n in counts.items() if key_of(value) not in abstain})
        if options.classes is not None:
            classes = tuple(map(plain, options.classes))
            if options.n_classes not in (None, len(classes)):
                raise FileError(f"n_classes={options.n_classes}, but {len(classes)} classes are named.")
        elif options.coding == "signed":
            classes = (0, 1)
        else:
            classes = _infer_classes(counts, options.n_classes, locate)
        if options.coding is None and ABSTAIN not in map(key_of, classes):
            refuse_signed(counts, locate)
        return cls.of(classes, options.abstain, signed=options.coding == "signed")

    def encode(self, table: Table, name: str, cells: Cells | None = None) -> np.ndarray:
        """Return the codes of one column."""
        cells = cells or cells_of(table, name)
        unknown = ABSTAIN - 1
        codes = [self.codes.get(key_of(value), unknown) for value in cells.values]
        dtype = np.min_scalar_type(-len(self.classes) - 1)
        if codes == [*range(len(codes) - 1), ABSTAIN] and cells.index.max(initial=0) < len(codes) - 1:
            return cells.index.astype(dtype, copy=False)  # stored as codes already
        encoded = np.array(codes, dtype).take(cells.index)
        if unknown in codes and (encoded == unknown).any():
            where = locator(lambda: [table], [name])(lambda value: key_of(value) not in self.codes)
            raise FileError(
                f"{where}, which is not one of the classes {preview(self.classes)}. Mend the cell, name every "
                f"class with classes=[...], or leave the column out with ignore=[{name!r}]."
            )
        return encoded


def _infer_classes(counts: Counter[Any], n_classes: int | None, locate: Locate) -> tuple[Hashable, ...]:
    keys: Counter[Key] = Counter()
    for value, n in counts.items():
        keys[key_of(value)] += n
    names = {key for key in keys if isinstance(key, str)} - ABSTENTIONS
    numbers = {key for key in keys if not isinstance(key, str)} - ABSTENTIONS

    def where(found: set[Any]) -> str:
        return locate(lambda value: key_of(value) in found)

    if errors := {name for name in names if _SPREADSHEET_ERROR.fullmatch(name)}:
        raise FileError(f"{where(errors)}, a spreadsheet error. Mend the cell, or empty it to abstain.")
    if names and numbers:
        mostly_names = sum(map(keys.__getitem__, names)) > sum(map(keys.__getitem__, numbers))
        raise FileError(
            f"{where(numbers if mostly_names else names)}, but most votes are "
            f"{'names' if mostly_names else 'numbers'}. Mend the cell, say "
            "that it abstains with abstain=[...], or name the classes in order with classes=[...]."
        )
    if not names:
        return _numbered_classes(numbers, n_classes, where)
    if doubtful := _doubtful(set(keys), names):
        raise FileError(
            f"{where(doubtful)}, which may be a class or an abstention. If it abstains, say "
            f"abstain=[{min(doubtful)!r}]; if it is a class, name every class with classes=[...]."
        )
    if not 2 <= len(names) <= MAX_CLASSES or n_classes not in (None, len(names)):
        raise FileError(
            f"The votes name {len(names):,} class(es): {preview(sorted(names))}. There must be "
            f"{n_classes or f'from 2 to {MAX_CLASSES:,}'}. Name them all with classes=[...]."
        )
    for name in sorted(filter(str.isalpha, names)):  # codes such as c034 and c134 are meant to look alike
        common = [other for other in names if keys[other] >= _TYPO_RATIO * keys[name]]
        for meant in get_close_matches(name, common, n=1, cutoff=0.75):
            warnings.warn(
                f"{where({name})}, a class of its own. Is it a misspelling of {meant!r}?", stacklevel=2
            )
    spelling = spellings(counts)
    return tuple(spelling[name] for name in sorted(names))


def spellings(counts: Counter[Any]) -> dict[Key, str]:
    """Return the commonest way to write each value."""
    by_use = sorted(
        counts,
        key=lambda value: (counts[value], str(value).isalnum() and str(value).isascii(), tidy(str(value))),
    )
    return {key_of(value): tidy(str(value)) for value in by_use}


def _numbered_classes(
    numbers: set[Any], n_classes: int | None, where: Callable[[set[Any]], str]
) -> tuple[int, ...]:
    if odd := {number for number in numbers if isinstance(number, float) or number < 0}:
        raise FileError(
            f"{where(odd)}. A class is a whole number from 0 up, or a name. Turn scores into classes first, "
            "or name the classes with classes=[...]."
        )
    if n_classes is not None:
        check_size(1, n_classes)
        first = int(0 not in numbers and n_classes in numbers)
        return tuple(range(first, first + n_classes))
    first = int(0 not in numbers and len(numbers) > 1)  # ratings from 1 to 5 have no class 0
    classes = range(first, max(1, *numbers, 0) + 1)
    if len(classes) > MAX_CLASSES or (len(classes) > 2 and len(numbers) <= len(classes) / 2):
        raise FileError(
            f"{where({max(numbers)})}, which would make {len(classes):,} classes (the limit is {MAX_CLASSES:,}), "
            f"with votes for {len(numbers):,}. Mend the cell, or give classes=[...] or n_classes=N."
        )
    return tuple(classes)


def _doubtful(keys: set[Key], names: set[str]) -> set[Any]:
    """NA is in doubt where the file has one other way to abstain, or where the classes are codes like it."""
    like_a_class = len(keys & _SILENT) == 1 or all(len(name) == 2 for name in names)
    return keys & (_DOUBTFUL | _NA if like_a_class else _DOUBTFUL)


def refuse_signed(counts: Counter[Any], locate: Locate) -> None:
    keys = set(map(key_of, counts)) - (ABSTENTIONS - {ABSTAIN})
    has_plus = any(str(value).strip().startswith("+") for value in counts)
    if keys == {-1, 1} or (keys == {-1, 0, 1} and has_plus):
        raise FileError(
            f"{locate(lambda value: key_of(value) == -1)}, and the votes look like -1 and +1. If -1 is the "
            "negative class, say coding='signed'; if it abstains, say coding='classes'."
        )
