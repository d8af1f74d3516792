"""Fitting the latent class model, with its dependencies repaired, and putting it to the test."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pgmws.model.fit import Problem
from pgmws.model.statistics import expected_counts
from pgmws.selection import checks
from pgmws.selection.census import Census
from pgmws.selection.dependence import exponents, find_copies, find_dependence
from pgmws.selection.hints import Hints
from pgmws.selection.latent import LatentModel, Solution
from pgmws.selection.pairs import Pairs
from pgmws.selection.vote import weighted_vote

# Rules fire together for many reasons besides the label, so where they make up this share of the LFs
# the model must prove itself. Among voters it stands until it is refuted.
RULE_SET_SHARE = 0.25
BURDEN_OF_PROOF = 5.0  # in log odds: 150 to 1, "very strong" on the scale of Kass and Raftery (1995)
MAX_CLUSTERING = 1.05  # of the errors on a row; less does not move a probability by a point
MIN_SOURCES = 2.5  # accuracies are identified by three independent LFs, and not by two


class Trial(NamedTuple):
    """A fitted model, and how it fared."""

    model: LatentModel
    solution: Solution
    dependence: np.ndarray  # between the compared LFs, as `find_dependence` gives it
    clustering: float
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
        """Take a voter's silence as missing data, unless a model that reads it as evidence passes."""
        active, abstention = ~self.census.inert, self.hints.abstention
        trial = self._try(self.census.rules if abstention == "auto" else active & (abstention == "evidence"))
        # Selective voters cluster their errors a little, and far less than hard rows do.
        hopeful = abstention == "auto" and trial.clustering < MAX_CLUSTERING**2
        if hopeful and checks.coverage_follows_class(trial.model, trial.solution.counts):
            other = self._try(active)
            skipped, powers = self.declared | (other.dependence > 0), other.model.exponents
            if (
                other.passed
                and checks.coverage_misfit(self.pairs, other.solution.params, skipped, powers).log_odds > 0
            ):
                return other
        return trial

    def _try(self, selective: np.ndarray) -> Trial:
        problem, pairs, dependence = self.problem, self.pairs, self.copies
        if (selective != pairs.selective).any():
            pairs = replace(pairs, selective=selective)
        if self.hints.learn_edges:
            dependence = dependence + find_dependence(pairs, self.declared | (self.copies > 0))
        model = self.model(dependence, selective)
        if problem.start is None:
            first = weighted_vote(self.census, problem.tree, model.exponents, self.hints.prior_accuracy)
        else:
            first = model.evidence(problem.start)
        solution = model.fit(problem.source, problem.source.sum(partial(expected_counts, evidence=first)))
        clustering = checks.error_clustering(problem.source, model, solution)
        misfit = checks.vote_misfit(pairs, solution.params, self.declared | (dependence > 0), model.exponents)
        needed = BURDEN_OF_PROOF if self.rule_share >= RULE_SET_SHARE else -BURDEN_OF_PROOF
        passed = (
            misfit.log_odds > needed and clustering < MAX_CLUSTERING and model.exponents.sum() > MIN_SOURCES
        )
        return Trial(model, solution, dependence, clustering, bool(passed))
