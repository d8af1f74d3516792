"""The exports of labelling platforms, turned into plain tables of answers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from pgmws.data.cells import factorize
from pgmws.data.options import ReadOptions
from pgmws.data.roles import NOTE_NAMES, is_prose
from pgmws.data.table import Table, as_column
from pgmws.data.ticks import unpacked
from pgmws.data.values import fold, key_of, words
from pgmws.data.vote_file import joined

Export = tuple[Table, ReadOptions, str]  # the answers, the options that name their columns, and what was done

_STUDIO_OWN = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_OWN_NAMES = (
    *("HITId", "WorkerId", "AssignmentStatus", "Approve", "Reject", "was_cancelled", *_STUDIO_OWN),
    *("ASSIGNMENT:worker_id", "ASSIGNMENT:task_id", "ASSIGNMENT:status"),
)
_NOT_SUBMITTED = ("rejected", "skipped", "expired", "active", "discarded", "draft", "true")


def without_platform(table: Table, options: ReadOptions) -> Export:
    """Return an export as a table of answers, and any other table as it is, with no description."""
    original, own = table, {_retyped(name): name for name in _OWN_NAMES}
    columns = {own.get(_retyped(name), name): column for name, column in table.columns.items()}
    table, has = replace(table, columns=columns), set(columns).issuperset
    if has(["HITId", "WorkerId"]):
        return _mturk(table, options)
    if has(["ASSIGNMENT:worker_id"]):
        return _toloka(table, options)
    if has(["id", "data", "annotations"]):
        return _nested(table, options, "Label Studio", _studio_answers, "completed_by")
    if has(["id", "annotator", "annotation_id"]):
        return _studio_table(table, options)
    if has(["id", "fields", "responses"]) or (has(["id"]) and _starting(table, "", ".responses.users")):
        return _nested(table, options, "Argilla", _argilla_answers, "user_id")
    return original, options, ""


def _mturk(table: Table, options: ReadOptions) -> Export:
    """A group of radio buttons or check boxes comes as columns such as ``Answer.mood.glad``, true or false."""
    groups: dict[str, list[str]] = {}
    for name in _starting(table, "Answer."):
        if name.count(".") > 1 and set(map(fold, table.text(name).unique().tolist())) <= {
            "true",
            "false",
            "",
        }:
            groups.setdefault(name.rpartition(".")[0], []).append(name)
    for group, names in groups.items():
        if len(names) > 1 and options.label_column not in names:
            is_on = np.array([_is_among(table, name, ["true"]) for name in names]).T
            boxes = np.array([name.removeprefix(f"{group}.") for name in names], object)
            table = _with(table.without(names), group, as_column([tuple(boxes[row]) for row in is_on]))
    rejected = _is_among(table, "AssignmentStatus", _NOT_SUBMITTED) | ~_is_among(
        table, "Reject", ["", "nan"], True
    )
    table = table.without(["AssignmentStatus", "Approve", "Reject"])
    return _settled(table, options, "MTurk", "HITId", "WorkerId", _starting(table, "Answer."), rejected)


def _toloka(table: Table, options: ReadOptions) -> Export:
    """Without its id, a task is known by its inputs. Control tasks have a ``GOLDEN:`` answer."""
    inputs = ["ASSIGNMENT:task_id"] if "ASSIGNMENT:task_id" in table.columns else _starting(table, "INPUT:")
    if len(inputs) > 1:
        table = _with(table, "/".join(inputs), joined([table.text(name) for name in inputs]))
    table = table.take(np.flatnonzero(~_is_among(table, "ASSIGNMENT:worker_id", ["", "nan"])))  # separators
    rejected = _is_among(table, "ASSIGNMENT:status", _NOT_SUBMITTED)
    table, options, note = _settled(
        table,
        options,
        "Toloka",
        "/".join(inputs),
        "ASSIGNMENT:worker_id",
        _starting(table, "OUTPUT:"),
        rejected,
    )
    golden = table.named(["_".join(["golden", *words(options.label_column)[1:]])])
    gold = options.gold_column or next(
        (name for name in golden if not _is_among(table, name, ["", "nan"]).all()), None
    )
    unused = ["ASSIGNMENT:status", *(name for name in _starting(table, "GOLDEN:") if name != gold)]
    return table.without(unused), replace(options, gold_column=gold), note


def _studio_table(table: Table, options: ReadOptions) -> Export:
    """The CSV does not say which columns are answers; but unlike a task's data, they vary within a task."""
    cancelled = _is_among(table, "was_cancelled", _NOT_SUBMITTED)
    table = table.without(["was_cancelled"])
    others, ids = list(table.without(_STUDIO_OWN).columns), table.text("id")
    varying = [name for name in others if len(joined([ids, table.text(name)]).unique()) > len(ids.unique())]
    return _settled(table, options, "Label Studio", "id", "annotator", varying or others, cancelled)


def _nested(table: Table, options: ReadOptions, platform: str, answers_in: Any, worker: str) -> Export:
    """Give each answer in a record its own row, beside the record's id and fields."""
    rows, lines, questions = [], [], dict[str, None]()
    for row, values in enumerate(zip(*(column.tolist() for column in table.columns.values()), strict=True)):
        record = dict(zip(table.columns, map(unpacked, values), strict=True))
        try:
            fields = record.get("data") or record.get("fields") or {"text": record.get("text")}
            for who, status, said in list(answers_in(record)) or [(None, None, {})]:
                rows.append({**fields, **said, "id": record["id"], worker: who, "_status": status})
                lines.append(table.lines[row])
                questions |= dict.fromkeys(said)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"{table.place(row)} is not as {platform} exports it ({error!r}).") from None
    table = replace(Table.of_records(table.origin, rows, np.array(lines, int)), unit=table.unit)
    is_gold, rejected = _is_among(table, "_status", ["gold"]), _is_among(table, "_status", _NOT_SUBMITTED)
    table, options, note = _settled(
        table.without(["_status"]), options, platform, "id", worker, [*questions], rejected
    )
    if is_gold.any() and options.gold_column is None:
        table = _with(table, "ground_truth", _blanked(table.columns[options.label_column], ~is_gold))
        options = replace(options, gold_column="ground_truth")
        for name in (options.worker_column, options.label_column):
            table = _with(table, name, _blanked(table.columns[name], is_gold))
    return table, options, note


def _studio_answers(task: Mapping[str, Any]) -> Iterator[tuple[Any, str | None, dict[str, Any]]]:
    """Yield each annotation's author, status and answers. Spans and regions are no classes, and stay as they are."""
    for annotation in task["annotations"] if task["annotations"] is not None else ():
        who, said = annotation["completed_by"], {}
        for result in annotation["result"]:
            if result.get("type") != "relation":
                value = {key: part for key, part in result["value"].items() if part is not None}
                answer = next(iter(value.values())) if len(value) == 1 and "taxonomy" not in value else value
                is_single = isinstance(answer, list | tuple | np.ndarray) and len(answer) == 1
                said[result["from_name"]] = answer[0] if is_single else answer
        status = (
            "skipped"
            if annotation.get("was_cancelled")
            else "gold"
            if annotation.get("ground_truth")
            else None
        )
        yield (who.get("email") or who["id"]) if isinstance(who, dict) else who, status, said


def _argilla_answers(record: Mapping[str, Any]) -> Iterator[tuple[Any, str | None, dict[str, Any]]]:
    """Yield each user, status and answers, from nested responses or from the flat form's parallel lists."""
    responses = dict(record.get("responses") or {})
    for question in (
        key.removesuffix(".responses.users") for key in record if key.endswith(".responses.users")
    ):
        values, users, statuses = (
            record.get(f"{question}.responses{end}") for end in ("", ".users", ".status")
        )
        if isinstance(users, list | np.ndarray):
            parts = zip(values, users, [None] * len(users) if statuses is None else statuses, strict=True)  # type: ignore[arg-type]
            responses[question] = [{"value": v, "user_id": u, "status": s} for v, u, s in parts]
    by_user: dict[tuple[Any, Any], dict[str, Any]] = {}
    for question, given in responses.items():
        for response in given if given is not None else ():
            by_user.setdefault((response["user_id"], response.get("status")), {})[question] = response[
                "value"
            ]
    return ((user, status, said) for (user, status), said in by_user.items())


def _settled(
    table: Table,
    options: ReadOptions,
    platform: str,
    item: str,
    worker: str,
    answers: Sequence[str],
    rejected: np.ndarray,
) -> Export:
    """Choose the one question that has classes, and empty the `rejected` answers, whose items keep their rows."""
    if options.label_column is None:
        answers = [name for name in answers if name not in options.ignore]
        answers = [name for name in answers if not _is_among(table, name, ["", "nan", "{}"]).all()]
        classed = [name for name in answers if _has_classes(table, name)] if answers[1:] else answers
        answer = table.one_of(classed or answers, "answers", "Choose one question with label_column='...'.")
    else:
        answer = table.find(options.label_column)
    worker = table.find(options.worker_column or worker)
    note = f"{platform} export of {len(table) - _is_among(table, worker, ['', 'nan']).sum():,} answers"
    for name in (worker, answer) if rejected.any() else ():
        table = _with(table, name, _blanked(table.columns[name], rejected))
    options = replace(options, id_column=options.id_column or item, worker_column=worker, label_column=answer)
    others = [name for name in answers if name != answer and name not in vars(options).values()]
    note += f" ({rejected.sum():,} rejected or skipped, and left out)" * bool(rejected.any())
    return table, replace(options, ignore=[*options.ignore, *others]), f"{note}, answer {answer!r}"


def _has_classes(table: Table, name: str) -> bool:
    """Whether a column is neither a comment box nor different in most answers."""
    texts = table.text(name).filter(~_is_among(table, name, ["", "nan", "{}"]))
    is_varied = len(texts.unique()) > (
        min(len(texts) / 2, 20) if is_prose(texts) else max(len(texts) / 2, 10)
    )
    return not is_varied and set(NOTE_NAMES).isdisjoint(words(name))


def _retyped(name: Any) -> str:
    return fold(name).replace(" ", "").replace("_", "")


def _starting(table: Table, start: str, end: str = "") -> list[str]:
    return [
        name for name in map(str, table.columns) if fold(name).startswith(fold(start)) and name.endswith(end)
    ]


def _is_among(table: Table, name: str, keys: Sequence[str], if_absent: bool = False) -> np.ndarray:
    if name not in table.columns:
        return np.full(len(table), if_absent)
    index, texts = factorize(table.text(name))
    return np.array([key_of(text) in keys for text in texts.tolist()], bool)[index]


def _with(table: Table, name: Any, column: Any) -> Table:
    return replace(table, columns=table.columns | {name: column})


def _blanked(column: Any, where: np.ndarray) -> Any:
    if isinstance(column, np.ndarray):
        return np.where(where, np.array(None), column)
    return column.take(pa.array(np.arange(len(where)), mask=where))
