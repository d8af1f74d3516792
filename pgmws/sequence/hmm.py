"""The hidden Markov model of tags and votes, and its EM fit, tied to the weighted vote.

    P(tags, votes) = prod_t steps[tag[t - 1], tag[t]] * prod_j emissions[j, s, vote[t, j], tag[t]] ** w[t, j]

Here s says whether source j tagged the token before, so that a span that it misses or invents is one error
however long it is (Simpson and Gurevych 2019), and w shares one vote among copies.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pgmws.data.bio import OUTSIDE, legal_steps
from pgmws.data.schema import ABSTAIN
from pgmws.model.em import run_em
from pgmws.model.fit import check_array
from pgmws.sequence import span_vote
from pgmws.sequence.markov import TagChain
from pgmws.sequence.proposals import Proposals

_TIE = 0.85  # the vote's part in each E-step
_PRIOR_VOTES = 2.0  # for each source, context and true tag
_PRIOR_STEPS = 0.1  # between each two tags that may follow one another
_TOLERANCE, _MAX_PASSES = 1e-3, 50  # the tolerance is a share of the proposed tokens


@dataclass(frozen=True, eq=False)
class TagModel:
    """The parameters.

    Attributes
    ----------
    steps : ndarray of shape (k, k)
        P(next tag | tag). A sequence starts from an O and ends with a step to one.
    emissions : ndarray of shape (m, 2, k, k)
        P(vote | tag), by source, whether it tagged the token before, vote and tag.
    alike : ndarray of shape (m, m)
        How far two sources count as one.
    voices : ndarray of shape (m,)
        Each source's say, which is little for a noisy copy of another.
    """

    steps: np.ndarray
    emissions: np.ndarray
    alike: np.ndarray
    voices: np.ndarray

    def chain(
        self, proposals: Proposals, power: float = 1.0, ballots: sparse.csr_array | None = None
    ) -> TagChain:
        """Return the posterior of the proposed tokens' tags, each path's probability raised to `power`."""
        if ballots is None:
            ballots = _ballots(proposals, span_vote.shared_weights(proposals.codes, self.alike, self.voices))
        logs = ballots @ np.log(self.emissions).reshape(-1, len(self.steps))
        return proposals.chain(self.steps**power, np.exp(power * (logs - logs.max(axis=1, keepdims=True))))

    def check(self) -> None:
        m, k = len(self.alike), len(self.steps)
        check_array(self.steps, (k, k), 0, 1)
        check_array(self.emissions, (m, 2, k, k), 1e-300, 1)
        check_array(self.alike, (m, m), 0, 1)
        check_array(self.voices, (m,), 0, 1)
        if not np.array_equal(self.steps > 0, legal_steps(k)) or (self.alike.diagonal() != 1).any():
            raise ValueError("its steps are not those of BIO tags, or a source differs from itself")


class _TagCounts(NamedTuple):
    steps: np.ndarray  # (k, k), in the chain of proposed tokens
    tags: np.ndarray  # (m * 2 * k, k): the proposed tokens by source, context and vote, and by tag


def fit_tag_model(proposals: Proposals) -> tuple[TagModel, np.ndarray]:
    """Return the fitted model, and the weight of each source's O against each kind."""
    codes, k = proposals.codes, proposals.n_tags
    pairs = span_vote.count_tag_pairs(proposals.data.votes)
    alike, voices = span_vote.likeness(pairs), span_vote.voices(pairs)
    weights = span_vote.shared_weights(codes, alike, voices)
    for_outside = span_vote.outside_weights(proposals, weights, alike)
    shares = span_vote.vote_shares(
        proposals.opened(), weights, span_vote.tag_weights(pairs, alike), for_outside
    )
    vote = proposals.chain(legal_steps(k).astype(float), shares)
    voted_steps, voted_tags = vote.step_counts(), vote.marginals[proposals.slots]
    ballots, cast = _ballots(proposals, weights), _ballots(proposals, np.ones(codes.shape)).T
    other_votes = proposals.other_votes()
    other_steps = len(proposals.data.votes) + np.count_nonzero(proposals.data.lengths) - proposals.n_slots

    def m_step(counts: _TagCounts) -> TagModel:
        steps = counts.steps + _PRIOR_STEPS * legal_steps(k)
        steps[OUTSIDE, OUTSIDE] += other_steps
        votes = counts.tags.reshape(-1, 2, k, k) + _PRIOR_VOTES * _usual_source(k)
        votes[:, :, OUTSIDE, OUTSIDE] += other_votes
        return TagModel(
            steps / steps.sum(axis=1, keepdims=True), votes / votes.sum(axis=2, keepdims=True), alike, voices
        )

    def e_step(model: TagModel) -> _TagCounts:
        chain = model.chain(proposals, ballots=ballots)
        tags = _TIE * voted_tags + (1 - _TIE) * chain.marginals[proposals.slots]
        # Left to itself, EM reads one source's silence as another's mistake, until only their overlap is left.
        # So it learns which tag a token has, and takes from the vote how likely it is to have one.
        tags[:, 1:] *= (voted_tags[:, 1:].sum(axis=1) / tags[:, 1:].sum(axis=1))[:, None]
        tags[:, OUTSIDE] = voted_tags[:, OUTSIDE]
        return _TagCounts(_TIE * voted_steps + (1 - _TIE) * chain.step_counts(), cast @ tags)

    start = _TagCounts(voted_steps, cast @ voted_tags)
    return run_em(
        start, m_step, e_step, tol=_TOLERANCE * len(codes), max_passes=_MAX_PASSES
    ).model, for_outside


def _usual_source(k: int) -> np.ndarray:
    """P(vote | tag) before any is seen: it finds 60% of the spans, misses 30%, and seldom invents one."""
    table = 0.6 * np.eye(k) + 0.1 / k
    table[OUTSIDE] += 0.3
    table[:, OUTSIDE] = 0.99 * np.eye(k)[OUTSIDE] + 0.01 / k
    return table


def _ballots(proposals: Proposals, weights: np.ndarray) -> sparse.csr_array:
    """Return each vote's weight in its token's row, and in the column of its source, context and tag."""
    (p, m), k = weights.shape, proposals.n_tags
    rows, sources = np.nonzero(proposals.codes != ABSTAIN)
    context = proposals.was_in_span[proposals.rows[rows], sources]
    columns = (2 * sources + context) * k + proposals.codes[rows, sources]
    return sparse.csr_array((weights[rows, sources], (rows, columns)), (p, m * 2 * k))
