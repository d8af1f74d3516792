"""Fitting the latent class model, with its dependencies repaired, and putting it to the test."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pgmws.model.fit import Problem
from pgmws.model.statistics import Counts, expected_counts
from pgmws.selection import checks
from pgmws.selection.census import BROAD_COVERAGE, MARGIN, RULE_SET_SHARE, Census
from pgmws.selection.dependence import exponents, find_copies, find_dependence
from pgmws.selection.hints import Hints
from pgmws.selection.latent import LatentModel, Solution
from pgmws.selection.pairs import Pairs
from pgmws.selection.vote import weighted_vote

# Rules fire together for many reasons besides the label, so the burden of proof on them is the heaviest.
BURDEN_OF_PROOF = 5.0  # in log odds: 150 to 1, "very strong" on the scale of Kass and Raftery (1995)
UNOPPOSED_BURDEN = 1.0  # where all votes are for one class, and a vote is a poor alternative
MAX_CLUSTERING = 1.1  # of the errors on a row; shared exponents alone leave a few percent
MAX_MISFIT = 0.1  # unexplained correlation, as a share of all, that no margin of proof excuses
MIN_SOURCES = 2.5  # accuracies are identified by three independent LFs, and not by two


class Trial(NamedTuple):
    """A fitted model, and how it fared."""

    model: LatentModel
    solution: Solution
    dependence: np.ndarray  # between the compared LFs, as `find_dependence` gives it
    clustering: float
    contradicted: bool  # by the gold rows, after passing the other tests
    passed: bool


@dataclass(frozen=True, eq=False)
class Study:
    """One set of votes, with the statistics that every candidate model shares."""

    problem: Problem
    hints: Hints
    census: Census

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs.observe(self.problem.source, self.census)

    @cached_property
    def declared(self) -> np.ndarray:
        """The pairs that the user's graph connects; the clique tables model them."""
        component = self.problem.tree.component_of_lf[self.pairs.lfs]
        return (component[:, None] == component) & ~np.eye(len(component), dtype=bool)

    @cached_property
    def copies(self) -> np.ndarray:
        return find_copies(self.pairs) * ~self.declared * self.hints.learn_edges

    @cached_property
    def vote_weights(self) -> np.ndarray:
        """What each LF counts for in a vote, where copies and declared dependents share one voice."""
        return exponents(self.pairs, self.copies + self.declared * np.maximum(self.pairs.kappa, 0))

    @cached_property
    def rule_share(self) -> float:
        return float(self.vote_weights[self.census.rules].sum() / self.vote_weights.sum())

    def model(self, dependence: np.ndarray, selective: np.ndarray) -> LatentModel:
        powers, problem = exponents(self.pairs, dependence), self.problem
        return LatentModel(
            self.census, problem.tree, powers, selective, self.hints.prior_accuracy, problem.balance
        )

    def best_trial(self) -> Trial:
        """Return the simplest account of the abstentions that passes, or else the first one tried."""
        census, abstention = self.census, self.hints.abstention
        active = ~census.inert
        first = self._try(census.rules if abstention == "auto" else active & (abstention == "evidence"))
        if abstention == "auto" and self._voters_may_select(first):
            other = self._try(active)
            skipped, powers = self.declared | (other.dependence > 0), other.model.exponents
            coverage = checks.coverage_misfit(self.pairs, other.solution.params, skipped, powers)
            if other.passed and (not first.passed or coverage.log_odds > -BURDEN_OF_PROOF):
                return other
        if not first.passed and first.model.selective.any() and self._too_many_rows_are_silent():
            other = self._try(first.model.selective, gated=True)
            if other.passed:
                return other
        return first

    def _too_many_rows_are_silent(self) -> bool:
        census = self.census
        by_chance = census.n_rows * np.prod((census.counts[:, 0] / census.n_rows) ** self.vote_weights)
        return bool(census.n_silent > by_chance + MARGIN * np.sqrt(by_chance))

    def _voters_may_select(self, trial: Trial) -> bool:
        """Whether reading the voters' silence as evidence is worth a second fit."""
        census = self.census
        sometimes = census.voters & (census.counts[:, 0] > 0)
        if not sometimes.any() or census.n_votes[sometimes].mean() < BROAD_COVERAGE * census.n_rows:
            return False  # a crowd, whose workers never saw most rows
        return checks.coverage_follows_class(trial.model, trial.solution.counts)

    def _try(self, selective: np.ndarray, *, gated: bool = False) -> Trial:
        problem, pairs, dependence = self.problem, self.pairs, self.copies
        if (selective != pairs.selective).any():
            pairs = replace(pairs, selective=selective)
        if self.hints.learn_edges and not gated:  # a gate makes all pairs look dependent
            dependence = dependence + find_dependence(pairs, self.declared | (self.copies > 0))
        model = replace(self.model(dependence, selective), gated=gated)
        if problem.start is None:
            first = weighted_vote(
                self.census, problem.tree, model.exponents, self.hints.prior_accuracy, problem.balance
            )
        else:
            first = model.evidence(problem.start)
        solution = model.fit(problem.source, problem.source.sum(partial(expected_counts, evidence=first)))
        if not problem.source.has_gold and (order := model.relabelling(solution)) is not None:
            counts = solution.counts
            solution = model.fit(problem.source, Counts(counts.classes[order], counts.patterns[:, order]))
        if gated:
            pairs = replace(pairs, n_rows=solution.counts.n_rows)
        clustering = checks.error_clustering(problem.source, model, solution)
        misfit = checks.vote_misfit(pairs, solution.params, self.declared | (dependence > 0), model.exponents)
        needed = self._burden(repaired=bool((dependence > self.copies).any()))
        fits = misfit.log_odds >= needed and misfit.share < MAX_MISFIT and clustering < MAX_CLUSTERING
        passed = bool(fits and model.exponents.sum() > MIN_SOURCES)
        contradicted = passed and checks.gold_contradicts(problem.source, solution.evidence)
        return Trial(model, solution, dependence, clustering, bool(contradicted), passed and not contradicted)

    def _burden(self, repaired: bool) -> float:
        """Return the log odds that a model needs: rules must prove it, and voters need only not refute it."""
        if self.rule_share < RULE_SET_SHARE:
            return 0.0 if repaired else -BURDEN_OF_PROOF
        opposed = np.count_nonzero(self.vote_weights @ self.census.counts[:, 1:]) > 1
        return BURDEN_OF_PROOF * self.rule_share if opposed else UNOPPOSED_BURDEN
