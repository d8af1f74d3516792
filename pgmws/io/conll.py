"""Reading CoNLL files: a token and its tags on each line, and an empty line after each sentence."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pgmws.data.bio import is_tag, kinds_of
from pgmws.io.raw import FileError, PathLike, read_text

UNSEEN = ("", "_", "-", "?", "-1")  # what files put for a token that a source did not see
_ALL_UNSEEN = [{mark} for mark in UNSEEN]
_PHRASE_KINDS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_OTHER_SCHEME = re.compile(r"[BI]|[ESLU]-[A-Z]\S*|[BI]_[A-Z]+")  # refused, and not taken for another column
_NOTE = re.compile(r"# \S+ = ")  # as in CoNLL-U's "# text = ..."
_HEADER_START = re.compile(r"^#\s*(global\.columns\s*=\s*)?")


@dataclass(frozen=True)
class Conll:
    """The tokens of a file, the lengths of its sentences, and its columns of tags by name."""

    tokens: list[str]
    lengths: np.ndarray
    columns: dict[str, np.ndarray]


def read_conll(path: PathLike) -> Conll:
    """Return the contents of a file whose columns are parted by tabs, or else by spaces."""
    lines = read_text(path).split("\n")
    has_tabs = sum("\t" in line for line in lines[:1000]) > len(lines[:1000]) / 4
    split = _at_tabs if has_tabs else _at_spaces
    rows: list[list[str]] = []
    numbers, sentences, sentence, above = [], [], 0, {}
    for number, line in enumerate(lines, start=1):
        cells = split(line)
        if not line.strip(" \t") or line.startswith("-DOCSTART-"):
            sentence += 1
        elif (rows and line[0] != "#") or (_has_tags(cells) and not _NOTE.match(line)):
            rows.append(cells)
            numbers.append(number)
            sentences.append(sentence)
        elif not rows:
            above[number] = line
    if not rows:
        raise FileError(f"{path} has no line with a token and its tags, such as 'Oslo B-LOC B-LOC O'.")
    widths = Counter(map(len, rows))
    width = max(widths) if has_tabs else widths.most_common(1)[0][0]  # editors strip the tabs of empty cells
    for number, cells in zip(numbers, rows, strict=True):
        if len(cells) != width and (not has_tabs or " " in cells[-1].strip()):
            raise FileError(
                f"{path}, line {number}: there are {len(cells)} columns, and other lines have {width}. "
                "Write _ where a source did not see a token, and part the columns by tabs if tokens hold spaces."
            )
        cells += [""] * (width - len(cells))
    names = _column_names(above, split, width, path)
    if len(set(names)) < width:
        raise FileError(
            f"{path} has the column name {Counter(names).most_common(1)[0][0]!r} twice. Rename one."
        )
    tokens, *others = np.array(rows, object).T
    found = {
        name: _tags(cells, numbers, f"{path}, column {name!r}")
        for name, cells in zip(names[1:], others, strict=True)
    }
    columns = _without_phrases({name: tags for name, tags in found.items() if tags is not None})
    if not columns:
        raise FileError(f"{path} has no column of tags. The tags are O, B-KIND and I-KIND.")
    if _are_positions(tokens, sentences) and found[names[1]] is None:
        tokens = others[0]
    lengths = np.unique(sentences, return_counts=True)[1]
    return Conll(tokens.tolist(), lengths, columns)


def looks_like_conll(start: str) -> bool:
    """Whether the start of a file has sentences, parted by empty lines, whose lines hold tags."""
    lines = start.strip().splitlines()[:2000]
    rows = [line.split() for line in lines if line.strip() and line[0] != "#"][1:]
    has_spans = re.search(r"\s[BI]-\w", start) is not None
    return has_spans and not all(map(str.strip, lines)) and sum(map(_has_tags, rows)) > 0.8 * len(rows)


def _at_tabs(line: str) -> list[str]:
    return line.split("\t")


def _at_spaces(line: str) -> list[str]:
    return [
        cell for cell in line.replace("\t", " ").split(" ") if cell
    ]  # a token may be another kind of space


def _column_names(
    above: dict[int, str], split: Callable[[str], list[str]], width: int, path: PathLike
) -> list[str]:
    """Return the names in the last fitting line `above` the first tags. The other lines are titles or comments."""
    names = {
        number: [name.strip() for name in split(_HEADER_START.sub("", line))]
        for number, line in above.items()
        if "global.columns" in line or not _NOTE.match(line)
    }
    fitting = [number for number, found in names.items() if len(found) == width and all(found[1:])]
    if len(plain := [number for number in fitting if above[number][0] != "#"]) > 1:
        raise FileError(
            f"{path}, line {plain[0]} has no O, B-KIND or I-KIND. If it is a title, start it with #."
        )
    return names[(plain or fitting)[-1]] if fitting else [f"column_{j + 1}" for j in range(width)]


def _is_tag_like(cell: str) -> bool:
    return is_tag(cell) or _OTHER_SCHEME.fullmatch(cell.strip()) is not None


def _has_tags(cells: list[str]) -> bool:
    return any(map(_is_tag_like, cells[1:])) or {cell.strip() for cell in cells[1:]} in _ALL_UNSEEN


def _tags(cells: np.ndarray, numbers: list[int], where: str) -> np.ndarray | None:
    """Return a column's tags, with None for a token not seen; or None if the column is of something else."""
    counts = {cell: count for cell, count in Counter(cells).items() if cell.strip() not in UNSEEN}
    n_tags = sum(count for cell, count in counts.items() if _is_tag_like(cell) or cell == "0")  # a mistyped O
    if 2 * n_tags < sum(counts.values()) or (counts and not any(map(_is_tag_like, counts))):
        return None
    for cell in counts:
        if not is_tag(cell):
            raise FileError(
                f"{where}, line {numbers[np.argmax(cells == cell)]}: the tag {cell!r} is unknown. "
                "The tags are O, B-KIND and I-KIND, and _ is a token not seen."
            )
    return np.array(list(map({cell: cell.strip() for cell in counts}.get, cells)), object)


def _without_phrases(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """CoNLL-2003 has noun and verb phrases in a column of BIO tags, beside those of the names."""
    kinds = {name: set(kinds_of(set(tags))) for name, tags in columns.items()}
    if all(found <= _PHRASE_KINDS for found in kinds.values()):
        return columns
    return {name: tags for name, tags in columns.items() if not {"NP"} <= kinds[name] <= _PHRASE_KINDS}


def _are_positions(first_column: np.ndarray, sentences: list[int]) -> bool:
    """Whether the column numbers the tokens of each sentence, as in CoNLL-U."""
    starts = first_column[np.diff(sentences, prepend=-1) > 0]
    return set(starts) in ({"0"}, {"1"})
