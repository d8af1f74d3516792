"""A weighted vote on each token, which infers from the sources' agreement what their O's and tags are worth."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from pgmws.data.bio import OUTSIDE, kind_of
from pgmws.data.chunked import InMemory
from pgmws.data.schema import ABSTAIN
from pgmws.data.votes import Votes
from pgmws.model.pairs import PairCounts, count_pairs
from pgmws.sequence.proposals import Proposals

_COPY_POWER = 8  # sound sources also agree, so only a near copy should count as one
_CLOSE = (0.6, 0.75)  # the kappas between which a source starts to pass for another's copy, and fully does
_EXPLAINED = (0.93, 0.98)  # likewise r_hj r_hl / r_jl, which sound sources reach only beside a flawless h
_LEAST_WITNESS = 0.25  # of the sum of r_hl r_jl: third sources that seldom meet the two prove nothing
_AS_LARGE = (0.7, 0.9)  # of h's tags to j's: a much longer list adds to a shorter one, and is no copy of it
_LEAST_VOICE = 0.05  # a copy still decides the tokens that its original did not see
_SUPPORT_POWER = 3  # a token that one other source tags counts an eighth of one that two tag
_AGREEMENT_POWER = 1.5  # a source that names the others' kind half of the time counts a third
_APART_POWER = 4  # only a source that hardly ever meets another is taken to fill their gaps
_SHARPNESS = 12  # of the vote: the side with 1.2 times the weight gets 90%
_PRIOR_TOKENS = 2.0  # imaginary tokens in each rate, so that a rare source proves little
_PREFIX_DOUBT = 0.005  # lets an I open a span whose first token was outvoted


def count_tag_pairs(votes: Votes) -> PairCounts:
    """Return the pair statistics of the B and I votes; here an O abstains."""
    tags_only = np.maximum(np.asarray(votes) - 1, ABSTAIN)
    return count_pairs(InMemory(Votes(tags_only, replace(votes.schema, classes=votes.classes[1:]))))


def likeness(pairs: PairCounts) -> np.ndarray:
    """Return how far each two sources count as one, from 0 to 1, shape (m, m).

    Kappa is taken as a share of the most that it can be, given how much each source tags. So a list that
    is part of a longer list is its copy: it confirms nothing, and its silence adds nothing. Sound sources that
    tag equally much agree closely, so for them the power is up to twice as high.
    """
    n = pairs.n_votes
    most = (2 * np.minimum(n, n[:, None]) + _PRIOR_TOKENS) / np.maximum(n + n[:, None], 1)
    alike = np.clip(pairs.kappa / most, 0, 1) ** (_COPY_POWER * (1 + np.minimum(most, 1) ** 4))
    np.fill_diagonal(alike, 1)
    return alike


def voices(pairs: PairCounts) -> np.ndarray:
    """Return each source's say, shape (m,): 1, or little for a noisy copy, which adds nothing to its original.

    With r their kappa, source j is a noisy copy of h if they are close and h explains how j agrees with every
    third source l: ``r_jl = r_hj r_hl``. Sound sources that err apart agree more than that.
    """
    r = np.maximum(pairs.kappa, 0) * (1 - np.eye(len(pairs.n_votes)))
    explained = r * ((r**2).sum(axis=1, keepdims=True) - r**2) / np.maximum(r @ r, _LEAST_WITNESS)
    size = pairs.n_votes[:, None] / np.maximum(pairs.n_votes, 1)
    follows = np.interp(r, _CLOSE, (0, 1)) * np.interp(explained, _EXPLAINED, (0, 1))
    follows *= np.interp(size, _AS_LARGE, (0, 1))
    one_way = follows - follows.T  # exact copies follow each other, and `likeness` makes them share
    return np.maximum(1 - one_way.max(axis=0), _LEAST_VOICE)


def shared_weights(codes: np.ndarray, alike: np.ndarray, voices: np.ndarray) -> np.ndarray:
    """Return each vote's weight, shape (p, m). Copies that name the same kind, or say O, share one voice."""
    weights, sides = np.zeros(codes.shape), np.where(codes == ABSTAIN, -2, kind_of(codes))
    for side in range(-1, sides.max(initial=-1) + 1):
        rows, sources = np.nonzero(sides == side)
        taken, row = np.unique(rows, return_inverse=True)
        casts = sparse.csr_array((voices[sources], (row, sources)), (len(taken), len(alike)))
        weights[rows, sources] = voices[sources] / np.maximum((casts @ alike)[row, sources], 1)
    return weights


def outside_weights(proposals: Proposals, weights: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """Return what each source's O weighs against each kind, from 0 to 1, shape (m, n_kinds).

    It is the source's recall times its recall of that kind, both on the tokens that the other sources tag.
    So it is near 0 for a rule that seldom fires, and for a kind that a source does not know. A token counts
    in full once two more of the others agree on it than would by chance, as one alone may be wrong.
    """
    codes, n_kinds = proposals.codes, proposals.n_tags // 2
    found, offered = np.zeros((2, len(alike), n_kinds))
    for kind in range(n_kinds):
        names_kind = kind_of(codes) == kind
        rows = names_kind.any(axis=1)
        ballots, is_seen = names_kind[rows] * weights[rows], codes[rows] != ABSTAIN
        by_chance = is_seen @ (ballots.sum(axis=0) / np.maximum(proposals.n_seen, 1))
        support = (
            np.clip(sparse.csr_array(ballots) @ (1 - alike) - by_chance[:, None], 0, 2) ** _SUPPORT_POWER
        )
        found[:, kind] = np.einsum("tj,tj->j", support, codes[rows] > OUTSIDE)
        offered[:, kind] = np.einsum("tj,tj->j", support, is_seen)
    recall = found.sum(axis=1, keepdims=True) / (offered.sum(axis=1, keepdims=True) + _PRIOR_TOKENS)
    return recall * (found + _PRIOR_TOKENS * recall) / (offered + _PRIOR_TOKENS)


def tag_weights(pairs: PairCounts, alike: np.ndarray) -> np.ndarray:
    """Return what each source's B or I weighs, shape (m,).

    It grows with how often the source names the same kind as others where both tag. It is up to doubled for
    a source that never meets another: that one was written to fill their gaps, so their O's are no news.
    """
    kind, others = np.arange(pairs.cast.shape[1]) // 2, (1 - alike) / alike.sum(axis=0)
    met = (pairs.overlap * others).sum(axis=1)
    agreed = (pairs.total(kind == kind[:, None]) * others).sum(axis=1)
    apart = np.maximum(1 - met / np.maximum(pairs.n_votes, 1), 0)
    return ((agreed + _PRIOR_TOKENS) / (met + _PRIOR_TOKENS)) ** _AGREEMENT_POWER * (1 + apart**_APART_POWER)


def vote_shares(
    codes: np.ndarray, weights: np.ndarray, for_tag: np.ndarray, for_outside: np.ndarray
) -> np.ndarray:
    """Return the vote's probability of each tag, shape (p, k): first O or a kind, then B or I."""
    n_tags = 2 * for_outside.shape[1] + 1
    rows, sources = np.nonzero(codes > OUTSIDE)
    ballots = weights[rows, sources] * for_tag[sources]
    by_tag = np.bincount(rows * n_tags + codes[rows, sources], ballots, len(codes) * n_tags)
    by_prefix = by_tag.reshape(-1, n_tags)[:, 1:].reshape(len(codes), -1, 2)
    by_kind = by_prefix.sum(axis=2)
    top = by_kind.max(axis=1, keepdims=True)
    kinds = (by_kind / top) ** _SHARPNESS
    against = (weights * (codes == OUTSIDE)) @ for_outside / top
    outside = np.average(against, axis=1, weights=kinds) ** _SHARPNESS
    prefixes = (by_prefix + _PREFIX_DOUBT * top[:, :, None]) / (by_kind + 2 * _PREFIX_DOUBT * top)[:, :, None]
    shares = np.column_stack([outside, (kinds[:, :, None] * prefixes).reshape(len(codes), -1)])
    return shares / shares.sum(axis=1, keepdims=True)
