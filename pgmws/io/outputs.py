"""Checking, before any work is done, that outputs can be written and will replace no input."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from pgmws.atomic import target_of
from pgmws.io.raw import PARQUET, FileError, PathLike

_READ_IN_FOLDERS = (*PARQUET, ".json")
_votes_read: set[Path] = set()  # kept here, because a slice or a plain array of votes cannot know its file


def protect(path: PathLike) -> None:
    """Note that votes, gold or features came from `path`, so that this process never writes labels over it."""
    _votes_read.add(Path(path).resolve())


def check_spares_votes(path: PathLike | None) -> None:
    check_outputs([path], list(_votes_read))


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse an output that is an input or another output under any name, or that has no place to go."""
    sources, seen = [Path(path) for path in inputs if path is not None], set()
    for output in (Path(path) for path in outputs if path is not None):
        target = target_of(output)
        for source in sources:
            if _is_part_of(target, source):
                what = "part of the input folder" if source.is_dir() else "the input"
                raise FileError(
                    f"Cannot write {output}: it is {what} {source}. Give the output another name."
                )
        if target in seen:
            raise FileError(f"Two outputs would both be written to {output}. Give each its own name.")
        seen.add(target)
        if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise FileError(f"Cannot write {output}: it or its folder is read-only.")


def _is_part_of(target: Path, source: Path) -> bool:
    if not source.is_dir():
        return target.exists() and source.exists() and target.samefile(source)
    if target.suffix.lower() in PARQUET and target.is_relative_to(source.resolve()):
        return any(part.suffix.lower() in PARQUET for part in source.rglob("*"))  # it would be read next time
    parts = (part for part in source.rglob("*") if part.suffix.lower() in _READ_IN_FOLDERS and part.is_file())
    return target.exists() and any(map(target.samefile, parts))
