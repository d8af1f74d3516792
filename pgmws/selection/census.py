"""What kind of source each LF is, judged from how often it casts each vote."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import expit, gammaln

from pgmws.data.schema import Schema
from pgmws.data.sources import Source
from pgmws.graph import CliqueTree
from pgmws.model.statistics import pattern_counts

# From this share of one-sided LFs the set is one of rules. Below it, they are a crowd's lazy workers...
RULE_SET_SHARE = 0.15
# ...unless one votes on this share of the rows, enough for its silence to matter.
BROAD_COVERAGE = 0.1
MARGIN = 3.0  # standard errors, in every single test of the votes
_FEWEST_ROWS_FOR_CONSTANT = 10
_MIXTURE_STEPS = 20  # one parameter, which settles in about five


@dataclass(frozen=True, eq=False)
class Census:
    """The LFs, sorted into rules, voters and inert ones.

    A *rule* casts one vote or none, so all it says lies in when it fires. A *voter* chooses among
    votes. An *inert* LF does the same on every row and says nothing.

    Attributes
    ----------
    schema : Schema
    counts : ndarray of shape (m, n_states)
        The rows on which each LF is in each state; state 0 abstains.
    """

    schema: Schema
    counts: np.ndarray

    @classmethod
    def take(cls, source: Source, tree: CliqueTree) -> Census:
        """Count the votes, in one pass."""
        patterns = source.sum(partial(pattern_counts, tree=tree))
        counts = tree.marginalize(patterns[:, None])[..., 0]
        # Silence is counted by subtraction, which leaves rounding dust when rows have weights.
        return cls(source.schema, np.where(counts > 1e-12 * counts[0].sum(), counts, 0.0))

    @property
    def n_rows(self) -> float:
        return float(self.counts[0].sum())

    @cached_property
    def n_votes(self) -> np.ndarray:
        return self.counts[:, 1:].sum(axis=1)

    @cached_property
    def usual_state(self) -> np.ndarray:
        """Each LF's commonest vote; a rule's only one."""
        return 1 + self.counts[:, 1:].argmax(axis=1)

    @cached_property
    def inert(self) -> np.ndarray:
        fixed = np.count_nonzero(self.counts, axis=1) == 1
        # Constants count when there is nothing else, or when the few rows may well share a class.
        return self.n_votes == 0 if fixed.all() or self.n_rows < _FEWEST_ROWS_FOR_CONSTANT else fixed

    @cached_property
    def rules(self) -> np.ndarray:
        """A worker with three answers may be one-sided by chance, so the LFs are read as a mixture."""
        active = ~self.inert
        one_sided = active & (np.count_nonzero(self.counts[:, 1:], axis=1) == 1) & (self.counts[:, 0] > 0)
        if not one_sided.any():
            return one_sided
        # The chance that a voter repeats its first vote throughout, its habits drawn around the pooled ones.
        pooled = self.counts[active, 1:].sum(axis=0) + 1
        total = len(pooled)
        own, n = (total * pooled / pooled.sum())[self.usual_state[one_sided] - 1], self.n_votes[one_sided]
        by_chance = gammaln(own + n) - gammaln(own + 1) - gammaln(total + n) + gammaln(total + 1)
        share, by_design = 0.5, np.zeros(len(active))
        for _ in range(_MIXTURE_STEPS):
            by_design[one_sided] = expit(np.log(share / (1 - share)) - by_chance)
            share = (by_design.sum() + 0.5) / (active.sum() + 1)
        return (by_design > 0.5) & (
            (share >= RULE_SET_SHARE) | (self.n_votes >= BROAD_COVERAGE * self.n_rows)
        )

    @cached_property
    def voters(self) -> np.ndarray:
        return ~self.inert & ~self.rules
