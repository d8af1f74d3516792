"""Tests of a fitted model against the votes, and against any gold labels."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from pgmws._kernels.indicators import indicators
from pgmws.data.sources import Source
from pgmws.data.votes import Votes
from pgmws.model.inference import Evidence, posterior
from pgmws.model.params import Params
from pgmws.model.statistics import Counts
from pgmws.selection.census import MARGIN
from pgmws.selection.dependence import SIGNIFICANCE
from pgmws.selection.latent import LatentModel, Solution
from pgmws.selection.pairs import Pairs

# Unexplained correlation as a share of all correlation, if the model is right and if it is wrong.
RIGHT_MISFIT, WRONG_MISFIT = 0.03, 0.5
_LEAST_NOISE = 0.1  # keeps one nearly perfect pair from deciding a test
MIN_MEETINGS = 3.0  # rows on which two rules fire together, seen or expected, to make a test of the pair


class Misfit(NamedTuple):
    """How far the correlations between LFs are from those that a model implies."""

    log_odds: float  # the log Bayes factor for "the model is right"
    share: float  # the residual correlation beyond sampling error, over the observed one (root mean squares)
    mean_square: float  # the chi-square beyond sampling error, for each row that a pair shares


def vote_misfit(pairs: Pairs, params: Params, skipped: np.ndarray, exponents: np.ndarray) -> Misfit:
    """Compare the correlations of the votes, over the pairs that the model takes as independent."""
    seen, implied = pairs.observed, pairs.implied(params)
    # A strong correlation varies less from sample to sample, as in Fisher's transformation.
    precision = pairs.precision_given(implied)
    precision /= np.maximum(1 - implied**2, _LEAST_NOISE) ** 2
    testable = (precision > 0) & ~skipped
    if pairs.both_rules.any():
        # Two rules meet a Poisson number of times, whose variance is its mean and not that under independence.
        meetings = (seen.together + pairs.implied_meetings(params)) / 2
        testable &= ~pairs.both_rules | (meetings >= MIN_MEETINGS)
        meetings /= np.outer(seen.together.diagonal() / pairs.n_rows, seen.together.diagonal())
        np.divide(precision, meetings, out=precision, where=pairs.both_rules & (meetings > 1))
    return _compare(seen.votes, implied, precision, seen.overlap, testable, exponents[pairs.lfs])


def coverage_misfit(pairs: Pairs, params: Params, skipped: np.ndarray, exponents: np.ndarray) -> Misfit:
    """Compare the correlations of voting at all, over the pairs with a voter that sometimes abstains."""
    n_rows, seen = pairs.census.n_rows, pairs.observed.together
    coverage = seen.diagonal() / n_rows
    spread = np.sqrt(np.maximum(coverage * (1 - coverage), 0))
    scale = np.maximum(np.outer(spread, spread), 1e-12)
    given_class = 1 - params.marginals[pairs.lfs, 0]
    given_class -= (given_class @ params.class_balance)[:, None]
    implied = pairs.product(given_class * params.class_balance, given_class) / scale
    testable = (scale > 1e-6) & ~pairs.both_rules & ~skipped & ~np.eye(len(seen), dtype=bool)
    observed = (seen / n_rows - np.outer(coverage, coverage)) / scale
    every_row = np.broadcast_to(seen.dtype.type(n_rows), seen.shape)
    return _compare(observed, implied, every_row, every_row, testable, exponents[pairs.lfs])


def coverage_follows_class(model: LatentModel, counts: Counts) -> bool:
    """Whether the voters' coverage differs between the fitted classes by more than chance."""
    census, by_lf = model.census, model.tree.marginalize(counts.patterns)
    sometimes = census.voters & (census.counts[:, 0] > 0)
    coverage = (census.n_votes[sometimes] / census.n_rows)[:, None]
    expected = coverage * counts.classes
    gaps = by_lf[sometimes, 1:].sum(axis=1) - expected
    chi_square = (gaps**2 / (expected * (1 - coverage) + 1)).sum()
    freedom = sometimes.sum() * (census.schema.n_classes - 1)
    return bool(chi_square > freedom + MARGIN * np.sqrt(2 * freedom))


def rules_exclude_each_other(pairs: Pairs, skipped: np.ndarray) -> bool:
    """Whether two rules for one class fire together less than chance, which neither label nor gate can cause."""
    n_votes, vote = pairs.n_votes, pairs.census.usual_state[pairs.lfs]
    surplus = _meeting_surplus(pairs, pairs.product(n_votes / pairs.n_rows, n_votes), skipped)
    return bool((surplus[pairs.both_rules & (vote[:, None] == vote)] < -SIGNIFICANCE).any())


def meetings_unexplained(pairs: Pairs, params: Params, skipped: np.ndarray) -> bool:
    """Whether something that the model lacks decides which LFs vote on the same rows."""
    surplus = _meeting_surplus(pairs, pairs.implied_meetings(params), skipped)
    # The eigenvalues of a symmetric matrix of standard noise end at twice the root of its size.
    return bool(np.linalg.eigvalsh(surplus).max(initial=0) > 2 * np.sqrt(len(surplus)) + MARGIN)


def all_corroborate(pairs: Pairs, skipped: np.ndarray) -> bool:
    """Whether each LF clearly agrees with two others, as its accuracy needs, and none clearly disagrees."""
    agreement = np.where(skipped, 0, pairs.observed.votes * np.sqrt(pairs.precision))
    return bool(((agreement > MARGIN).sum(axis=1) >= 2).all() and (agreement > -MARGIN).all())


def error_clustering(source: Source, model: LatentModel, fit: Solution) -> float:
    """Return the variance of a row's number of right votes, over what independent voters would give.

    Rows that are hard for everyone raise it above 1. Pairs of LFs hardly show such rows, and in a sparse
    crowd few pairs can be tested at all. The result is exactly 1 unless the excess is significant.
    """
    census, tree, right = model.census, model.tree, model.census.schema.support[1:]
    # The members of a clique are modelled as dependent already.
    alone = np.bincount(tree.component_of_lf)[tree.component_of_lf] == 1
    weights = (model.exponents * census.voters * alone)[:, None, None]
    if np.count_nonzero(weights) < 3:
        return 1.0
    votes = fit.params.marginals[:, 1:]
    accuracy = (np.einsum("jvy,vy->jy", votes, right.astype(float)) / votes.sum(axis=1))[:, None]
    surprise, variance = np.zeros((2, *fit.params.marginals.shape))
    np.subtract(right, accuracy, out=surprise[:, 1:])
    surprise *= weights
    variance[:, 1:] = weights * accuracy * (1 - accuracy)
    statistic = partial(
        _clustering, evidence=fit.evidence, surprise=tree.spread(surprise), variance=tree.spread(variance)
    )
    excess, squares, expected = source.sum(statistic)
    return float(1 + excess / expected) if excess > MARGIN * np.sqrt(squares) else 1.0


def gold_contradicts(source: Source, evidence: Evidence) -> bool:
    """Whether the model gives the gold classes significantly less probability than it expects to."""
    if not source.has_gold:
        return False
    shortfall, variance = source.sum(partial(_gold_shortfall, evidence=evidence))
    return bool(shortfall > MARGIN * np.sqrt(variance + 1))  # the 1 forgives a few mistaken gold labels


def _meeting_surplus(pairs: Pairs, expected: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    """Return by how many standard errors each pair votes together more often than `expected`."""
    seen = pairs.observed.together
    silence = np.maximum(1 - seen.diagonal() / pairs.n_rows, 0)
    surplus = (seen - expected) / np.sqrt((seen + expected) / 2 * np.outer(silence, silence) + 1)
    return np.where(skipped | np.eye(len(seen), dtype=bool), 0, surplus)


def _gold_shortfall(chunk: Votes, evidence: Evidence) -> np.ndarray:
    if chunk.gold is None or chunk.gold.max() < 0:
        return np.zeros(2)
    rows = chunk[chunk.gold >= 0]
    shares = posterior(evidence, rows).by_class
    expected = (shares**2).sum(axis=0)
    terms = expected - shares[rows.gold, np.arange(len(rows))], (shares**3).sum(axis=0) - expected**2
    return np.average(terms, axis=1, weights=rows.weights) * rows.total_weight


def _clustering(chunk: Votes, evidence: Evidence, surprise: np.ndarray, variance: np.ndarray) -> np.ndarray:
    X, shares = indicators(chunk, evidence.tree), posterior(evidence, chunk).by_class
    expected = np.einsum("yi,yi->i", shares, X.scores(variance))
    surprises = X.scores(surprise)
    excess = np.einsum("yi,yi,yi->i", shares, surprises, surprises) - expected
    return np.average([excess, excess**2, expected], axis=1, weights=chunk.weights) * chunk.total_weight


def _compare(
    observed: np.ndarray,
    implied: np.ndarray,
    precision: np.ndarray,
    overlap: np.ndarray,
    testable: np.ndarray,
    exponents: np.ndarray,
) -> Misfit:
    """Weigh two accounts of the residuals: small beside the correlations themselves, or comparable."""

    def over_pairs(values: np.ndarray) -> float:
        return exponents @ np.einsum("ij,ij,j->i", values, testable, exponents) / 2

    if (n_pairs := over_pairs(testable)) == 0:
        return Misfit(0.0, 0.0, 0.0)
    chi_square = over_pairs((observed - implied) ** 2 * precision)
    signal = max(over_pairs(observed**2 * precision) / n_pairs - 1, 1e-9)
    excess = max(chi_square / n_pairs - 1 - MARGIN * np.sqrt(2 / n_pairs), 0)
    # Each LF's accuracy uses up one pair, so three LFs fit any votes and prove nothing.
    freedom = max(n_pairs - exponents[testable.any(axis=1)].sum(), 0)
    right, wrong = 1 + RIGHT_MISFIT**2 * signal, 1 + WRONG_MISFIT**2 * signal
    log_odds = (freedom * np.log(wrong / right) - max(chi_square, freedom) * (1 / right - 1 / wrong)) / 2
    mean_square = excess * n_pairs / over_pairs(overlap)
    return Misfit(float(log_odds) if freedom else 0.0, float(np.sqrt(excess / signal)), float(mean_square))
