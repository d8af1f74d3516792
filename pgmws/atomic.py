"""Writing a file so that it is either complete or untouched."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def target_of(path: str | os.PathLike[str]) -> Path:
    """Return the file to replace, through any symbolic link, or say why there can be none."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    return target


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that replaces `path` once the block succeeds."""
    target = target_of(path)
    draft = target.with_name(f".{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)  # the target may be private
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
