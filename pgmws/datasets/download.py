"""Fetching a set's files into the cache: all of them, with the right checksums, or none."""

from __future__ import annotations

import os
from pathlib import Path
from tempfile import TemporaryDirectory

_HOST = "https://raw.githubusercontent.com"


class DownloadError(OSError):
    """A set's files are not in the cache, and could not be fetched unaltered."""


def fetch(name: str, place: str, checksums: dict[str, str]) -> Path:
    """Return the cached folder of the files at `place`, which is the same path on the host and in the cache."""
    import pooch

    cache = Path(os.environ.get("PGMWS_DATA") or pooch.os_cache("pgmws")).expanduser()
    folder = cache / place
    wanted = [
        file
        for file, checksum in checksums.items()
        if not (folder / file).is_file() or pooch.file_hash(folder / file) != checksum
    ]
    if not wanted:
        return folder
    host = (os.environ.get("PGMWS_MIRROR") or _HOST).rstrip("/")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        drafts = TemporaryDirectory(dir=cache)
    except OSError as error:
        raise DownloadError(
            f"{name} cannot be saved in {cache}: {error.strerror}. Set PGMWS_DATA to a folder that you can write to."
        ) from error
    with drafts:
        for file in wanted:
            url = f"{host}/{place}/{file}"
            try:
                pooch.retrieve(url, checksums[file], file, drafts.name, downloader=pooch.HTTPDownloader())
            except (OSError, ValueError) as error:
                raise DownloadError(
                    f"{name} could not be fetched, and nothing was kept: {url} {_failure(error)}. Try again, set "
                    f"PGMWS_MIRROR to the address of another copy of {_HOST}, or save the file as {folder / file}."
                ) from error
        folder.mkdir(parents=True, exist_ok=True)
        for file in wanted:
            Path(drafts.name, file).replace(folder / file)
    return folder


def _failure(error: Exception) -> str:
    if not isinstance(error, OSError):  # every error of the transfer itself is one
        return "is not the published file, as its checksum differs"
    response = getattr(error, "response", None)
    if response is None:
        return f"could not be read ({type(error).__name__})"
    return f"answered {response.status_code} {response.reason}"
