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
from pgmws.selection.shrinkage import ACCURACY_VOTES, confusions, rule_rates

BALANCE_ROWS = 5.0  # for each class, the weight of the prior that classes are equally common
CLIQUE_ROWS = 8.0  # for each class, the weight of the prior that a clique's members are independent
TOLERANCE = 0.03  # of a step in the counts, in units of their sampling error
MAX_CYCLES = 15  # of three passes each
_MAX_LEAP = 16.0  # plain steps that one extrapolation may stand for


class Solution(NamedTuple):
    """Where EM stopped."""

    params: Params
    evidence: Evidence
    counts: Counts
    converged: bool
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

    def fit(self, source: Source, counts: Counts, tether: float = 0.0) -> Solution:
        """Run EM from `counts`, which keep the share `tether` of every E-step.

        Every third step extrapolates along the last two (SQUAREM; Varadhan and Roland, 2008).
        """
        start = _flat(counts)
        # Counts of n rows have a sampling error of about sqrt(n) for each LF.
        small = TOLERANCE * np.sqrt(self.census.n_votes.sum())

        def step(flat: np.ndarray) -> np.ndarray:
            moved = _flat(self._expect(source, _unflat(flat)))
            return moved + tether * (start - moved) if tether else moved

        def look_ahead(before: np.ndarray) -> tuple[np.ndarray, bool]:
            middle = step(before)
            now = step(middle)
            change, bend = middle - before, now - 2 * middle + before
            leap = np.clip(self._norm(change) / max(self._norm(bend), TINY), 1, _MAX_LEAP)
            if leap * self._norm(now - middle) < small:
                return now, True
            return np.maximum(before + 2 * leap * change + leap**2 * bend, now / 4), False

        now = start
        for _ in range(MAX_CYCLES):
            now, converged = look_ahead(now)
            if converged:
                break
            now = step(now)
        return self._solution(_unflat(now), converged)

    def relabelling(self, solution: Solution) -> np.ndarray | None:
        """Return an order of the classes in which most LFs beat chance, if most do not as it is.

        The likelihood is blind to that order. Each LF has one voice, so a busy contrarian does not settle it.
        """
        census, counts = self.census, solution.counts
        votes = self.tree.marginalize(counts.patterns)[:, 1:]
        surplus = votes - census.counts[:, 1:, None] * counts.classes / counts.n_rows
        edge = np.einsum("jvy,vy->j", surplus, census.schema.ballots[1:])
        if self.exponents @ np.sign(edge) >= 0:
            return None
        from scipy.optimize import linear_sum_assignment

        lift = np.tensordot(self.exponents / (census.n_votes + ACCURACY_VOTES), surplus, 1)
        return linear_sum_assignment(census.schema.ballots[1:].T @ lift, maximize=True)[1]

    def estimate(self, counts: Counts) -> Params:
        """The M-step."""
        census, tree, schema = self.census, self.tree, self.census.schema
        by_lf, classes = tree.marginalize(counts.patterns), counts.classes
        marginals = np.repeat(census.counts[..., None] / census.n_rows + 1e-12, schema.n_classes, axis=2)

        rules = np.flatnonzero(census.rules & self.selective)
        if len(rules):
            state = census.usual_state[rules]
            rates = rule_rates(by_lf[rules, state], classes, schema.support[state], self.accuracies[rules])
            marginals[rules, state], marginals[rules, 0] = rates, 1 - rates

        voters = np.flatnonzero(~census.inert & ~(census.rules & self.selective))
        if len(voters):
            votes = by_lf[voters, 1:]
            coverage = (census.n_votes[voters] / classes.sum())[:, None]
            if self.selective[voters].any():
                by_class = (votes.sum(axis=1) + ACCURACY_VOTES) / (classes + ACCURACY_VOTES / coverage)
                coverage = np.where(self.selective[voters, None], by_class, coverage)
            coverage = np.minimum(coverage, 1 - 1e-12)
            weights, stated = self.exponents[voters], self.accuracies[voters]
            tables = confusions(votes, schema.support[1:], weights, stated, learn_spread=self.learns_spread)
            marginals[voters, 1:], marginals[voters, 0] = tables * coverage[:, None], 1 - coverage

        tables, shared = tree.product(marginals), slice(tree.offsets[tree.n_lone], None)
        tables[shared] = counts.patterns[shared] + CLIQUE_ROWS * tables[shared]
        balance = classes + BALANCE_ROWS if self.class_balance is None else self.class_balance
        return Params.from_weights(schema, tree, balance, tables)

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
        terms = np.log(conditionals)
        terms *= self._pattern_exponents
        return Evidence(tree, np.log(np.maximum(params.class_balance, TINY)), terms)

    def _expect(self, source: Source, counts: Counts) -> Counts:
        """An M-step and an E-step."""
        return source.sum(partial(expected_counts, evidence=self.evidence(self.estimate(counts))))

    def _solution(self, counts: Counts, converged: bool) -> Solution:
        params = self.estimate(counts)
        return Solution(params, self.evidence(params), counts, converged, params)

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
        return np.concatenate([[1.0], weights])

    def _norm(self, flat: np.ndarray) -> float:
        return float(np.sqrt(self._step_weights @ np.einsum("py,py->p", flat, flat)))


def _flat(counts: Counts) -> np.ndarray:
    return np.vstack([counts.classes, counts.patterns])


def _unflat(flat: np.ndarray) -> Counts:
    return Counts(flat[0], flat[1:])
