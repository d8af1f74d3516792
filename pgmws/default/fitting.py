"""The default model from start to end."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from pgmws.data.chunked import Source
from pgmws.default.correction import fit_to_balance, fit_to_gold, gold_agreement, gold_rows, with_random_gold
from pgmws.default.hints import NO_VOTES, Hints, prior_votes
from pgmws.default.latent import LatentModel, oriented
from pgmws.default.misfit import agreeing_fit, firing_fit, shared_error
from pgmws.default.roster import Roster
from pgmws.default.shrinkage import Shrinkage
from pgmws.default.trust import conflict_with, tether_for, trust_in
from pgmws.default.verdict import Verdict
from pgmws.default.vote import first_counts, weighted_vote, with_earlier
from pgmws.model.fit import Fit, Problem
from pgmws.model.statistics import Counts
from pgmws.structure.auto import graph_of

_TRIAL_PASSES, _FINAL_PASSES = 33, 24
_IMPOSSIBLE = -1e6  # the log prior of a class with no share, which no heat can soften


def fit_default(problem: Problem, hints: Hints) -> Fit[Verdict]:
    """Fit the latent class model, measure how well it explains the votes, and refit it blended with the vote."""
    source, gold = problem.source, gold_rows(problem.source)
    roster = Roster.take(source, problem.graph, learns_edges=hints.learns_edges)
    shrinkage = Shrinkage(roster, prior_votes(problem, hints, roster.habits), problem.balance)
    model = LatentModel(roster, shrinkage, first_counts(source, roster), hints.abstention)

    # A rare class among voters takes EM long to find. Rules that have not settled in half the time are drifting.
    n_passes = round(_TRIAL_PASSES / (1 + roster.ruleness))
    counts = model.fit(source, model.vote_shares, model.evidence, 0, max_passes=n_passes)
    by_gold = 0.0 if gold is None else gold_agreement(gold, model.evidence(shrinkage.estimate(counts)))
    counts = oriented(counts, roster, by_gold)
    trust, tether, shared = _judge(source, model, counts)

    vote = weighted_vote(roster, hints.accuracies, problem.balance)
    if problem.earlier is not None:
        vote = with_earlier(vote, roster, problem.earlier)
    blend = partial(model.blend, vote=vote, trust=trust)
    n_passes = 3 + round(trust**2 * _FINAL_PASSES)  # the more the vote has to say, the sooner EM settles
    counts = model.fit(source, counts, blend, trust * tether, max_passes=n_passes)
    estimates = shrinkage.estimate(counts)
    verdict = Verdict.of(roster, trust, tether, shared, model.silence_powers(estimates), gold)
    voices = trust * roster.powers + (1 - trust) * roster.voices
    heat = verdict.heat * np.outer(voices, np.arange(roster.schema.n_states) > 0).ravel()
    evidence = replace(blend(estimates), heat=heat)
    del vote, blend, counts, estimates  # with many classes each is large

    if gold is not None:
        evidence = fit_to_gold(source, gold, evidence, roster, trust, is_random=hints.gold_is_random)
    if problem.balance is not None:
        evidence = fit_to_balance(source, evidence, problem.balance, (1 - trust) * (1 - roster.ruleness))
        evidence = replace(evidence, prior=np.where(problem.balance > 0, evidence.prior, _IMPOSSIBLE))
    # Heat would blur the estimates of a fit that is trusted.
    counts = model.expect(source, replace(evidence, heat=(1 - trust) * heat))
    if gold is not None and hints.gold_is_random:
        counts = with_random_gold(counts, gold, roster, verdict.bias)
    graph = problem.graph
    if hints.learns_edges:
        graph = graph_of(roster.dependence, roster.schema.names)
        graph.add_edges_from(problem.graph.edges(data=True))
    notes = tuple(verdict.notes(roster, graph))
    return Fit(shrinkage.params(counts), evidence, graph, roster.state_counts, notes, verdict)


def _judge(source: Source, model: LatentModel, counts: Counts) -> tuple[float, float, float]:
    """Return the trust and the tether that this fit has earned, and the correlation of errors on a row."""
    # The user's word bends the tables, which is no misfit of the model.
    roster, estimates = model.roster, replace(model.shrinkage, prior_votes=NO_VOTES).estimate(counts)
    firing = firing_fit(roster, estimates)
    agreeing = agreeing_fit(roster, estimates, model.silence_powers(estimates))
    shared = shared_error(source, roster, estimates, model.evidence(estimates))
    conflict = conflict_with(
        roster, model.shrinkage.prior_votes, roster.tree.marginalize(counts.patterns)[:, 1:]
    )
    trust = trust_in(roster, firing, agreeing, shared, conflict)
    if model.abstention == "missing":  # which leaves the model nothing to read in a rule
        trust *= 1 - roster.ruleness
    return trust, tether_for(roster, firing.explained + agreeing.explained, shared), shared
