"""Time SequenceLabelModel beside skweak's HMM, each fitting and decoding bc5cdr.

python -m benchmarks.speed.tagging DATA/sequence/bc5cdr.npz
"""

from __future__ import annotations

import argparse
import contextlib
import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed.timing import Case
from pgmws import SequenceLabelModel
from pgmws.sequence import score_spans


def tagging_cases(path: Path) -> Iterator[Case]:
    """Yield the set as it is; then, with no peer, as one sequence, and that four times over."""
    with np.load(path) as data:
        names, lengths = np.array([*data["tags"], None], object), data["lengths"]
        L, y = names[data["L"]], names[data["y"]]

    def quality(tags: np.ndarray) -> str:
        return f"span F1 {100 * score_spans(y, tags[: len(y)], lengths).loc['all', 'f1']:.1f}"

    name = f"`SequenceLabelModel`, {path.stem}"
    yield Case(name, partial(_fit_predict, L, lengths), {"skweak": skweak_hmm(L, lengths)}, quality)
    yield Case(f"{name} as one sequence", partial(_fit_predict, L, None), quality=quality)
    yield Case(
        f"{name} as one sequence, 4 times", partial(_fit_predict, np.tile(L, (4, 1)), None), quality=quality
    )


def skweak_hmm(L: np.ndarray, lengths: np.ndarray) -> Callable[[], np.ndarray]:
    """At its defaults. It is given its own tables of votes, so that reading them from spaCy is not timed."""
    import pandas as pd
    from skweak.generative import HMM

    kinds = sorted({tag[2:] for tag in set(L.ravel()) - {"O", None}})
    tags = pd.Index(HMM("hmm", kinds).out_labels)
    codes = tags.get_indexer(L.ravel()).reshape(L.shape)
    sources = [f"source {j}." for j in range(L.shape[1])]  # it takes names that hold one another for copies
    tables = [pd.DataFrame(rows, columns=sources) for rows in np.split(codes, np.cumsum(lengths)[:-1])]

    def job() -> np.ndarray:
        model = HMM("hmm", kinds)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            model._fit(tables)
        return np.array(tags)[
            np.concatenate([model.aggregate(table).to_numpy().argmax(axis=1) for table in tables])
        ]

    return job


def _fit_predict(L: np.ndarray, lengths: np.ndarray | None) -> np.ndarray:
    return SequenceLabelModel().fit(L, lengths).predict(L, lengths)


if __name__ == "__main__":
    from benchmarks.speed.__main__ import measure

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=Path, help="an npz file with L, y, lengths and tags")
    list(measure(tagging_cases(parser.parse_args().path)))
