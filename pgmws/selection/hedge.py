"""What to predict when the latent class model fails its tests: a blend of a cautious fit and a vote."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pgmws.model.inference import Evidence
from pgmws.model.params import Params
from pgmws.model.statistics import expected_counts, vote_counts
from pgmws.selection.census import RULE_SET_SHARE
from pgmws.selection.checks import vote_misfit
from pgmws.selection.correction import fit_to_balance, fit_to_gold
from pgmws.selection.latent import FINAL_TOLERANCE
from pgmws.selection.trial import MIN_SOURCES, Study, Trial
from pgmws.selection.vote import vote_balance, votes_per_row, weighted_vote

MAX_TETHER = 0.5  # the most of each E-step that stays with the vote shares
HALF_TRUST_REDUNDANCY = 0.5  # where the fit and the vote count equally
_STEEPNESS = 4  # so that half that redundancy costs the fit 6%, and twice it leaves 6%
HEAT = 5.0  # the dependence that the fit absorbs unseen, for each unit that the tests can see


class Hedge(NamedTuple):
    params: Params
    evidence: Evidence
    trust: float  # the fitted model's share of the blend
    temperature: float  # by which its log odds are divided


def hedge(study: Study, failed: Trial) -> Hedge:
    """Trust a refit as far as the misfit of the `failed` trial allows, and the weighted vote for the rest.

    Of the learned dependencies only copies are kept: the rest were found by a model that is wrong.
    """
    census, problem, weights = study.census, study.problem, study.vote_weights
    source, tree = problem.source, problem.tree
    model = replace(study.model(study.copies, failed.model.selective), learns_spread=False)
    misfit = vote_misfit(study.pairs, failed.solution.params, study.known, weights)
    doubt = min(misfit.share, 1) + failed.clustering - 1
    n_votes = votes_per_row(census, weights)
    redundancy = misfit.mean_square * (n_votes - 1)  # how many other votes on its row a vote repeats
    trust = max(1 - study.rule_share / RULE_SET_SHARE, 0) / (
        1 + (redundancy / HALF_TRUST_REDUNDANCY) ** _STEEPNESS
    )
    # Two sources cannot say which of them is better.
    trust *= bool(failed.model.exponents.sum() > MIN_SOURCES)
    heat = HEAT * (doubt + redundancy)
    temperature = (1 + heat) / (1 + heat / n_votes)  # at most n_votes: a row is worth at least one vote

    vote = weighted_vote(census, tree, weights, study.hints.prior_accuracy, problem.balance)
    share = (1 - trust) / (1 + redundancy)
    prior, terms, balance = share * vote.prior, share * vote.terms, vote_balance(census, weights)
    if trust:
        shares = source.sum(partial(vote_counts, tree=tree, voices=weights))
        tethered = model.fit(source, shares, FINAL_TOLERANCE, min(doubt, MAX_TETHER))
        prior += trust / temperature * tethered.evidence.prior
        terms += trust / temperature * tethered.evidence.terms
        balance += trust * (tethered.params.class_balance - balance)
    evidence = Evidence(tree, prior, terms)
    if problem.balance is not None and trust:
        evidence = fit_to_balance(source, evidence, problem.balance)
    if source.has_gold:
        evidence = fit_to_gold(source, evidence, n_votes)
    # Tempering flattens the balance, which suits the prediction and would bias the estimates.
    informed = source.has_gold or problem.balance is not None
    counted = evidence if informed else Evidence(tree, np.log(balance), terms)
    params = model.estimate(source.sum(partial(expected_counts, evidence=counted)))
    return Hedge(params, evidence, trust, temperature if trust else 1.0)
