"""Reading the WRENCH benchmark's layout: a JSON file for each split, and label.json for the class names."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pyarrow as pa

from pgmws.data.coding import encode_gold
from pgmws.data.convert import as_votes
from pgmws.data.options import ReadOptions
from pgmws.data.values import preview
from pgmws.data.vote_file import VoteFile
from pgmws.io.raw import FileError, PathLike, read_json

SPLITS = ("train", "valid", "test")
_SCALARS = {int, float, type(None)}


def is_wrench(path: PathLike, data: Any = None) -> bool:
    """Whether this is a folder of splits, or a file whose parsed `data` is one."""
    first = next(iter(data.values()), None) if isinstance(data, dict) else None
    return (isinstance(first, dict) and "weak_labels" in first) or any(
        Path(path, f"{s}.json").is_file() for s in SPLITS
    )


def read_wrench(path: PathLike, options: ReadOptions, data: Any = None) -> VoteFile:
    """Return the rows of one split's file, or of a folder's splits one after another, in file order."""
    options.refuse_columns(path, "text_column")
    path = Path(path)
    if path.is_dir():
        splits = options.splits or [split for split in SPLITS if (path / f"{split}.json").is_file()]
        folder, files = path, {split: path / f"{split}.json" for split in splits}
    else:
        folder, files = path.parent, {path.stem: path}
    rows = [
        (split, *item)
        for split, file in files.items()
        for item in _records(file, data or read_json(file)).items()
    ]
    if not rows:
        raise FileError(f"{path} has no records.")
    split_of, ids, records = zip(*rows, strict=True)
    width = len(records[0]["weak_labels"])
    for split, key, record in rows:
        if len(record["weak_labels"]) != width:
            raise FileError(
                f"{files[split]}: record {key!r} has {len(record['weak_labels'])} weak labels, but the first has {width}."
            )
    classes = options.classes or _class_names(folder / "label.json")
    try:
        L = [record["weak_labels"] for record in records]
        votes = as_votes(
            L, options.n_classes, classes=classes, coding=options.coding, abstain=options.abstain
        )
        gold = encode_gold([record.get("label") for record in records], votes.schema)
    except ValueError as error:
        raise FileError(f"{path}: {error}") from None
    texts = [_text(record.get("data")) for record in records]
    return VoteFile(
        votes,
        f"WRENCH splits {preview(files)}" + ", gold 'label'" * bool((gold >= 0).any()),
        # Ids start again in each split.
        ({"split": _strings(split_of)} if len(files) > 1 else {}) | {"id": _strings(ids)},
        gold if (gold >= 0).any() else None,
        _strings(texts) if any(texts) else None,
    )


def _records(path: Path, records: Any) -> dict[str, Any]:
    if not isinstance(records, dict):
        raise FileError(f"{path} is not a WRENCH split, which is one object from each id to its record.")
    for key, record in records.items():
        votes = record.get("weak_labels") if isinstance(record, dict) else None
        if not isinstance(votes, list) or not {type(record.get("label")), *map(type, votes)} <= _SCALARS:
            raise FileError(
                f"{path}: record {key!r} needs 'weak_labels' with one class number for each LF, and at most one 'label'. "
                "A tagging set is read by pgmws label, or by pgmws.io.read_tagging."
            )
    return records


def _class_names(path: Path) -> list[str] | None:
    if not path.is_file():
        return None
    names = read_json(path)
    if not isinstance(names, dict) or set(names) != set(map(str, range(len(names)))):
        raise FileError(
            f'{path} must map each class number from 0 up to its name: {{"0": "ham", "1": "spam"}}.'
        )
    return _strings([str(names[str(code)]) for code in range(len(names))]).to_pylist()


def _text(data: Any) -> str:
    text = data.get("text") if isinstance(data, dict) else data
    return text if isinstance(text, str) else ""


def _strings(texts: Any) -> pa.Array:
    """JSON can hold half of an emoji, as a text cut short does; UTF-8 cannot."""
    return pa.array([text.encode(errors="replace") for text in texts], pa.large_string())
