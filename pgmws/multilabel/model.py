"""One binary label model for each tag, and the workaround that it replaces."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self, TypeVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from pgmws.data.convert import as_votes
from pgmws.data.schema import ABSTAIN, Schema
from pgmws.data.sources import Source, as_source, conform_source
from pgmws.data.votes import Votes
from pgmws.estimators.base import VoteEstimator
from pgmws.estimators.decisions import TIE_TOLERANCE
from pgmws.estimators.settings import check_choice
from pgmws.label_model import LabelModel
from pgmws.model.fit import count_states, require_votes
from pgmws.multilabel.one_sided import OneSided
from pgmws.multilabel.scores import TagScores, multilabel_scores

T = TypeVar("T")


class _Tagger(BaseEstimator):
    tags: Any

    def predict_proba(self, L: Any) -> np.ndarray:
        raise NotImplementedError

    def predict(self, L: Any, threshold: float = 0.5) -> np.ndarray:
        """Return 1 for each row and tag whose probability is above `threshold`, and 0 elsewhere."""
        return (self.predict_proba(L) > threshold + TIE_TOLERANCE).astype(int)

    def predict_tags(self, L: Any, threshold: float = 0.5) -> list[list[Hashable]]:
        """Return the names of each row's tags."""
        return [self.classes_[row > 0].tolist() for row in np.asarray(self.predict(L, threshold))]

    def score(self, L: Any, y: Any) -> TagScores:
        """Return weighted precision, recall and F1 against a 0/1 matrix, or each row's tag names."""
        return multilabel_scores(y, np.asarray(self.predict(L)), tags=self.classes_.tolist())

    def _read(self, L: Any) -> tuple[Source, np.ndarray]:
        """Settle the tags, and return the votes with each LF's count for each tag, shape (m, n_tags)."""
        source = as_source(L, classes=self.tags)
        if source.schema.sets:
            raise ValueError(
                "A vote names a set of classes, which has no meaning for tags. For LFs that vote for "
                "several tags or against one, give MultilabelModel a mapping from tag to votes of 0 and 1."
            )
        self.schema_: Schema | None = source.schema
        self.classes_ = np.array(source.schema.classes)
        return source, require_votes(count_states(source))[:, 1:]

    def _source(self, L: Any) -> Source:
        check_is_fitted(self)
        if self.schema_ is None or isinstance(L, Mapping):
            raise ValueError(
                "Give the votes as in the fit: as one matrix, or as a mapping from tag to votes."
            )
        return conform_source(L, self.schema_)


class TiedVote(_Tagger):
    """The usual workaround, as a baseline: a row gets every tag that is tied for the most votes.

    A row without votes is a tie among all tags, and so gets them all.

    Parameters
    ----------
    tags : sequence, optional
        As in `MultilabelModel`.

    Examples
    --------
    >>> L = [["a", "a", "b"], ["a", None, "b"]]
    >>> TiedVote().fit(L).predict_tags(L)
    [['a'], ['a', 'b']]
    """

    def __init__(self, tags: Sequence[Hashable] | None = None) -> None:
        self.tags = tags

    def fit(self, L: Any, y: Any = None) -> Self:
        """Note the tags and the LFs; there is nothing to learn."""
        self._read(L)
        return self

    def predict_proba(self, L: Any) -> np.ndarray:
        """Return 1.0 for the tags with the most votes and 0.0 for the others, shape (n, n_tags)."""
        return self._source(L).map(_most_voted)


class MultilabelModel(_Tagger):
    """One probability for each tag, from LFs that vote for tags.

    Parameters
    ----------
    tags : sequence, optional
        The tags, in the order of the columns. By default, the classes of the votes.
    tag_balance : array-like of shape (n_tags,) or mapping from tag, optional
        The share of the rows that has each tag; the shares need not sum to 1. By default, and for a
        tag that the mapping lacks, it is estimated.
    other_tags : {"abstain", "against"}
        What a vote for one tag says of the others: nothing, or that the row lacks them.
    estimator : estimator, optional
        The binary label model to fit for each tag. By default `OneSided` where LFs only vote for the
        tag, and `pgmws.LabelModel` where some vote against it.
    random_state : int, optional

    Attributes
    ----------
    classes_ : ndarray of shape (n_tags,)
        The tags.
    tag_balance_ : ndarray of shape (n_tags,)
    models_ : dict
        Each tag's fitted binary model. A tag that no LF votes for has none; its probability is its given
        balance, or else 0.

    Examples
    --------
    >>> L = [["news", "news", "sport"], ["news", None, None], [None, None, "sport"], [None, None, None]]
    >>> MultilabelModel().fit(L).predict_tags(L)
    [['news', 'sport'], ['news'], ['sport'], []]
    """

    def __init__(
        self,
        tags: Sequence[Hashable] | None = None,
        tag_balance: Any = None,
        *,
        other_tags: Literal["abstain", "against"] = "abstain",
        estimator: VoteEstimator | None = None,
        random_state: Any = None,
    ) -> None:
        self.tags = tags
        self.tag_balance = tag_balance
        self.other_tags = other_tags
        self.estimator = estimator
        self.random_state = random_state

    def fit(self, L: Any, y: Any = None) -> Self:
        """Fit a model for each tag, without gold labels.

        Parameters
        ----------
        L : votes of shape (n, m), or mapping from tag to votes
            In one matrix, of any form that an estimator takes, each vote names a tag. In a mapping, each
            tag has its own LFs on the same rows, which vote 1 (it has the tag), 0 (it lacks it) or -1.
        y : None
            Not used; it is here for scikit-learn.
        """
        check_choice("other_tags", self.other_tags, ("abstain", "against"))
        if isinstance(L, Mapping):
            self.schema_, self.classes_ = None, np.array(list(L if self.tags is None else self.tags))
            sources = {tag: partial(as_source, votes, 2) for tag, votes in self._by_tag(L).items()}
        else:
            source, counts = self._read(L)
            source, against = source.compact(), self.other_tags == "against"
            self._views = {
                tag: _TagView(
                    code, np.flatnonzero(counts.any(axis=1) if against else counts[:, code]), against
                )
                for code, tag in enumerate(self.classes_.tolist())
                if counts[:, code].any()
            }
            sources = {tag: partial(source.changed, view) for tag, view in self._views.items()}
        shares = self._given_shares()
        # One tag's votes at a time, since each may take as much room as all of L.
        fitted = {tag: self._fit_tag(make(), shares.get(tag)) for tag, make in sources.items()}
        self.models_ = {tag: model for tag, model in fitted.items() if model is not None}
        shares |= {tag: model.class_balance_[1] for tag, model in self.models_.items()}
        self.tag_balance_ = np.array([shares.get(tag, 0.0) for tag in self.classes_.tolist()])
        return self

    def predict_proba(self, L: Any) -> np.ndarray:
        """Return P(tag | votes), shape (n, n_tags), in the order of `classes_`; lazily for a Dask matrix."""
        check_is_fitted(self)
        if self.schema_ is not None or not isinstance(L, Mapping):
            return self._source(L).map(self._proba)
        votes = self._by_tag(L)
        return self._stacked(votes.__getitem__, len(next(iter(votes.values()))))

    def _proba(self, chunk: Votes) -> np.ndarray:
        return self._stacked(lambda tag: self._views[tag](chunk), len(chunk))

    def _stacked(self, votes_on: Callable[[Hashable], Votes], n_rows: int) -> np.ndarray:
        proba = np.tile(self.tag_balance_, (n_rows, 1))
        for column, tag in enumerate(self.classes_.tolist()):
            if tag in self.models_:
                proba[:, column] = self.models_[tag].predict_proba(votes_on(tag))[:, 1]
        return proba

    def _by_tag(self, L: Mapping[Hashable, Any]) -> dict[Hashable, Votes]:
        if set(L) != set(self.classes_.tolist()) or not L:
            raise ValueError(f"L has votes for {list(L)}, but the tags are {self.classes_.tolist()}.")
        votes = {tag: as_votes(matrix, 2) for tag, matrix in L.items()}
        if len({len(matrix) for matrix in votes.values()}) > 1:
            sizes = {tag: len(matrix) for tag, matrix in votes.items()}
            raise ValueError(f"Every tag needs votes on the same rows, but their numbers are {sizes}.")
        return votes

    def _given_shares(self) -> dict[Hashable, float]:
        tags, given = self.classes_.tolist(), self.tag_balance
        if given is None:
            return {}
        if not hasattr(given, "keys") and np.shape(given) != (len(tags),):
            raise ValueError(f"tag_balance has {np.size(given)} entries for the {len(tags)} tags {tags}.")
        shares = dict(given.items() if hasattr(given, "keys") else zip(tags, given, strict=True))
        for tag, share in shares.items():
            if tag not in tags or not 0 < share < 1:
                raise ValueError(
                    f"tag_balance gives {share!r} for {tag!r}. Give shares between 0 and 1 for the tags {tags}."
                )
        return shares

    def _fit_tag(self, source: Source, share: float | None) -> VoteEstimator | None:
        n_against, n_for = source.sum(_count_votes)
        if not n_for:
            return None
        default = LabelModel() if n_against else OneSided()
        model = clone(default if self.estimator is None else self.estimator)
        settings = {
            "class_balance": None if share is None else [1 - share, share],
            "random_state": self.random_state,
        }
        return model.set_params(**{key: value for key, value in settings.items() if value is not None}).fit(
            source
        )


@dataclass(frozen=True, eq=False)
class _TagView:
    """Turns votes among all tags into the binary votes of some LFs on one tag."""

    code: int
    lfs: np.ndarray
    against: bool

    def __call__(self, chunk: Votes) -> Votes:
        chunk = chunk if len(self.lfs) == chunk.shape[1] else chunk.take_lfs(self.lfs)
        binary = np.full(chunk.schema.n_states, 0 if self.against else ABSTAIN, np.int8)  # by code
        binary[[ABSTAIN, self.code]] = ABSTAIN, 1
        if chunk.is_sparse:
            states = chunk.matrix
            data = binary[states.data - 1] + 1
            matrix = sparse.csr_array((data, states.indices, states.indptr), states.shape)
            matrix.eliminate_zeros()
        else:
            matrix = binary[chunk.matrix]
        return Votes(matrix, Schema(chunk.names, (0, 1)), chunk.weights)


def _count_votes(chunk: Votes) -> np.ndarray:
    states = chunk.matrix.data if chunk.is_sparse else chunk.states()
    return np.array([np.count_nonzero(states == state) for state in (1, 2)])


def _most_voted(chunk: Votes) -> np.ndarray:
    rows, _, codes = chunk.entries()
    counts = np.zeros((len(chunk), chunk.n_classes), np.int32)
    np.add.at(counts, (rows, codes), 1)
    return (counts == counts.max(axis=1, keepdims=True)).astype(float)
