"""LFs that are declared, not programmed, and so can run on whole columns."""

from __future__ import annotations

import operator
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from pgmws.data.grid import plain
from pgmws.estimators.settings import check_choice
from pgmws.labeling.functions import ColumnLF
from pgmws.labeling.records import Table, arrow_array
from pgmws.labeling.search import Texts

Pre = Sequence[Any] | None


def keyword_lf(
    keywords: str | Iterable[str],
    label: Any,
    *,
    field: Hashable = "text",
    whole_words: bool = True,
    ignore_case: bool = True,
    name: Hashable = None,
    pre: Pre = None,
) -> ColumnLF:
    """Return an LF that votes `label` when a text holds any of the keywords.

    Parameters
    ----------
    keywords : str or iterable of str
        Words or phrases, taken literally.
    label : class number or name
    field : str
        The column or attribute with the text. The LF abstains where it is missing.
    whole_words : bool
        Whether "my" should miss "academy". Turn it off for stems, and for scripts without spaces.
    ignore_case : bool
    name : str, optional
        By default ``keyword_`` and the first keyword.
    pre : sequence of Preprocessor, optional

    Examples
    --------
    >>> lf = keyword_lf(["my", "subscribe"], "spam")
    >>> lf.name, lf({"text": "My channel!"}), lf({"text": "the academy"})
    ('keyword_my', 'spam', -1)
    """
    words = [keywords] if isinstance(keywords, str) else list(keywords)
    words = sorted(words, key=str) if isinstance(keywords, set | frozenset) else words
    if not words or not all(isinstance(word, str) and word for word in words):
        raise ValueError(f"keywords must be one or more strings, none of them empty, not {words[:8]!r}.")
    rule = partial(_has_keyword, field, words, whole_words, ignore_case)
    return ColumnLF(name or f"keyword_{words[0]}", rule, [label], [field], pre)


def regex_lf(
    pattern: str | re.Pattern[str],
    label: Any,
    *,
    field: Hashable = "text",
    ignore_case: bool = False,
    name: Hashable = None,
    pre: Pre = None,
) -> ColumnLF:
    """Return an LF that votes `label` where ``re.search(pattern, text)`` succeeds.

    The other parameters are those of `keyword_lf`. A compiled pattern keeps its flags.

    Examples
    --------
    >>> regex_lf(r"check.*out", 1, ignore_case=True)({"text": "Check it out"})
    1
    """
    compiled = _compile(pattern, ignore_case)
    rule = partial(_has_match, field, compiled)
    return ColumnLF(name or f"regex_{compiled.pattern}", rule, [label], [field], pre)


def threshold_lf(
    field: Hashable,
    label: Any,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
    name: Hashable = None,
    pre: Pre = None,
) -> ColumnLF:
    """Return an LF that votes `label` when a number meets every bound given. A missing number abstains.

    Examples
    --------
    >>> lf = threshold_lf("age", "adult", at_least=18, below=65)
    >>> lf.name, lf({"age": 18}), lf({"age": 65})
    ('age >= 18 < 65', 'adult', -1)
    """
    given = {">": above, ">=": at_least, "<": below, "<=": at_most}
    bounds = {sign: plain(bound) for sign, bound in given.items() if bound is not None}
    if not bounds or not all(isinstance(b, int | float) and b == b for b in bounds.values()):
        raise ValueError(f"The LF on {field!r} needs a number as above=, at_least=, below= or at_most=.")
    written = " ".join(f"{sign} {bound}" for sign, bound in bounds.items())
    return ColumnLF(name or f"{field} {written}", partial(_is_within, field, bounds), [label], [field], pre)


def lookup_lf(
    field: Hashable | list[Hashable],
    table: Any,
    label: Any = None,
    *,
    ignore_case: bool = False,
    name: Hashable = None,
    pre: Pre = None,
) -> ColumnLF:
    """Return an LF that looks a field's value up, and abstains if it is not there.

    Parameters
    ----------
    field : str or list of str
        Several fields make a tuple.
    table : mapping or Series from value to vote; or, with `label`, a collection of values
    label : class number or name, optional
    ignore_case : bool
    name, pre : optional

    Examples
    --------
    >>> lookup_lf("domain", {"example.org": "ham", "win.example": "spam"})({"domain": "win.example"})
    'spam'
    >>> lookup_lf(["drug", "effect"], {("aspirin", "ulcer")}, 1)({"drug": "aspirin", "effect": "pain"})
    -1
    """
    fields = tuple(field) if isinstance(field, list | tuple) else (field,)
    name = "lookup_" + "_".join(map(str, fields)) if name is None else name
    if isinstance(table, str) or (label is None and not hasattr(table, "items")):
        raise ValueError(f"LF {name!r} needs a mapping from value to vote, or a set of values and a label.")
    labels: dict[Any, int] = {}
    picks: dict[Any, int] = {}
    for key, vote in table.items() if label is None else ((key, label) for key in table):
        key = _folded(_hashable(key)) if ignore_case else _hashable(key)
        if len(fields) > 1 and not (isinstance(key, tuple) and len(key) == len(fields)):
            raise ValueError(
                f"LF {name!r} reads {len(fields)} fields, so {key!r} must be a tuple of as many."
            )
        pick = labels.setdefault(frozenset(vote) if type(vote) in (set, list) else plain(vote), len(labels))
        if picks.setdefault(key, pick) != pick:
            raise ValueError(f"LF {name!r} has two different votes for {key!r}. Keep one of them.")
    return ColumnLF(name, _Lookup(fields, picks, ignore_case), list(labels), fields, pre)


def between_lf(
    pattern: str | re.Pattern[str],
    label: Any,
    *,
    order: Literal["any", "forward", "backward"] = "any",
    ignore_case: bool = True,
    name: Hashable = None,
) -> ColumnLF:
    """Return an LF that votes `label` when the text between a candidate's spans matches `pattern`.

    With ``order="forward"`` the candidate's first span must come first in the text, and with "backward"
    last. In a table, it reads the columns ``between`` and, for an order, ``in_order``.

    Examples
    --------
    >>> from pgmws.labeling import Candidate
    >>> x = Candidate.from_offsets("Ulcers caused by aspirin.", (17, 24), (0, 6))
    >>> between_lf("caused by", 1, order="backward")(x), between_lf("caused", 1, order="forward")(x)
    (1, -1)
    """
    check_choice("order", order, ("any", "forward", "backward"))
    compiled = _compile(pattern, ignore_case)
    fields = ["between"] if order == "any" else ["between", "in_order"]
    name = name or f"{'between' if order == 'any' else order}_{compiled.pattern}"
    return ColumnLF(name, partial(_has_match_between, compiled, order), [label], fields)


def _compile(pattern: str | re.Pattern[str], ignore_case: bool) -> re.Pattern[str]:
    source, flags = (pattern.pattern, pattern.flags) if isinstance(pattern, re.Pattern) else (pattern, 0)
    try:
        return re.compile(source, flags | (re.IGNORECASE if ignore_case else 0))
    except (re.error, TypeError) as error:
        raise ValueError(
            f"{source!r} is no regular expression: {error}. For plain text use keyword_lf."
        ) from None


def _has_keyword(
    field: Hashable, words: list[str], whole_words: bool, ignore_case: bool, table: Table
) -> np.ndarray:
    return table.derived(Texts.of, field).contain(words, whole_words, ignore_case)


def _has_match(field: Hashable, pattern: re.Pattern[str], table: Table) -> np.ndarray:
    return table.derived(Texts.of, field).match(pattern)


def _has_match_between(pattern: re.Pattern[str], order: str, table: Table) -> np.ndarray:
    found = _has_match("between", pattern, table)
    return found if order == "any" else found & (table.derived(_numbers, "in_order") == (order == "forward"))


_COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def _is_within(field: Hashable, bounds: Mapping[str, float], table: Table) -> np.ndarray:
    numbers = table.derived(_numbers, field)
    return np.logical_and.reduce([_COMPARE[sign](numbers, bound) for sign, bound in bounds.items()])


def _numbers(table: Table, field: Hashable) -> np.ndarray:
    column = table.column(field)
    is_numeric = isinstance(column, nw.Series) and column.dtype.is_numeric()
    numbers = np.asarray(column.to_numpy() if is_numeric else table.values(field))
    # Single precision is widened, so that a bound compares as it does in a plain LF.
    return numbers if numbers.dtype.kind in "iu" else numbers.astype(float)


@dataclass(frozen=True, eq=False)
class _Lookup:
    fields: tuple[Hashable, ...]
    picks: dict[Any, int]
    ignore_case: bool

    def __call__(self, table: Table) -> np.ndarray:
        keys = table.derived(_Keys.of, (self.fields, self.ignore_case))
        if self.picks and keys.kinds and not keys.kinds & self._kinds:
            raise TypeError(
                f"the field holds values like {next(iter(keys.positions))!r}, which can never equal the "
                f"table's, like {next(iter(self.picks))!r}. Convert one to the other"
            )
        by_key = np.full(len(keys.positions) + 1, -1, np.int32)  # the last is for a missing value
        for key in keys.positions.keys() & self.picks.keys():  # this walks the smaller of the two
            by_key[keys.positions[key]] = self.picks[key]
        return by_key[keys.of_row]

    @cached_property
    def _kinds(self) -> set[str]:
        return _kinds(self.picks)


@dataclass(frozen=True, eq=False)
class _Keys:
    """The distinct values of some fields, and which of them each row has."""

    positions: dict[Any, int]
    of_row: np.ndarray
    kinds: set[str]

    @classmethod
    def of(cls, table: Table, request: tuple[tuple[Hashable, ...], bool]) -> _Keys:
        import pandas as pd

        fields, ignore_case = request
        column = table.column(fields[0]) if len(fields) == 1 else None
        if isinstance(column, nw.Series) and (column.dtype == nw.String or column.dtype.is_numeric()):
            encoded = arrow_array(column).dictionary_encode()
            of_row, distinct = encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()
        else:
            values = zip(*map(table.values, fields), strict=True) if fields[1:] else table.values(fields[0])
            of_row, distinct = pd.factorize(np.fromiter(map(_hashable, values), object, len(table)))
        positions: dict[Any, int] = {}
        keys = map(_folded, distinct) if ignore_case else distinct
        merged = np.array([*(positions.setdefault(key, len(positions)) for key in keys), -1])
        return cls(positions, merged[of_row], _kinds(positions))


def _kinds(keys: Iterable[Any]) -> set[str]:
    """Ids read as text on one side and as numbers on the other would silently never match."""
    types = set(map(type, keys))
    return {"text" if issubclass(t, str) else "tuple" if issubclass(t, tuple) else "other" for t in types}


def _hashable(key: Any) -> Any:
    return tuple(key) if isinstance(key, list | np.ndarray) else key


def _folded(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_folded, key))
    return key.casefold() if isinstance(key, str) else key
