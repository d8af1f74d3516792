"""Correcting the prediction by what the user knows: gold labels, or the class balance."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import log_softmax

from pgmws._kernels.indicators import indicators
from pgmws.data.chunked import Source, stacked
from pgmws.data.votes import Votes
from pgmws.default.roster import Roster
from pgmws.model.inference import Evidence, posterior
from pgmws.model.statistics import Counts, count_shares

WEIGHT_SPREAD = 1.25  # the prior standard deviation, in log odds, of each correction to a row
GAINS = (4.0, 7.0)  # in log probability: a correction that gains less than the first is luck, and is dropped
# As these shares of the gold are one class, or mistakes, it is taken to be chosen for that.
ONE_CLASS, MISTAKES = (0.88, 1.0), (0.75, 0.95)
FEWER_MISTAKES = 0.35  # only a panel can be that wrong on ordinary rows; rules and trusted fits are so sooner
_SELECTION = (0.3, 10.0)  # in log odds: how far gold may be skewed, if it is not chosen and if it is
_BALANCE_PASSES = 6  # two or three usually reach the tolerance
_BALANCE_TOLERANCE = 1e-3
_LEAST_MOBILE = 0.25  # bounds a Newton step at four plain ones


def gold_rows(source: Source) -> Votes | None:
    """Return the rows that have a gold label, if there are any."""
    parts = source.sum(_with_gold) if source.has_gold else []
    return stacked(parts) if parts else None


def _with_gold(chunk: Votes) -> list[Votes]:
    return [] if chunk.gold is None or chunk.gold.max(initial=-1) < 0 else [chunk[chunk.gold >= 0]]


def _one_hot(gold: Votes) -> np.ndarray:
    return np.equal.outer(np.arange(gold.n_classes), np.asarray(gold.gold))


def gold_agreement(gold: Votes, evidence: Evidence) -> np.ndarray:
    """Return how far the gold rows pair each class with each fitted class, shape (k, k), in LFs' voices.

    However many they are, they count as fewer than three LFs, since they may be the rows that the votes get wrong.
    """
    k = len(evidence.prior)
    shares = (posterior(evidence, gold).by_class - 1 / k) * gold.row_weights
    return 2.8 * (shares @ np.eye(k)[gold.gold]).T / (gold.total_weight + 2)


def fit_to_gold(
    source: Source, gold: Votes, evidence: Evidence, roster: Roster, trust: float, *, is_random: bool
) -> Evidence:
    """Return the most probable evidence given the gold rows, under a Gaussian prior centred on `evidence`.

    It is a logistic regression that may change the weight of each LF, as a whole and vote by vote, and
    what each vote means for all LFs together. It conditions on the votes, so the rows may have been picked
    for them. They may also have been picked for their class, or for being mistakes. As in a case-control
    study, an intercept for each absorbs that, and is then dropped; the classes are then shifted
    back to the shares that they had in `source`. Only a random sample moves the prior.
    """
    from scipy import optimize

    schema, tree, weights, n_votes = roster.schema, roster.tree, gold.row_weights, roster.votes_per_row
    m, n_states, k = schema.n_lfs, schema.n_states, schema.n_classes
    votes, cooling = indicators(gold, tree), 1 / evidence.temperatures(gold)
    base, truth = evidence.log_odds(gold), _one_hot(gold)
    is_choice = base >= base.max(axis=0) - 1e-9
    unchosen = max(1 - gold.total_weight / roster.n_rows, 0) * (not is_random)
    for_class, for_mistakes = unchosen * _selection_spreads(truth, is_choice, weights, roster, trust)
    usual_cooling = np.average(cooling, weights=weights)
    # The classes' intercepts are cooled like the prior, which replaces them.
    relative = cooling / usual_cooling
    spread = WEIGHT_SPREAD * (1 - trust / 2) / usual_cooling / np.sqrt(n_votes)
    spread = spread * np.outer(roster.is_live, np.arange(n_states) > 0)[..., None]
    right, pooling, of_prior = schema.support * 1.0, 2 / np.sqrt(n_votes * k), (1 - unchosen) / 2
    sizes = [m, m * n_states, n_states * k, k, k, 1]

    def unpack(z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        by_lf, by_vote, pooled, bias, by_class, by_choice = np.split(z, np.cumsum(sizes)[:-1])
        own = by_lf[:, None] + by_vote.reshape(m, n_states) / 2
        terms = spread * (own[..., None] * right + pooling * pooled.reshape(n_states, k))
        selection = for_class * by_class[:, None] * relative + for_mistakes * by_choice * is_choice
        return of_prior * bias, tree.spread(terms), selection

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        bias, terms, selection = unpack(z)
        log_proba = log_softmax(base + cooling * (bias[:, None] + votes.scores(terms)) + selection, axis=0)
        error = (np.exp(log_proba) - truth) * weights
        by_term = spread * tree.marginalize(votes.counts(cooling * error))
        by_vote = np.einsum("jsy,sy->js", by_term, right)
        slopes = (
            *(by_vote.sum(axis=1), by_vote / 2, pooling * by_term.sum(axis=0), of_prior * error @ cooling),
            *(for_class * error @ relative, for_mistakes * np.vdot(error, is_choice)),
        )
        return z @ z / 2 - np.vdot(log_proba, truth * weights), z + np.concatenate(slopes, axis=None)

    def best(free: np.ndarray) -> optimize.OptimizeResult:
        def masked(z: np.ndarray) -> tuple[float, np.ndarray]:
            value, slope = loss(z)
            return value, slope * free

        return optimize.minimize(masked, np.zeros(len(free)), jac=True, method="L-BFGS-B", tol=1e-7)

    corrected, as_it_is = best(np.ones(sum(sizes))), best(np.repeat([0, 0, 0, 0, 1, 1], sizes))
    if not (kept := np.interp(as_it_is.fun - corrected.fun, GAINS, (0, 1))):
        return evidence
    bias, terms, _ = unpack(corrected.x * kept)
    mass, _ = source.sum(partial(_mass_and_slope, evidence=evidence))
    evidence = replace(evidence, prior=evidence.prior + bias, terms=evidence.terms + terms)
    return fit_to_balance(
        source, evidence, mass / mass.sum(), np.interp(for_class, (_SELECTION[0], 3), (0, 1))
    )


def _selection_spreads(
    truth: np.ndarray, is_choice: np.ndarray, weights: np.ndarray, roster: Roster, trust: float
) -> np.ndarray:
    """Return how far, in log odds, the gold may have been chosen for its class, and for being mistakes."""
    shares = np.average(truth, axis=1, weights=weights)
    mistakes = 1 - np.average((truth & is_choice).any(axis=0), weights=weights)
    mistakes += FEWER_MISTAKES * max(trust**2, roster.ruleness)
    # Gold that is largely of the class that the LFs name most could only erase the rarer ones.
    commonest = (roster.voices @ roster.state_counts @ roster.schema.ballots).argmax()
    for_class = (
        np.interp(shares.max(), ONE_CLASS, _SELECTION),
        np.interp(shares[commonest], (0.3, 0.6), (0, 5)),
    )
    return np.array([max(for_class), np.interp(mistakes, MISTAKES, _SELECTION)])


def with_random_gold(counts: Counts, gold: Votes, roster: Roster, bias: float) -> Counts:
    """Return `counts`, moved toward those of a random gold sample as far as it is surer than the model's `bias`."""
    seen = count_shares(gold, roster.tree, _one_hot(gold) * 1.0)

    def pooled(
        ours: np.ndarray, theirs: np.ndarray, n: np.ndarray | float, n_gold: np.ndarray | float
    ) -> np.ndarray:
        return (ours + bias * n * theirs) / (1 + bias * n_gold)

    by_lf, gold_by_lf = roster.tree.marginalize(counts.patterns), roster.tree.marginalize(seen.patterns)
    n_gold_votes = gold_by_lf[:, 1:].sum(axis=(1, 2), keepdims=True)
    by_lf = pooled(by_lf, gold_by_lf, roster.n_votes[:, None, None], n_gold_votes)
    return Counts(pooled(counts.classes, seen.classes, roster.n_rows, seen.n_rows), roster.tree.spread(by_lf))


def fit_to_balance(source: Source, evidence: Evidence, balance: np.ndarray, share: float) -> Evidence:
    """Shift the classes this `share` of the way to where the mean prediction is `balance`, by Newton steps."""
    balance, shifted = np.maximum(balance, 1e-12), evidence
    for _ in range(_BALANCE_PASSES * (share > _BALANCE_TOLERANCE)):
        total, slope = source.sum(partial(_mass_and_slope, evidence=shifted)) + 1e-12
        gap = np.log(balance * total.sum() / total)
        if np.abs(gap * balance).max() < _BALANCE_TOLERANCE:
            break
        # Confident rows do not follow a shift; `mobile` is the share of each class's mass that does.
        mobile = slope / total / np.maximum(1 - total / total.sum(), 1e-12)
        shifted = replace(shifted, prior=shifted.prior + gap / np.maximum(mobile, _LEAST_MOBILE))
    return replace(evidence, prior=evidence.prior + share * (shifted.prior - evidence.prior))


def _mass_and_slope(chunk: Votes, evidence: Evidence) -> np.ndarray:
    shares = posterior(evidence, chunk).by_class
    return np.array([shares, shares * (1 - shares) / evidence.temperatures(chunk)]) @ chunk.row_weights
