"""Fitting the latent class model, with its dependencies repaired, and putting it to the test."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import networkx as nx
import numpy as np

from pgmws.model.fit import Problem, require_votes
from pgmws.model.params import Params
from pgmws.model.statistics import Counts, expected_counts
from pgmws.selection import checks
from pgmws.selection.census import BROAD_COVERAGE, RULE_SET_SHARE, Census
from pgmws.selection.dependence import confirm_dependence, exponents, find_copies, find_dependence
from pgmws.selection.gate import GatedModel, gate_members
from pgmws.selection.hints import Hints
from pgmws.selection.latent import TRIAL_TOLERANCE, LatentModel, Solution
from pgmws.selection.pairs import Pairs
from pgmws.selection.vote import weighted_vote

# Rules fire together for many reasons besides the label, so the burden of proof on them is the heaviest.
BURDEN_OF_PROOF = 5.0  # in log odds: 150 to 1, "very strong" on the scale of Kass and Raftery (1995)
MAX_CLUSTERING = 1.1  # of the errors on a row; shared exponents alone leave a few percent
MAX_MISFIT = 0.1  # unexplained correlation, as a share of all, that no margin of proof excuses
MIN_SOURCES = 2.5  # accuracies are identified by three independent LFs, and not by two


class Trial(NamedTuple):
    """A fitted model, and how it fared."""

    model: LatentModel
    solution: Solution
    dependence: np.ndarray  # between the compared LFs, as `find_dependence` gives it
    misfit: checks.Misfit
    clustering: float
    contradicted: bool  # by the gold rows, after passing the other tests
    passed: bool


@dataclass(frozen=True, eq=False)
class Study:
    """One set of votes, with the statistics that every candidate model shares."""

    problem: Problem
    hints: Hints
    census: Census
    pairs: Pairs
    stated: np.ndarray  # the dependence along the user's edges, as `confirm_dependence` gives it

    @classmethod
    def begin(cls, problem: Problem, hints: Hints) -> Study:
        """Take the census and the pairs. No clique has a table yet."""
        problem = problem.on_edges(())
        census = Census.take(problem.source, problem.tree)
        require_votes(census.counts)
        pairs = Pairs.observe(problem.source, census)
        stated = np.broadcast_to(pairs.columns.dtype(0), (len(pairs.lfs),) * 2)
        if not nx.is_empty(problem.graph):
            stated = confirm_dependence(pairs, nx.to_numpy_array(problem.graph, pairs.names, weight=None) > 0)
        return cls(problem, hints, census, pairs, stated)

    def tabulated(self) -> Study:
        """Return the study in which the stated dependencies have clique tables."""
        names = self.pairs.names
        return replace(
            self, problem=self.problem.on_edges((names[a], names[b]) for a, b in np.argwhere(self.stated))
        )

    @cached_property
    def declared(self) -> np.ndarray:
        """The pairs that the clique tables model."""
        component = self.problem.tree.component_of_lf[self.pairs.lfs]
        return (component[:, None] == component) & ~np.eye(len(component), dtype=bool)

    @cached_property
    def copies(self) -> np.ndarray:
        """The pairs that share their weight under any model: copies, and stated pairs without a table."""
        return np.maximum(find_copies(self.pairs) * self.hints.learn_edges, self.stated) * ~self.declared

    @cached_property
    def known(self) -> np.ndarray:
        """The pairs that are dependent under any model."""
        return self.declared | (self.copies > 0)

    @cached_property
    def vote_weights(self) -> np.ndarray:
        """What each LF counts for in a vote, where copies and stated dependents share one voice."""
        return exponents(self.pairs, np.maximum(self.copies, self.stated))

    @cached_property
    def rule_share(self) -> float:
        weights = self.vote_weights
        return float(weights[self.census.rules].sum() / weights.sum())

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
        return self._gated_trial(first) or first

    def _gated_trial(self, plain: Trial) -> Trial | None:
        """Return the model with closed rows, if it explains meetings of LFs that the `plain` one cannot.

        A plain model may pass on gated votes, by giving the closed rows to one class or calling the gate a
        group of copies. Their exponents differ, so the two are compared on the pairs and not by likelihood.
        """
        pairs, selective = self.pairs, plain.model.selective
        if (
            not selective.any()
            or checks.rules_exclude_each_other(pairs, self.known)
            or not checks.meetings_unexplained(pairs, plain.solution.params, self.known)
        ):
            return None
        model = GatedModel(**vars(self.model(self.copies, selective)))
        if (members := self._closed_lfs(model)) is None:
            return None
        gated = self._test(replace(model, members=members), self.copies)
        if not gated.passed or (plain.passed and gated.misfit.log_odds <= plain.misfit.log_odds):
            return None
        return None if checks.meetings_unexplained(pairs, gated.solution.mixture, self.known) else gated

    def _closed_lfs(self, model: GatedModel) -> np.ndarray | None:
        """Return the LFs that a gate would close, unless not even this pliable model fits."""
        mixture = self._fit(model).mixture
        fits = self._misfit(model, mixture, self.copies).share < MAX_MISFIT
        return gate_members(mixture) if fits else None

    def _voters_may_select(self, trial: Trial) -> bool:
        """Whether reading the voters' silence as evidence is worth a second fit."""
        census = self.census
        sometimes = census.voters & (census.counts[:, 0] > 0)
        if not sometimes.any() or census.n_votes[sometimes].mean() < BROAD_COVERAGE * census.n_rows:
            return False  # a crowd, whose workers never saw most rows
        if not trial.passed and trial.clustering < MAX_CLUSTERING:
            return True  # the trouble lies in pairs, as with copies that say little except by their silence
        return checks.coverage_follows_class(trial.model, trial.solution.counts)

    def _observing(self, selective: np.ndarray) -> Pairs:
        same = (selective == self.pairs.selective).all()
        return self.pairs if same else replace(self.pairs, selective=selective)

    def _try(self, selective: np.ndarray) -> Trial:
        dependence = self.copies
        if self.hints.learn_edges:
            dependence = dependence + find_dependence(self._observing(selective), self.known)
        return self._test(self.model(dependence, selective), dependence)

    def _test(self, model: LatentModel, dependence: np.ndarray) -> Trial:
        problem, solution = self.problem, self._fit(model)
        clustering = checks.error_clustering(problem.source, model, solution)
        misfit = self._misfit(model, solution.mixture, dependence)
        needed = self._burden(model, solution, dependence)
        fits = misfit.log_odds >= needed and misfit.share < MAX_MISFIT and clustering < MAX_CLUSTERING
        passed = bool(fits and model.exponents.sum() > MIN_SOURCES)
        contradicted = passed and checks.gold_contradicts(problem.source, solution.evidence)
        return Trial(
            model, solution, dependence, misfit, clustering, bool(contradicted), passed and not contradicted
        )

    def _fit(self, model: LatentModel) -> Solution:
        source = self.problem.source
        solution = model.fit(source, model.hidden_counts(self._first_counts(model)), TRIAL_TOLERANCE)
        if source.has_gold or (order := model.relabelling(solution)) is None:
            return solution
        counts = solution.counts
        relabelled = Counts(counts.classes[order], counts.patterns[:, order])
        return model.fit(source, model.hidden_counts(relabelled), TRIAL_TOLERANCE)

    def _misfit(self, model: LatentModel, params: Params, dependence: np.ndarray) -> checks.Misfit:
        pairs = self._observing(model.selective)
        return checks.vote_misfit(pairs, params, self.declared | (dependence > 0), model.exponents)

    def _first_counts(self, model: LatentModel) -> Counts:
        problem, accuracy = self.problem, self.hints.prior_accuracy
        if problem.start is None:
            first = weighted_vote(self.census, problem.tree, model.exponents, accuracy, problem.balance)
        else:
            first = model.evidence(problem.start)
        return problem.source.sum(partial(expected_counts, evidence=first))

    def _burden(self, model: LatentModel, solution: Solution, dependence: np.ndarray) -> float:
        """Return the log odds that a model needs: rules must prove it, and voters need only not refute it."""
        if isinstance(model, GatedModel):
            return BURDEN_OF_PROOF
        repaired = np.count_nonzero((dependence > self.copies).any(axis=1))
        if self.rule_share < RULE_SET_SHARE:  # each LF that needed repair loses the benefit of the doubt
            return -BURDEN_OF_PROOF * (1 - repaired / max(len(dependence), 1))
        # A few rules have too few pairs to reach any odds, so they are asked for a flawless record instead.
        if (
            not repaired
            and checks.all_corroborate(self.pairs, self.known)
            and not checks.meetings_unexplained(self.pairs, solution.params, self.known)
        ):
            return 0.0
        return BURDEN_OF_PROOF * self.rule_share
