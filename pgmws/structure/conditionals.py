"""The marginal pseudo-likelihood of the factor graph, and its exact gradient, on one chunk of rows.

    P(votes, y) ~ exp(classes[y] + sum_j own[j, state_j, y] + sum_kind sum_ab pairs[kind][a, b] factor(a, b, y))

Each LF adds the loss -log sum_y P(its vote, y | the other votes). That sum and its normaliser run over
the LF's states and the classes only, so nothing is sampled. Arrays hold the rows on their last axis.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pgmws._kernels.chunks import add
from pgmws.data.schema import Schema
from pgmws.data.votes import Votes
from pgmws.graph import CliqueTree
from pgmws.model.inference import Evidence
from pgmws.structure.kinds import OUTCOME_FACTORS, outcomes
from pgmws.structure.survey import state_blocks, state_indicators

LOG_FLOOR = -25.0  # of a chance; a product of three such is still a float32
_MANY_STATES = 32  # from here, so few indicators are one that a sparse product is quicker


class Gradient(NamedTuple):
    """The loss, and its gradient in each field of `Conditionals`."""

    loss: float
    classes: np.ndarray
    own: np.ndarray
    pairs: np.ndarray


@dataclass(frozen=True, eq=False)
class Conditionals:
    """The conditional distributions of w chosen LFs, and of all the others as one block.

    The others have no edge, and fixed tables. Predicting them costs no more than one LF, and keeps a
    group of near copies from turning the label into their own common vote.

    Attributes
    ----------
    schema : Schema
    lfs : ndarray of shape (w,)
    others : Evidence
        What the other LFs say of the label.
    kinds : tuple of str
        "similar" first.
    classes : ndarray of shape (k,)
    own : ndarray of shape (w, n_states, k)
    pairs : ndarray of shape (n_kinds, w, w)
    """

    schema: Schema
    lfs: np.ndarray
    others: Evidence
    kinds: tuple[str, ...]
    classes: np.ndarray
    own: np.ndarray
    pairs: np.ndarray

    def gradient(self, chunk: Votes) -> Gradient:
        others = self.others.scores(chunk)
        others = (others - others.max(axis=0)).astype(np.float32)
        weights = (
            np.ones(len(chunk), np.float32) if chunk.weights is None else chunk.weights.astype(np.float32)
        )
        blocks = (
            self._block(state_indicators(states, self.schema.n_states), others[:, rows], weights[rows])
            for rows, states in state_blocks(chunk, len(self.lfs) * self.schema.n_states, self.lfs)
        )
        return reduce(add, blocks, Gradient(0.0, *map(np.zeros_like, (self.classes, self.own, self.pairs))))

    def _block(self, X: np.ndarray, others: np.ndarray, weights: np.ndarray) -> Gradient:
        """The gradient is E[factors | the other votes] - E[factors | all votes], summed over LFs and rows."""
        w, typed = len(X), len(self.kinds) > 1
        said = self._own_by_class @ X  # each LF's part of the scores, (w, k, rows)
        scores = said.sum(axis=0) + self.classes[:, None].astype(np.float32)
        pull = self._pull(X)
        if typed:
            seen = (self._outcomes[:, None] @ X).reshape(len(scores), 3 * w, -1)  # (k, w * 3, rows)
            push = self._outcome_weights @ seen
            shared = (push * seen).reshape(len(scores), w, 3, -1).sum(axis=2)
            scores += shared.sum(axis=1) / 2  # each factor is shared by two LFs
            said += shared.transpose(1, 0, 2)
        scores -= scores.max(axis=0)
        alone, log_alone = _normalised(scores)
        scores += others
        posterior, log_evidence = _normalised(scores)

        # Leave each LF's vote out of the scores, and try each of its states in turn.
        without = np.subtract(scores, said, out=said)
        log_observed = np.einsum("jsi,jsi->i", pull, X) + (w + 1) * log_evidence - log_alone
        if typed:
            log_total, by_state, by_class, counts, by_outcome = self._try_typed(without, pull, push, weights)
        else:
            log_total, by_state, by_class, counts = self._try_similar(without, pull, weights)

        surprise = by_class.sum(axis=0) + (alone - (w + 1) * posterior) * weights  # the label, votes left out
        own = counts + X @ (surprise - by_class).transpose(0, 2, 1)
        agreements = _with_states(by_state - X * weights, X)
        pairs = [agreements + agreements.T]
        if typed:
            # A factor counts as observed in every other LF's conditional, and as tried in its own two.
            observed = (surprise[:, None] / 2 - by_class.transpose(1, 0, 2)).repeat(3, axis=1) * seen
            together = ((by_outcome + observed) @ seen.transpose(0, 2, 1)).sum(axis=0)
            together = (together + together.T).reshape(w, 3, w, 3)
            pairs += [np.einsum("aobp,op->ab", together, OUTCOME_FACTORS[kind]) for kind in self.kinds[1:]]
        loss = (log_total.sum(axis=0) - log_observed) @ weights.astype(float)
        return Gradient(loss, surprise.sum(axis=1), own, np.array(pairs))

    def _pull(self, X: np.ndarray) -> np.ndarray:
        """Return the weight towards each state that an LF's neighbours give."""
        ends, weights = self._similar
        pulled = (weights @ X[ends].reshape(len(weights), X[0].size)).reshape(-1, *X.shape[1:])
        if len(weights) == len(X):
            return pulled
        pull = np.zeros_like(X)
        pull[ends] = pulled
        return pull

    def _try_similar(
        self, without: np.ndarray, pull: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Return the log normaliser of P(state, y | other votes), and its sums over y, states and rows.

        It is a product of terms in the state, in the class and in both, so each sum is a matrix product.
        """
        (classes, class_shift), (states, state_shift) = _exp_shifted(without), _exp_shifted(pull)
        table, table_shift = self._own_chances
        by_state = table @ classes
        by_state *= states
        total = by_state.sum(axis=1, keepdims=True)
        share = weights / total
        by_state *= share
        states *= share
        counts = table * (states @ classes.transpose(0, 2, 1))
        classes *= table.transpose(0, 2, 1) @ states
        return (np.log(total) + class_shift + state_shift + table_shift)[:, 0], by_state, classes, counts

    def _try_typed(
        self, without: np.ndarray, pull: np.ndarray, push: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Return the same from the whole table of states and classes, and its sum by outcome as well."""
        (w, k, _), n_states = without.shape, self.schema.n_states
        joint = self._outcomes.transpose(0, 2, 1) @ push.reshape(k, w, 3, -1).transpose(1, 0, 2, 3)
        joint += without[:, :, None] + self._own_by_class[..., None]
        joint += pull[:, None]
        joint, shift = _exp_shifted(joint.reshape(w, k * n_states, -1))
        total = joint.sum(axis=1, keepdims=True)
        joint = (joint * (weights / total)).reshape(w, k, n_states, -1)
        by_outcome = (self._outcomes @ joint).transpose(1, 0, 2, 3).reshape(k, 3 * w, -1)
        counts = joint.sum(axis=3).transpose(0, 2, 1)
        return (np.log(total) + shift)[:, 0], joint.sum(axis=1), joint.sum(axis=2), counts, by_outcome

    @cached_property
    def _own_by_class(self) -> np.ndarray:
        return np.ascontiguousarray(self.own.transpose(0, 2, 1), np.float32)

    @cached_property
    def _own_chances(self) -> tuple[np.ndarray, np.ndarray]:
        table, shift = _exp_shifted(self.own.reshape(len(self.own), -1, 1).astype(np.float32))
        return table.reshape(self.own.shape), shift

    @cached_property
    def _similar(self) -> tuple[np.ndarray | slice, np.ndarray]:
        """The LFs that have a weight, and their weights."""
        weights = (self.pairs[0] + self.pairs[0].T).astype(np.float32)
        ends = weights.any(axis=0)
        return (slice(None), weights) if ends.all() else (ends, weights[np.ix_(ends, ends)])

    @cached_property
    def _outcomes(self) -> np.ndarray:
        return outcomes(self.schema)

    @cached_property
    def _outcome_weights(self) -> np.ndarray:
        """The typed factors together, as one symmetric matrix over (LF, outcome)."""
        typed = zip(self.kinds[1:], self.pairs[1:], strict=True)
        weights = np.sum([np.kron(pairs, OUTCOME_FACTORS[kind]) for kind, pairs in typed], axis=0)
        return (weights + weights.T).astype(np.float32)


def evidence_of_others(lone: CliqueTree, log_tables: np.ndarray, lfs: np.ndarray) -> Evidence:
    """Return what the LFs outside `lfs` say of the label, from log P(state | y) of shape (m, n_states, k)."""
    terms = log_tables.copy()
    terms[lfs] = 0
    return Evidence(lone, np.zeros(terms.shape[2]), lone.spread(terms))


def _with_states(values: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Return the sum over the rows of ``values[a, state of b]``, shape (w, w)."""
    w, n_states, _ = X.shape
    if n_states < _MANY_STATES:
        return values.reshape(w, -1) @ X.reshape(w, -1).T
    votes = sparse.csr_array(X[:, 1:].reshape(w, -1) > 0)
    return values[:, 0] @ X[:, 0].T + (votes @ values[:, 1:].reshape(w, -1).T).T


def _normalised(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior that scores of shape (k, rows) give, and the log of its normaliser."""
    chances, shift = _exp_shifted(scores[None].copy())
    total = chances[0].sum(axis=0)
    return chances[0] / total, np.log(total) + shift[0, 0]


def _exp_shifted(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return exp(values - shift), written over `values`, and the shift: their largest along axis 1."""
    shift = values.max(axis=1, keepdims=True)
    values -= shift
    return np.exp(np.maximum(values, LOG_FLOOR, out=values), out=values), shift
