"""The default model from start to end."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np

from pgmws.default.correction import fit_to_balance, fit_to_gold, gold_agreement, gold_rows
from pgmws.default.hints import Hints, prior_votes
from pgmws.default.latent import LatentModel, oriented
from pgmws.default.misfit import agreeing_fit, firing_fit, shared_error
from pgmws.default.roster import Roster
from pgmws.default.shrinkage import Shrinkage
from pgmws.default.trust import conflict_with, tether_for, trust_in
from pgmws.default.vote import first_counts, weighted_vote, with_earlier
from pgmws.model.fit import Fit, Problem
from pgmws.structure.auto import graph_of

HEAT = 0.9  # for each vote of a panel that nothing vouches for; rules, which differ more, have half
_GOLD_VOTES_TO_RANK = 30  # for each LF, which give its accuracy to within about 0.15
UNRANKED = (
    "The votes cannot rank these LFs: the accuracies only say how each agrees with the rest. "
    "To rank them, give gold labels for some rows (rows_to_label picks them), or prior_accuracy."
)


@dataclass(frozen=True, eq=False)
class Verdict:
    """How far the default model believes its own fit.

    Attributes
    ----------
    trust : float
        The latent class model's share of the log odds. A weighted vote has the rest.
    heat : float
        A row's log odds are divided by one plus this for each of its votes.
    exponents : ndarray of shape (m,)
        The power of each LF's likelihood.
    silence_powers : ndarray of shape (m,)
        How far it is evidence that each LF votes or not.
    ranks_lfs : bool
        Whether the votes or the gold rows can tell which LFs are better.
    """

    trust: float
    heat: float
    exponents: np.ndarray
    silence_powers: np.ndarray
    ranks_lfs: bool


def fit_default(problem: Problem, hints: Hints) -> Fit[Verdict]:
    """Fit the latent class model, measure how well it explains the votes, and refit it blended with the vote."""
    source = problem.source
    roster = Roster.take(source, problem.graph, learns_edges=hints.learns_edges)
    shrinkage = Shrinkage(roster, prior_votes(problem, hints, roster.habits), problem.balance)
    model, gold = (
        LatentModel(roster, shrinkage, first_counts(source, roster), hints.abstention),
        gold_rows(source),
    )
    vote = weighted_vote(roster, hints.accuracies, problem.balance)
    if problem.earlier is not None:
        vote = with_earlier(vote, roster, problem.earlier)

    counts = model.fit(source, model.vote_shares, vote, trust=1, tether=0)
    counts = oriented(counts, roster, gold_agreement(gold, model.blend(counts, vote, 1)))
    estimates = shrinkage.estimate(counts)
    firing = firing_fit(roster, estimates)
    agreeing = agreeing_fit(roster, estimates, model.silence_powers(estimates))
    shared = shared_error(source, roster, estimates, model.evidence(estimates))
    votes = roster.tree.marginalize(counts.patterns)[:, 1:]
    trust = trust_in(roster, firing, agreeing, shared, conflict_with(roster, shrinkage.prior_votes, votes))
    if hints.abstention == "missing":  # which leaves the model nothing to read in a rule
        trust *= 1 - roster.ruleness

    tether = tether_for(roster, shared)
    if trust * (1 - tether) < 0.995:
        counts = model.fit(source, model.tethered(counts, 1 - trust), vote, trust, trust * tether)
    evidence = model.blend(counts, vote, trust)
    heat = HEAT * ((1 - trust) / (1 + roster.ruleness) + trust * tether)
    voices = trust * roster.powers + (1 - trust) * roster.voices
    evidence = replace(evidence, heat=heat * np.outer(voices, np.arange(roster.schema.n_states) > 0).ravel())
    if gold is not None:
        evidence = fit_to_gold(gold, evidence, roster, trust, is_random=hints.gold_is_random)
    if problem.balance is not None:
        evidence = fit_to_balance(source, evidence, problem.balance, (1 - trust) * (1 - roster.ruleness))

    estimates = shrinkage.estimate(model.expect(source, evidence))
    n_gold_votes = 0 if gold is None else gold.row_weights[gold.entries()[0]].sum()
    ranks_lfs = (
        trust > 0.5 and roster.powers.sum() > 2.5
    ) or n_gold_votes >= _GOLD_VOTES_TO_RANK * roster.is_live.sum()
    verdict = Verdict(
        float(trust), float(heat), roster.powers, model.silence_powers(estimates), bool(ranks_lfs)
    )
    graph = problem.graph
    if hints.learns_edges:
        graph = nx.compose(graph_of(roster.dependence, roster.schema.names), graph)
    notes = tuple(_notes(roster, verdict))
    return Fit(shrinkage.params(estimates), evidence, graph, roster.state_counts, notes, verdict)


def _notes(roster: Roster, verdict: Verdict) -> Iterator[str]:
    yield (
        f"The fitted model has {verdict.trust:.0%} of the say and a weighted vote the rest, "
        "by how well the label alone explains how the LFs agree."
    )
    if not verdict.ranks_lfs:
        yield UNRANKED
    if verdict.heat >= 0.005:
        yield (
            f"Votes on a row are taken to share errors: its log odds are divided by 1 plus {verdict.heat:.2f} "
            "for each vote."
        )
    if n_sharing := np.count_nonzero(roster.is_live & (roster.powers < 0.9)):
        yield f"{n_sharing} LFs repeat others and share their weight with them; graph_ has the pairs."
    if n_idle := np.count_nonzero(~roster.is_live):
        yield f"{n_idle} LF(s) do the same on every row and have no effect."
    if n_unchecked := np.count_nonzero(np.delete(roster.is_live, roster.compared)):
        yield f"The {n_unchecked} least active LF(s) were not checked for dependence."
