"""The learner behind ``graph="auto"``: only the dependencies that make a label model count evidence twice."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import networkx as nx
import numpy as np

from pgmws.model.sidedness import one_class_lfs
from pgmws.structure.base import CalibratedLearner
from pgmws.structure.residuals import Residuals, z_values
from pgmws.structure.score_test import settled_residuals
from pgmws.structure.survey import Survey
from pgmws.structure.thresholds import noise_level
from pgmws.structure.working_set import PenalisedLoss

_SMALLEST_EFFECT = 0.1  # a residual correlation; a weaker one overstates a pair's evidence by under a tenth
_LARGE_EFFECT = 0.3  # a residual correlation that no error in the estimated label would plausibly leave
_LARGEST_SHARE = 0.75  # of the LFs in one group; the others must be enough to tell the label by
_CONFIRMING_Z = 2.0  # for a pair that has already passed the strict test
_SHARED_BY_DESIGN = 1.5  # times the overlap of chance: LFs that were given the same rows
_THINNING_PASSES = 60  # which weights are zero is settled long before their values are
_THINNING_COVERAGE = 0.02  # thinning visits every cell, which rarer LFs would make fifty times their votes


class DoubleCounting(CalibratedLearner):
    """Find the pairs that repeat each other's votes: the score test screens, and the pseudo-likelihood thins.

    The other learners report any dependence. On real votes most of that is about *who* votes, such as
    workers who got the same batch. Modelling it spends parameters, lets the hidden class become the
    batch, and makes the labels worse.
    """

    def pair_scores(self, survey: Survey) -> np.ndarray:
        survey = replace(survey, source=survey.source.compact())
        one_class = one_class_lfs(survey.state_counts)
        level = noise_level(self.false_edge_rate, survey.schema.n_lfs, survey.n_rows)
        votes = survey.n_rows - survey.state_counts[:, 0]
        meet_by_chance = survey.overlap < _SHARED_BY_DESIGN * np.outer(votes, votes) / survey.n_rows
        # Sharing rows passes the screen by itself, so there the votes must pass as strict a test.
        least_z = np.where(meet_by_chance, _CONFIRMING_Z, level * np.sqrt(survey.n_rows))
        repeats = partial(_repeat_votes, survey=survey, one_class=one_class, least_z=least_z)

        def suspicion(residuals: Residuals) -> np.ndarray:
            # A group that has captured the hidden class shows it only in its shared silences.
            return residuals.scores * ((residuals.excess > 0) & (meet_by_chance | repeats(residuals)))

        residuals = settled_residuals(survey, level, ~one_class, suspicion)
        matters = (residuals.excess > 0) & (residuals.scores > max(level, _SMALLEST_EFFECT))
        pairs = np.triu(matters & repeats(residuals))
        linked = nx.Graph(np.argwhere(pairs).tolist())
        if not nx.cycle_basis(linked) or votes[list(linked)].mean() < _THINNING_COVERAGE * survey.n_rows:
            return _without_weak_majority(residuals.scores * pairs)
        # LFs that only share a neighbour look dependent too, until that neighbour is given.
        loss = PenalisedLoss(survey.source, residuals, ("similar",), level * np.sqrt(survey.n_rows))
        return _without_weak_majority(loss.thin(pairs, _THINNING_PASSES))


def _repeat_votes(
    residuals: Residuals, survey: Survey, one_class: np.ndarray, least_z: np.ndarray
) -> np.ndarray:
    """Return which pairs, on the rows where both vote, agree more often than the label explains."""
    params, same_vote = residuals.fit.model, survey.agreement - survey.silence
    votes = params.marginals[:, 1:] * np.sqrt(params.class_balance)
    each_vote, any_vote = votes.reshape(len(votes), -1), votes.sum(axis=1)
    rate = np.minimum(each_vote @ each_vote.T / (any_vote @ any_vote.T), 1)
    excess, variance = same_vote - survey.overlap * rate, survey.overlap * rate * (1 - rate)
    confirmed = (excess > 0) & (z_values(excess, variance, step=1) > least_z)
    # For two LFs that each name one class, voting together is itself the repetition.
    return np.where(one_class & one_class[:, None], same_vote > 0.5, confirmed)


def _without_weak_majority(scores: np.ndarray) -> np.ndarray:
    """Drop the weak edges that would put nearly all LFs in one group, whose common vote may be the label."""
    pairs, group = np.argwhere(scores > 0), np.arange(len(scores))
    kept = scores.copy()
    for a, b in pairs[np.argsort(-scores[tuple(pairs.T)], kind="stable")]:
        joined = (group == group[a]) | (group == group[b])
        if group[a] != group[b] and joined.mean() > _LARGEST_SHARE and scores[a, b] < _LARGE_EFFECT:
            kept[a, b] = 0
        else:
            group[joined] = group[a]
    return kept
