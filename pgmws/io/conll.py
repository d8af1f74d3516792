"""Reading CoNLL files: a token and its tags on each line, and an empty line after each sentence."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from pgmws.data.bio import is_tag, kinds_of
from pgmws.io.raw import FileError, PathLike, read_text

UNSEEN = ("", "_", "-", "?", "-1")  # what files put for a token that a source did not see
_PHRASE_KINDS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_TAG_LIKE = re.compile(r"[O0]|[BIESLU][-_]\S.*|[BI]", re.IGNORECASE)  # also the schemes that are refused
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
    delimiter = "\t" if sum("\t" in line for line in lines[:1000]) > len(lines[:1000]) / 4 else None
    rows, numbers, sentences, sentence, above = [], [], [], 0, []
    for number, line in enumerate(lines, start=1):
        cells = line.split(delimiter) if delimiter else re.split("[ \t]+", line.strip(" \t"))
        if not line.strip(" \t") or line.startswith("-DOCSTART-"):
            sentence += 1
        elif (line[0] == "#" or not rows) and not _has_tags(cells):  # a comment, or the columns' names
            above += [] if rows else [_HEADER_START.sub("", line).strip().split(delimiter)]
        else:
            rows.append(cells)
            numbers.append(number)
            sentences.append(sentence)
    if not rows:
        raise FileError(f"{path} has no line with a token and its tags, such as 'Oslo B-LOC B-LOC O'.")
    widths = Counter(map(len, rows))
    width = max(widths) if delimiter else widths.most_common(1)[0][0]  # editors strip the tabs of empty cells
    for number, cells in zip(numbers, rows, strict=True):
        if len(cells) != width and (not delimiter or len(cells) == 1):
            raise FileError(
                f"{path}, line {number}: there are {len(cells)} columns, and other lines have {width}. "
                "Write _ where a source did not see a token, and part the columns by tabs if tokens hold spaces."
            )
        cells += [""] * (width - len(cells))
    header = next((names for names in reversed(above) if len(names) == width), None)
    names = [name.strip() for name in header] if header else [f"column_{j + 1}" for j in range(width)]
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
    """Whether the start of a file has sentences, parted by empty lines, whose lines end in tags."""
    lines = start.strip().splitlines()[:-1]
    ends = [cells[-1] for cells in map(str.split, lines) if len(cells) > 1 and cells[0] != "#"]
    n_tagged = sum(is_tag(end) or end in UNSEEN for end in ends)
    has_spans = re.search(r"\s[BI]-\w", start) is not None
    return has_spans and n_tagged > 0.8 * len(ends) and not all(map(str.strip, lines))


def _has_tags(cells: list[str]) -> bool:
    return any(is_tag(cell) for cell in cells[1:]) or (len(cells) > 1 and cells[-1].strip() in UNSEEN[1:])


def _tags(cells: np.ndarray, numbers: list[int], where: str) -> np.ndarray | None:
    """Return a column's tags, with None for a token not seen; or None if the column is of something else."""
    counts = {cell: count for cell, count in Counter(cells).items() if cell.strip() not in UNSEEN}
    tag_like = {cell: count for cell, count in counts.items() if _TAG_LIKE.fullmatch(cell.strip())}
    if 2 * sum(tag_like.values()) < sum(counts.values()) or (counts and not any(map(is_tag, counts))):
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
