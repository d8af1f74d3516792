"""The weighted vote: what a sensible person believes before the LFs' agreement has shown anything."""

from __future__ import annotations

from functools import partial

import numpy as np

from pgmws.data.chunked import Source
from pgmws.data.votes import Votes
from pgmws.default.roster import Roster
from pgmws.graph import CliqueTree
from pgmws.model.fit import Fit
from pgmws.model.inference import Evidence
from pgmws.model.statistics import Counts, count_shares, tally

PRIOR_ODDS = 5.7  # that a vote is right, which is an accuracy of 0.85
RARITY = 0.2  # how much the number of votes for a class says about its share, as an exponent
EVEN_WITHIN = 0.6  # in logarithms: classes that are named within this factor (1.8) are presumed even


def weighted_vote(roster: Roster, accuracies: np.ndarray, balance: np.ndarray | None) -> Evidence:
    """Return the evidence of votes that are all right equally often, unless `accuracies` says otherwise.

    A class that is named much less is presumed a little rarer. A rule that is right as often about a rarer
    class, or on fewer rows, says more. Silence is one vote for the classes that no LF can name.
    """
    schema, unnamed = roster.schema, roster.unnamed
    k, cast = schema.n_classes, roster.voices[:, None] * roster.state_counts[:, 1:]
    usual = np.log((k - 1) * PRIOR_ODDS)
    strength = np.where(np.isnan(accuracies), usual, np.log((k - 1) * accuracies / (1 - accuracies)))

    named = cast.sum(axis=0) @ schema.ballots[1:] + k
    named = named + unnamed * named.max()
    rarity = roster.maturity * np.log(named.max() / named)
    breadth = np.log(cast + 1)
    breadth = roster.maturity * roster.sidedness[:, None] * (breadth - np.average(breadth, weights=cast))
    bonus = RARITY * (2 * roster.ruleness * rarity - breadth[..., None] / 5)
    if balance is None:
        # Rules fire as often as they are broad, which says less of a class's share than a voter's choice.
        lean = np.interp(roster.ruleness, (0, 1), (3 * RARITY, RARITY))
        prior = usual * unnamed - lean * np.maximum(rarity - EVEN_WITHIN, 0)
        made_up = usual * unnamed.max() * (1 - unnamed)
        stated = _stated_lean(roster, cast, strength)
        prior, made_up = prior + stated, made_up - (stated - stated.mean()) * k / (k - 1)
    else:
        prior = np.log(np.maximum(balance, 1e-12))
        made_up = roster.ruleness * (prior.max() - prior)
    # A rule's vote makes up for the prior, so that it stands when nothing opposes it.
    weights = strength[:, None, None] * np.maximum(1 + bonus / usual, 0.2) + made_up
    terms = np.pad(roster.voices[:, None, None] * weights * schema.support[1:], ((0, 0), (1, 0), (0, 0)))
    return Evidence(roster.tree, prior, roster.tree.spread(terms))


def _stated_lean(roster: Roster, cast: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """Return the log prior, shape (k,), at which the rules of all classes are equally good.

    Rules that are said to be right less often about one class need not be worse: that class may be rarer.
    """
    by_class = roster.sidedness[:, None] * cast @ roster.schema.ballots[1:]
    excess = strength - np.average(strength, weights=by_class.sum(axis=1) + 1e-12)
    return excess @ by_class / (by_class.sum(axis=0) + 1) / 2


def with_earlier(vote: Evidence, roster: Roster, earlier: Fit) -> Evidence:
    """Return `vote`, with the terms of an earlier default model in place of its own for the LFs that it knew."""
    schema, old = earlier.params.schema, earlier.evidence
    if old.heat is None or schema.sets != roster.schema.sets:
        return vote
    position = {name: j for j, name in enumerate(schema.names) if earlier.state_counts[j, 1:].any()}
    found = np.array([position.get(name, -1) for name in roster.schema.names])
    terms = np.where(
        (found >= 0)[:, None, None], old.tree.marginalize(old.terms)[found], vote.tree.marginalize(vote.terms)
    )
    return Evidence(vote.tree, old.prior, vote.tree.spread(terms))


def first_counts(source: Source, roster: Roster) -> Counts:
    """Share each row out by its vote shares. A silent one goes to unnamed classes, or else as all votes do."""
    overall = roster.powers @ roster.state_counts @ roster.schema.ballots
    floor = roster.unnamed**2 / 2 + 1e-6 * (overall + 1) / overall.sum()
    return source.sum(partial(_count_by_shares, tree=roster.tree, voices=roster.powers, floor=floor))


def _count_by_shares(chunk: Votes, tree: CliqueTree, voices: np.ndarray, floor: np.ndarray) -> Counts:
    shares = tally(chunk, tree, voices) + floor[:, None]
    return count_shares(chunk, tree, shares / shares.sum(axis=0), whole=True)
