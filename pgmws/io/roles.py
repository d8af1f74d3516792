"""Which column of a table is the id, the text, the gold label or an LF."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

import pyarrow.compute as pc

from pgmws.data.crowd import ITEM_COLUMNS
from pgmws.io.cells import ABSTENTIONS, Cells, Key, cells_by_name, key_of
from pgmws.io.options import ReadOptions
from pgmws.io.raw import FileError
from pgmws.io.table import INDEX, Table, fold, preview, words

# Names are compared by their words, so "true_label" stands for "True Label" and "trueLabel" too.
ID_NAMES = ("id", *ITEM_COLUMNS, "item_id", "task_id", "uid", "uuid", "idx", "row", "row_id", "key")
GOLD_NAMES = ("y", "label", "labels", "class", "target", "true", "true_label", "true_class", "y_true")
_GOLD_WORDS = {"gold", "golden", "truth", "groundtruth", "gt"}
_LABEL_WORDS = ("ground", "standard", "answer", "value")  # "gold_answer" is gold; "keyword_gold" may be an LF
_WORKER_NAMES = tuple(
    name + end
    for name in ("worker", "annotator", "rater", "coder", "labeler", "labeller")
    for end in ("", "_id")
)
_ANSWER_NAMES = ("label", "answer", "vote", "response", "annotation", "rating")
_TURK_ITEM = "hitid"  # HITId, among the many ids of a Mechanical Turk export
_TEXT_NAMES = ("text", "sentence", "content", "body", "tweet", "document", "question", "review", "message")
_OTHER_NAMES = {
    *("note", "notes", "comment", "comments", "remark", "remarks", "description"),
    *("date", "time", "timestamp", "split", "fold", "batch", "weight", "confidence"),
    *("agree", "agreement", "disagree", "disagreement"),
}
# A column named so holds the truth, or a summary of the other columns. Neither is one more opinion.
_VERDICT_WORDS = {
    *("correct", "expected", "actual", "reference", "solution", "key"),
    *("final", "consensus", "majority", "agreed", "adjudicated", "adjudication", "resolved"),
}


@dataclass(frozen=True)
class Roles:
    """The columns of a table by what they hold. In the long form, `votes` is the one column of answers."""

    votes: tuple[str, ...]
    id: str | None = None
    worker: str | None = None
    text: str | None = None
    gold: str | None = None
    unused: tuple[str, ...] = ()

    def describe(self) -> str:
        named = {"id": self.id, "worker": self.worker, "text": self.text, "gold": self.gold}
        parts = [f"{role} {name!r}" for role, name in named.items() if name is not None]
        return ", ".join(parts + [f"not used: {preview(self.unused)}"] * bool(self.unused))


def assign_roles(table: Table, options: ReadOptions) -> tuple[Roles, dict[str, Cells | None]]:
    """Return the roles, and the cells that were read to find them; or stop where a column is in doubt."""
    given = (options.id_column, options.text_column, options.gold_column, options.worker_column)
    id_, text, gold, worker = (None if name is None else table.find(name) for name in given)
    answer = None if options.label_column is None else table.find(options.label_column)
    ignored = _matching(table, options.ignore)
    said = {id_, text, gold, worker, answer, *ignored}
    lfs = [name for name in _matching(table, options.lfs) if name not in said]
    rest = table.only(set(table.columns) - said - set(lfs))
    if worker or answer or (rest.named(_WORKER_NAMES) and not lfs and rest.named(_ANSWER_NAMES)):
        worker = worker or rest.one_of(_WORKER_NAMES, "workers", "Name it with worker_column='...'.")
        answer = answer or rest.one_of(_ANSWER_NAMES, "answers", "Name it with label_column='...'.")
        rest = rest.only(set(rest.columns) - {worker, answer})
        id_ = id_ or _item_column(rest)
        lfs = [answer]
    elif not lfs and (found := rest.named(_WORKER_NAMES)):
        raise FileError(
            f"{table.origin} has the column {found[0]!r}, as a table with one answer a row does. Name the column "
            f"of answers with label_column='...'; or, if each LF has a column, say ignore=[{found[0]!r}]. "
            "A table with a row for each LF must be transposed first."
        )
    sure_ids = id_columns(rest, sure=True)
    id_ = id_ or next(iter(sure_ids), None)
    gold = gold or _gold_column(rest)
    free = [name for name in rest.columns if name not in (id_, gold, *sure_ids)]
    cells = cells_by_name(table, lfs or free)
    others = free
    if not lfs:
        others = _not_votes(table, cells, options)
        lfs = [name for name in free if name not in others]
    if not lfs:
        raise FileError(
            f"{table.origin} has no column of votes among {preview(table.columns)}. A vote is a class number or "
            "name. Name the LFs with lfs=[...]; or, for one answer a row, give worker_column='...' and "
            "label_column='...'."
        )
    text = text or next((name for name in rest.named(_TEXT_NAMES) if name in others), None)
    if id_ is None or words(id_) == [INDEX]:
        id_ = next((name for name in others if name != text and _identifies(table, name)), id_)
    text = text or next((name for name in others if name != id_ and _is_prose(table, name)), None)
    used = {id_, worker, text, gold, *lfs}
    return Roles(tuple(lfs), id_, worker, text, gold, tuple(n for n in table.columns if n not in used)), cells


def id_columns(table: Table, *, sure: bool) -> list[str]:
    """Return the columns named like an id, likeliest first. A name such as "has_id" is not a `sure` one."""
    named = sorted(table.named(ID_NAMES), key=lambda name: ID_NAMES.index("_".join(words(name))))
    likely = [] if sure else [name for name in table.columns if _ends_like_id(name) and name not in named]
    return named + likely + table.named([INDEX])


def gold_columns(table: Table) -> list[str]:
    """Return the columns named like gold labels, those that say so in as many words first."""
    explicit = [
        name for name in table.columns if _GOLD_WORDS.intersection(words(name)) and "lf" not in words(name)
    ]
    return explicit + table.named(GOLD_NAMES)


def _gold_column(table: Table) -> str | None:
    found = gold_columns(table)
    is_plain = all(_GOLD_WORDS.union(_LABEL_WORDS, GOLD_NAMES).issuperset(words(name)) for name in found)
    if len(found) > 1 or not is_plain or (found == table.named(["y"]) != [] and table.named(["x", "z"])):
        raise FileError(
            f"{table.origin}: it is unclear whether {preview(found)} hold(s) gold labels or votes. Say which with "
            "gold_column='...', ignore=[...] or lfs=[...]."
        )
    return found[0] if found else None


def _item_column(table: Table) -> str:
    found = table.named([*ITEM_COLUMNS, "item_id", "task_id", _TURK_ITEM]) or [
        name for name in id_columns(table, sure=False) if words(name) != [INDEX]
    ]
    return table.one_of({"_".join(words(name)) for name in found}, "items", "Name it with id_column='...'.")


def _not_votes(table: Table, cells: Mapping[str, Cells | None], options: ReadOptions) -> list[str]:
    """Return the columns that plainly hold no votes: LFs share their values, and ids and texts do not."""
    classes = set(map(key_of, options.classes or range(options.n_classes or 0)))
    silent = (ABSTENTIONS | set(map(key_of, options.abstain))) - classes
    tallies = {name: _tally(found, silent) for name, found in cells.items() if found is not None}
    users = Counter(key for tally in tallies.values() for key in tally)
    users.update([*classes, *range(len(classes))])
    others, n_voting = [], sum(map(bool, tallies.values()))
    for name in cells:
        tally = tallies.get(name, Counter())
        own = [key for key in tally if users[key] == 1]
        filled = sum(tally.values())

        varied = len(own) > max(2, filled / 2) and not any(isinstance(key, float) and key % 1 for key in own)
        foreign = sum(tally[key] for key in own) > filled / 2 and (varied or n_voting > 1)
        verdict = _is_verdict(name)
        named = verdict or _ends_like_id(name) or "_".join(words(name)) in (*_TEXT_NAMES, *_OTHER_NAMES)
        if name not in tallies or (named and (foreign or not filled)) or (foreign and varied):
            others.append(name)
        elif verdict:
            raise FileError(
                f"{table.origin}: it is unclear whether column {name!r} is an LF, as its name is that of a settled "
                f"answer. Score against it with gold_column={name!r}, leave it out with ignore=[{name!r}], or name "
                "the LFs with lfs=[...] (a pattern such as '*' will do)."
            )
        elif named or (foreign and (len(own) > 1 or (filled == len(table) and isinstance(own[0], str)))):
            raise FileError(
                f"{table.origin}: it is unclear whether column {name!r} is an LF; it has "
                f"{preview(own if foreign else tally, 4)}{', which no other column has' if foreign else ''}. Leave it "
                f"out with ignore=[{name!r}], or name the LFs with lfs=[...] (a pattern such as '*' will do). For one "
                "answer a row, give worker_column='...' and label_column='...'."
            )
    return others


def _tally(cells: Cells, silent: frozenset[Key]) -> Counter[Key]:
    tally: Counter[Key] = Counter()
    for value, count in cells.counts.items():
        if key_of(value) not in silent:
            tally[key_of(value)] += count
    return tally


def _matching(table: Table, patterns: Iterable[str]) -> list[str]:
    found = set()
    for pattern in map(str, patterns):
        matches = [name for name in table.columns if fnmatchcase(fold(name), fold(pattern))]
        found.update(matches if matches and pattern not in table.columns else [table.find(pattern)])
    return [name for name in table.columns if name in found]


def _is_verdict(name: str) -> bool:
    """Whether the name is like "Final label" or "Answer key". "keyword_final" may be an LF."""
    others = set(words(name)).difference(_LABEL_WORDS, _ANSWER_NAMES, GOLD_NAMES, ["decision"])
    return bool(others) and others <= _VERDICT_WORDS


def _ends_like_id(name: str) -> bool:
    return bool({"id", "uuid"}.intersection(words(name)[:1] + words(name)[-1:]))


def _identifies(table: Table, name: str) -> bool:
    """Whether a column without votes can serve as the id: named so, or the first, with one word to each row."""
    if _ends_like_id(name):
        return True
    if name != next(n for n in table.columns if words(n) != [INDEX]) or table.columns[name].type.num_fields:
        return False
    return not _is_prose(table, name) and pc.count_distinct(table.text(name)).as_py() == len(table)


def _is_prose(table: Table, name: str) -> bool:
    first = table.columns[name][:100].to_pylist()
    return 2 * sum(isinstance(value, str) and len(value.split()) > 2 for value in first) > len(first)
