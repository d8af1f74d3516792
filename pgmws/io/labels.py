"""Writing a model's labels, a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from pgmws.data.convert import conform
from pgmws.data.schema import ABSTAIN, Schema
from pgmws.data.votes import Votes
from pgmws.io.dataset import VoteFile
from pgmws.io.outputs import check_outputs
from pgmws.io.raw import PathLike
from pgmws.io.stream import VoteStream
from pgmws.io.table import fold, preview
from pgmws.io.tables import write_batches

if TYPE_CHECKING:
    from pgmws.estimators.base import VoteEstimator
    from pgmws.estimators.decisions import TiePolicy

_BATCH_CELLS = 2**21  # probabilities in one batch: 16 MB, however many classes there are


@dataclass
class LabelCounts:
    """What became of the rows. It prints as a sentence.

    Attributes
    ----------
    n_rows, n_silent, n_tied : int
        All rows, those without a vote, and those with votes on which classes tie.
    n_gold : int
        The rows with both a vote and a gold label.
    n_right : float
        How many of those are right, a tie earning its share.
    """

    n_rows: int = 0
    n_silent: int = 0
    n_tied: int = 0
    n_gold: int = 0
    n_right: float = 0.0

    def __str__(self) -> str:
        text = f"{self.n_rows:,} rows: {self.n_silent:,} without votes, {self.n_tied:,} tied."
        if not self.n_gold:
            return text
        return f"{text} Accuracy {self.n_right / self.n_gold:.1%} on the {self.n_gold:,} rows with gold and a vote."


def write_labels(
    model: VoteEstimator,
    votes: Any,
    path: PathLike | None,
    *,
    tie_policy: TiePolicy = "abstain",
    progress: Callable[[int], object] | None = None,
) -> LabelCounts:
    """Write the rows' ids, ``label``, ``p_<class>`` for each class and ``n_votes``, as `write_table` would.

    Parameters
    ----------
    model : fitted estimator
    votes : VoteFile, VoteStream, or anything that `pgmws.as_votes` takes
    path : path-like or None
        Never the file that the votes came from. With None the rows are only counted.
    tie_policy : {"abstain", "random", "first"}
        By default the label is empty on a tie and on a row without votes. The others always give a class.
    progress : callable, optional
        Called with the rows done after each batch.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from pgmws.estimators import MajorityVote
    >>> L = [["ham", "ham"], ["spam", None], [None, None]]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     print(write_labels(MajorityVote().fit(L), L, f"{folder}/out.csv"))
    ...     print(pathlib.Path(folder, "out.csv").read_text(), end="")
    3 rows: 1 without votes, 0 tied.
    label,p_ham,p_spam,n_votes
    ham,1,0,2
    spam,0,1,1
    ,0.5,0.5,0
    """
    from pgmws.estimators.settings import check_choice

    check_choice("tie_policy", tie_policy, ("abstain", "random", "first"))
    schema, counts = model.fitted().params.schema, LabelCounts()
    if not isinstance(votes, VoteFile | VoteStream):
        votes = VoteFile.of(conform(votes, schema))
    check_outputs([path], [votes.path])
    rng = np.random.default_rng(model.random_state or 0)

    def tables() -> Iterator[pa.Table]:
        step = max(_BATCH_CELLS // schema.n_classes, 1)
        for file in votes if isinstance(votes, VoteStream) else [votes]:
            file = as_fitted(file, schema)
            for start in range(0, max(len(file.votes), 1), step):
                yield _label(model, file.take(slice(start, start + step)), tie_policy, rng, counts)
                if progress is not None:
                    progress(counts.n_rows)

    if path is None:
        sum(map(len, tables()))
    else:
        write_batches(tables(), path)
    return counts


def as_fitted(file: VoteFile, schema: Schema) -> VoteFile:
    """Return the file in a fitted model's terms. A file holds each LF's name as text, in any case."""
    votes, gold = file.votes, file.gold
    if votes.schema == schema:
        return file
    if votes.schema.has_lf_names:
        fitted = {fold(str(name)): name for name in schema.names}
        names = tuple(
            name if name in schema.names else fitted.get(fold(str(name)), name) for name in votes.names
        )
        votes = replace(votes, schema=replace(votes.schema, names=names))
        if schema.has_lf_names and file.layout.startswith("wide"):
            _require_fitted_columns(file, names, schema)
    if gold is not None and votes.classes != schema.classes:
        gold = conform(
            Votes(gold[:, None], Schema((0,), votes.classes)), Schema((0,), schema.classes)
        ).matrix[:, 0]
    return replace(file, votes=conform(votes, schema), gold=gold)


def _require_fitted_columns(file: VoteFile, names: tuple, schema: Schema) -> None:
    """Refuse a wide table with other LFs than the model's, in the terms of a file."""
    present, fitted = set(names), set(schema.names)
    if absent := [name for name in schema.names if name not in present]:
        raise ValueError(
            f"{file.path} has no column for the model's LF(s) {preview(absent)}. If they did not vote, add an "
            "empty column for each; otherwise fit again."
        )
    if new := [name for name in names if name not in fitted]:
        raise ValueError(
            f"The model was fitted without the LF(s) {preview(new)} of {file.path}. Leave them out with "
            "ignore=[...], or fit again."
        )


def _label(
    model: VoteEstimator, file: VoteFile, tie_policy: TiePolicy, rng: np.random.Generator, counts: LabelCounts
) -> pa.Table:
    from pgmws.estimators.decisions import decide, top_classes

    votes, proba = file.votes, model.predict_proba(file.votes)
    n_votes = (
        np.diff(votes.matrix.indptr) if votes.is_sparse else np.count_nonzero(votes.matrix != ABSTAIN, axis=1)
    )
    codes = decide(proba, "abstain", rng)
    counts.n_rows += len(votes)
    counts.n_silent += int(np.count_nonzero(n_votes == 0))
    counts.n_tied += int(np.count_nonzero((codes == ABSTAIN) & (n_votes > 0)))
    if file.gold is not None:
        scored = (file.gold != ABSTAIN) & (n_votes > 0)
        top = top_classes(proba[scored])
        counts.n_gold += len(top)
        counts.n_right += float((top[np.arange(len(top)), file.gold[scored]] / top.sum(axis=1)).sum())
    codes = (
        np.where(n_votes > 0, codes, ABSTAIN) if tie_policy == "abstain" else decide(proba, tie_policy, rng)
    )
    numbers = all(type(name) is int for name in votes.classes)
    classes = pa.array(votes.classes if numbers else map(str, votes.classes))
    columns = {
        "label": classes.take(pa.array(codes, mask=codes == ABSTAIN)),
        **{f"p_{name}": pa.array(column) for name, column in zip(votes.classes, proba.T, strict=True)},
        "n_votes": pa.array(n_votes.astype(np.int32)),
    }
    ids = {f"{name}_id" if name in columns else name: column for name, column in file.ids.items()}
    return pa.table(ids | columns)
