"""The latent class model, and its fit by accelerated EM."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pgmws.data.sources import Source
from pgmws.graph import CliqueTree
from pgmws.model.inference import Evidence
from pgmws.model.params import TINY, Params
from pgmws.model.statistics import Counts, expected_counts
from pgmws.selection.census import Census
from pgmws.selection.shrinkage import ACCURACY_VOTES, Rules, Voters
from pgmws.selection.squarem import Path

BALANCE_ROWS = 5.0  # for each class, the weight of the prior that classes are equally common
CLIQUE_ROWS = 8.0  # for each class, the weight of the prior that a clique's members are independent
# How far the counts may be from where EM is heading, in units of their sampling error.
FINAL_TOLERANCE = 0.03
TRIAL_TOLERANCE = 0.4  # for a model that is only to be tested: a sixth of its chi-square noise
MAX_CYCLES = 15  # of three passes each
_LEAST_EDGE = 0.1  # votes beyond chance; less shows no direction, as when all rows are of one class
_MAX_LEAP = 16.0  # plain steps that one extrapolation may stand for


class Solution(NamedTuple):
    """Where EM stopped."""

    params: Params
    evidence: Evidence
    counts: Counts
    distance: float  # from the fixed point, in sampling errors
    ahead: Counts | None  # where to go on from, if that is worth while
    mixture: Params  # by every hidden state: the same as `params`, unless there is a gate


@dataclass(frozen=True, eq=False)
class LatentModel:
    """The assumptions under which tables are estimated and then read as evidence.

    Attributes
    ----------
    census : Census
    tree : CliqueTree
    exponents : ndarray of shape (m,)
        The power of each LF's likelihood.
    selective : ndarray of shape (m,)
        Whether the LF's abstentions may depend on the class.
    accuracies : ndarray of shape (m,)
        The user's prior accuracies, or NaN.
    class_balance : ndarray of shape (k,), optional
    learns_spread : bool
        Whether to estimate how far the voters' accuracies differ, which presumes independent errors.
    """

    census: Census
    tree: CliqueTree
    exponents: np.ndarray
    selective: np.ndarray
    accuracies: np.ndarray
    class_balance: np.ndarray | None
    learns_spread: bool = True

    def hidden_counts(self, counts: Counts) -> Counts:
        """Turn counts by class into counts by hidden state, from which `fit` starts."""
        return counts

    def fit(self, source: Source, counts: Counts, tolerance: float, tether: float = 0.0) -> Solution:
        """Run EM from `counts`, which keep the share `tether` of every E-step.

        After every two steps the counts leap ahead along their `Path`, and a third steadies them.
        """
        anchor = counts if tether else None
        sampling_error = np.sqrt(self.census.n_votes.sum())  # about sqrt(n) in each LF's counts

        def step(before: Counts) -> Counts:
            moved = self._expect(source, before)
            for values, start in zip(moved[:2], anchor or (), strict=False):
                values += tether * (start - values)
            return moved

        def look_ahead(before: Counts) -> tuple[Counts, float, Counts]:
            now = step(middle := step(before))
            path = Path(before, middle, now, self._step_weights)
            leap = min(max(path.steps_to_go, 1), _MAX_LEAP)
            return now, leap * path.last_step / sampling_error, path.ahead(leap)

        for _ in range(MAX_CYCLES):
            counts, distance, ahead = look_ahead(counts)
            if distance < tolerance:
                return self._solution(counts, distance, ahead if distance > FINAL_TOLERANCE else None)
            counts = step(ahead)
            del ahead
        return self._solution(counts, distance, None)

    def finish(self, source: Source, solution: Solution) -> Solution:
        """Go on from a solution that was close enough to be tested, to one that may predict."""
        if solution.ahead is None:
            return solution
        return self.fit(source, self._expect(source, solution.ahead), FINAL_TOLERANCE)

    def relabelling(self, solution: Solution) -> np.ndarray | None:
        """Return an order of the classes in which most LFs beat chance, if most do not as it is.

        The likelihood is blind to that order. Each LF has one voice, so a busy contrarian does not settle it.
        """
        census, counts = self.census, solution.counts
        votes = self.tree.marginalize(counts.patterns)[:, 1:]
        surplus = votes - census.counts[:, 1:, None] * counts.classes / counts.n_rows
        edge = np.einsum("jvy,vy->j", surplus, census.schema.ballots[1:])
        if self.exponents @ (np.sign(edge) * (np.abs(edge) > _LEAST_EDGE)) >= 0:
            return None
        from scipy.optimize import linear_sum_assignment

        lift = np.tensordot(self.exponents / (census.n_votes + ACCURACY_VOTES), surplus, 1)
        return linear_sum_assignment(census.schema.ballots[1:].T @ lift, maximize=True)[1]

    def estimate(self, counts: Counts) -> Params:
        """The M-step."""
        tree, classes = self.tree, counts.classes
        by_lf = tree.marginalize(counts.patterns)
        marginals = self._state_shares.repeat(len(classes), axis=2)
        if len(rules := self._rule_positions):
            state = self.census.usual_state[rules]
            rates = self._rules.rates(by_lf[rules, state].T, classes).T
            marginals[rules, state], marginals[rules, 0] = rates, 1 - rates
        if len(voters := self._voter_positions):
            votes = by_lf[:, 1:].transpose(1, 2, 0).take(voters, axis=2)
            coverage = self._coverage(votes, classes)
            tables = self._voters.confusions(votes)
            tables *= coverage
            marginals[voters, 1:], marginals[voters, 0] = tables.transpose(2, 0, 1), 1 - coverage.T

        tables = tree.product(marginals)
        if tree.n_lone < len(tree.cliques):
            linked = tree.by_kind(tables)[1]
            linked[...] = tree.by_kind(counts.patterns)[1] + CLIQUE_ROWS * linked
        balance = classes + BALANCE_ROWS if self.class_balance is None else self.class_balance
        return Params.from_weights(self.census.schema, tree, balance, tables)

    def _coverage(self, votes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return P(a voter votes | Y), shape (k or 1, n_voters)."""
        voters = self._voter_positions
        coverage = self.census.n_votes[None, voters] / classes.sum()
        if (selective := self.selective[voters]).any():
            by_class = (votes.sum(axis=0) + ACCURACY_VOTES) / (classes[:, None] + ACCURACY_VOTES / coverage)
            coverage = np.where(selective, by_class, coverage)
        return np.minimum(coverage, 1 - 1e-12)

    def evidence(self, params: Params) -> Evidence:
        """Return the log likelihoods, each raised to its exponent and given who abstained at random."""
        tree, conditionals = self.tree, params.conditionals()
        for c in range(tree.n_lone, len(tree.cliques)):
            table = conditionals[tree.offsets[c] : tree.offsets[c + 1]].reshape(params.table(c).shape)
            total = table
            for axis, j in list(enumerate(tree.cliques[c]))[tree.n_shared[c] :]:
                if self.selective[j]:
                    total = total.sum(axis=axis, keepdims=True)
                else:
                    total = np.add.reduceat(total, [0, 1], axis).repeat([1, tree.n_states - 1], axis)
            table /= total
        terms = np.log(conditionals, out=conditionals)
        terms *= self._pattern_exponents
        return Evidence(tree, np.log(np.maximum(params.class_balance, TINY)), terms)

    def _expect(self, source: Source, counts: Counts) -> Counts:
        """An M-step and an E-step."""
        return source.sum(partial(expected_counts, evidence=self._next_evidence(counts), likelihood=False))

    def _next_evidence(self, counts: Counts) -> Evidence:
        return self.evidence(self.estimate(counts))

    def _solution(self, counts: Counts, distance: float, ahead: Counts | None) -> Solution:
        params = self.estimate(counts)
        return Solution(params, self.evidence(params), counts, distance, ahead, params)

    @cached_property
    def _pattern_exponents(self) -> np.ndarray:
        tree = self.tree
        by_clique = np.array([self.exponents[list(clique)].mean() for clique in tree.cliques[tree.n_lone :]])
        lone = self.exponents[[clique[0] for clique in tree.cliques[: tree.n_lone]]]
        return np.concatenate([lone, by_clique])[tree.clique_of_pattern, None]

    @cached_property
    def _step_weights(self) -> np.ndarray:
        """Votes measure a step. Silence would count the same rows again for each LF."""
        weights = self._pattern_exponents[:, 0].copy()
        weights[self.tree.offsets[:-1]] = 0
        return weights

    @cached_property
    def _state_shares(self) -> np.ndarray:
        return self.census.counts[..., None] / self.census.n_rows + 1e-12

    @cached_property
    def _rule_positions(self) -> np.ndarray:
        return np.flatnonzero(self.census.rules & self.selective)

    @cached_property
    def _voter_positions(self) -> np.ndarray:
        return np.flatnonzero(~self.census.inert & ~(self.census.rules & self.selective))

    @cached_property
    def _rules(self) -> Rules:
        census, rules = self.census, self._rule_positions
        named = np.ascontiguousarray(census.schema.support[census.usual_state[rules]].T)
        return Rules(census.n_votes[rules] / census.n_rows, census.n_rows, named, self.accuracies[rules])

    @cached_property
    def _voters(self) -> Voters:
        voters, right = self._voter_positions, self.census.schema.support[1:].astype(float)
        return Voters(right, self.exponents[voters], self.accuracies[voters], self.learns_spread)
