"""Mean-field variational Bayes for classifier combination: Dirichlet tables over hidden subtypes of each class."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import digamma, gammaln

from pgmws.data.chunked import Source
from pgmws.data.schema import Schema
from pgmws.graph import CliqueTree, group_sums
from pgmws.model.em import EMResult, run_em
from pgmws.model.inference import Evidence
from pgmws.model.params import TINY
from pgmws.model.statistics import count_expected

_EXTINCT_ROWS = 1e-6  # a subtype this empty never recovers under a sparse prior, so it leaves the sums


class SubtypeCounts(NamedTuple):
    """The counts behind the variational posterior, with a column for each living subtype."""

    classes: np.ndarray
    patterns: np.ndarray
    class_of_subtype: np.ndarray
    log_likelihood: float = 0.0

    @property
    def n_rows(self) -> float:
        return float(self.classes.sum())


@dataclass(frozen=True, eq=False)
class DirichletModel:
    """P(y) P(subtype | y) prod_C P(new votes of clique C | its separator's votes, who votes, y, subtype).

    Attributes
    ----------
    schema, tree
    missing : ndarray of bool, shape (m,)
        The LFs whose abstentions are left out.
    right, wrong : float
        One LF's imaginary votes for the hidden class, and for each other state.
    class_prior : ndarray of shape (k,)
        Imaginary rows of each class.
    balance : ndarray of shape (k,), or None
        A known class balance, which takes the place of `class_prior`.
    n_subtypes : int
    concentration : float
        Imaginary rows that the subtypes of one class share.
    varying : ndarray of bool, shape (n_patterns, 1), or True for all
        The patterns of the cliques that count. One that never varies would favour the largest subtype.
    """

    schema: Schema
    tree: CliqueTree
    missing: np.ndarray
    right: float
    wrong: float
    class_prior: np.ndarray
    balance: np.ndarray | None
    n_subtypes: int = 1
    concentration: float = 1.0
    varying: np.ndarray | bool = True

    def fit(
        self, source: Source, start: SubtypeCounts | EMResult, *, tol: float, max_passes: int
    ) -> EMResult:
        """Update tables and rows in turn. The objective is the evidence lower bound."""

        def expect(model: tuple[Evidence, float]) -> SubtypeCounts:
            evidence: Any = model[0]
            rows, patterns, log_likelihood = count_expected(source, evidence)
            by_class = np.bincount(evidence.classes, rows)[evidence.classes]
            alive = rows >= np.minimum(_EXTINCT_ROWS, by_class / (2 * self.n_subtypes))
            return SubtypeCounts(rows[alive], patterns[:, alive], evidence.classes[alive], log_likelihood)

        return run_em(
            start,
            self.expectations,
            expect,
            log_prior=lambda model: -model[1],
            tol=tol,
            max_passes=max_passes,
            accelerate=False,  # the columns change as subtypes die out
        )

    def expectations(self, counts: SubtypeCounts) -> tuple[Evidence, float]:
        """Return the expected log parameters, and the divergence of their posterior from the prior."""
        k, classes, rows = self.schema.n_classes, counts.class_of_subtype, counts.classes
        summer, group = self._distributions
        prior, prior_constant = self._table_prior
        cells = counts.patterns * self.varying + prior[:, classes]
        totals = summer @ cells
        terms = (digamma(cells) - digamma(totals).take(group, axis=0)) * self.varying
        divergence = np.vdot(counts.patterns, terms) + prior_constant[classes].sum()
        divergence += gammaln(totals).sum() - gammaln(cells).sum()

        by_class, each = np.bincount(classes, rows, k), self.concentration / self.n_subtypes
        log_shares = digamma(rows + each) - digamma(by_class + self.concentration)[classes]
        divergence += rows @ log_shares + _log_rising(self.concentration, by_class) - _log_rising(each, rows)
        if self.balance is None:
            total = self.class_prior.sum()
            log_balance = digamma(by_class + self.class_prior) - digamma(by_class.sum() + total)
            divergence += by_class @ log_balance + _log_rising(total, by_class.sum())
            divergence -= _log_rising(self.class_prior, by_class)
        else:
            log_balance = np.log(np.maximum(self.balance, TINY))
        return Evidence(self.tree, log_shares + log_balance[classes], terms, classes), float(divergence)

    @cached_property
    def _new_members(self) -> tuple[np.ndarray, ...]:
        """The pattern, state and place value of each member outside the separator, and if it is left out."""
        tree, (pattern, lf, state) = self.tree, self.tree.members
        new = tree.clique_of_pattern[pattern] == tree.home_of_lf[lf]
        return pattern[new], state[new], tree.place_values[new], self.missing[lf[new]]

    @cached_property
    def _distributions(self) -> tuple[sparse.csr_array, np.ndarray]:
        """Group the patterns that one Dirichlet spans: they differ only in what the new members vote."""
        pattern, state, place, missing = self._new_members
        to_leader = np.bincount(pattern, (state - (missing & (state > 0))) * place)
        _, group = np.unique(np.arange(self.tree.n_patterns) - to_leader, return_inverse=True)
        return group_sums(group), group

    @cached_property
    def _table_prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The prior's counts, those of independent LFs with one LF's weight, and its log normaliser by class."""
        pattern, state, *_ = self._new_members
        votes = np.where(self.schema.support, self.right, self.wrong)
        summer, group = self._distributions
        prior = np.exp(group_sums(pattern) @ np.log(votes)[state])
        prior *= votes[1:].sum(axis=0) / (summer @ prior).take(group, axis=0)
        return prior, gammaln(prior).sum(axis=0) - gammaln(summer @ prior).sum(axis=0)


def _log_rising(prior: float | np.ndarray, counts: np.ndarray) -> float:
    return float((gammaln(prior + counts) - gammaln(prior)).sum())
