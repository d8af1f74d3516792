"""What kind of source each LF is, and how far it repeats the others. Nothing here needs the labels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import networkx as nx
import numpy as np

from pgmws.data.chunked import Source
from pgmws.data.schema import Schema
from pgmws.graph import CliqueTree
from pgmws.model.fit import count_states
from pgmws.model.pairs import PairCounts, count_pairs
from pgmws.model.sidedness import one_sidedness, ruleness
from pgmws.structure.dependence import Dependence, comparable_votes, find_dependence

COPY_SHARPNESS = 32  # a pair is a copy by its kappa to this power: one half at 0.98
FEW_FIRINGS = (250, 500)  # rules with fewer votes in all get a plain vote; with more, the whole model
_SURE = 0.9  # a rule this probable is one
_FEW_ROWS = 10  # on fewer, an LF may be constant or match another by luck


@dataclass(frozen=True, eq=False)
class Roster:
    """The m LFs, of which the w most active are compared in pairs.

    Attributes
    ----------
    schema : Schema
    state_counts : ndarray of shape (m, n_states)
        The rows on which each LF abstains (state 0) and casts each vote.
    pairs : PairCounts
        Of the compared LFs.
    dependence : Dependence
    repetition : ndarray of shape (w, w)
        The correlation given the label of the pairs that are modelled as dependent.
    """

    schema: Schema
    state_counts: np.ndarray
    pairs: PairCounts
    dependence: Dependence
    repetition: np.ndarray

    @classmethod
    def take(cls, source: Source, graph: nx.Graph, *, learns_edges: bool) -> Roster:
        """Count the votes and their pairs, in two passes. An edge of `graph` needs no proof."""
        state_counts = count_states(source)
        pairs = count_pairs(source, comparable_votes(state_counts))
        dependence = find_dependence(pairs, state_counts)
        pairs = pairs.select(dependence.lfs)
        repetition = np.maximum(dependence.repetition, _copying(pairs)) * learns_edges
        if graph.number_of_edges():
            given = nx.to_numpy_array(graph, [source.schema.names[j] for j in dependence.lfs], weight=None)
            repetition = np.maximum(repetition, given * dependence.residual)
        return cls(source.schema, state_counts, pairs, dependence, repetition)

    @cached_property
    def tree(self) -> CliqueTree:
        return CliqueTree.from_graph(None, self.schema)

    @property
    def compared(self) -> np.ndarray:
        return self.dependence.lfs

    @cached_property
    def n_rows(self) -> float:
        return float(self.state_counts[0].sum())

    @cached_property
    def n_votes(self) -> np.ndarray:
        return self.state_counts[:, 1:].sum(axis=1)

    @cached_property
    def compared_share(self) -> float:
        """The share of the votes that the compared LFs cast."""
        return float(self.n_votes[self.compared] @ self.powers[self.compared] / (self.n_votes @ self.powers))

    @cached_property
    def coverage(self) -> np.ndarray:
        return np.clip(self.n_votes / self.n_rows, 1e-12, 1 - 1e-9)

    @cached_property
    def habits(self) -> np.ndarray:
        """The share of each vote among an LF's own, shape (m, n_states - 1)."""
        votes = self.state_counts[:, 1:] + 1e-9
        return votes / votes.sum(axis=1, keepdims=True)

    @cached_property
    def is_live(self) -> np.ndarray:
        """An LF that does the same on every row says nothing, unless all do or the few rows may share a class."""
        varies = self.state_counts.max(axis=1) < self.n_rows * (1 - 1e-12)
        return varies if varies.any() and self.n_rows >= _FEW_ROWS else self.n_votes > 0

    @cached_property
    def ruleness(self) -> float:
        """How far the LFs are a set of rules. In a crowd, those who always give one answer are only lazy."""
        return ruleness(self._one_sidedness, self.voices)

    @cached_property
    def maturity(self) -> float:
        """How far there are votes enough to learn from. A few firings of rules would only break ties by luck."""
        return 1 - self.ruleness * float(np.interp(self.voices @ self.n_votes, FEW_FIRINGS, (1, 0)))

    @cached_property
    def sidedness(self) -> np.ndarray:
        """How far each LF is a rule, which speaks by firing or not, and not a voter, which chooses."""
        return np.minimum(self.ruleness * self._one_sidedness / _SURE, 1)

    @cached_property
    def voters(self) -> np.ndarray:
        """Each LF's weight as a voter."""
        return self.powers * (1 - self.sidedness)

    @cached_property
    def unnamed(self) -> np.ndarray:
        """How far each class is one that no LF can name, and so is what silence means, shape (k,)."""
        own_classes = self.habits @ self.schema.support[1:]
        can_name = (1 - self.sidedness[:, None] * (1 - own_classes)) ** 2
        return np.prod(1 - can_name[self.is_live], axis=0)

    @cached_property
    def powers(self) -> np.ndarray:
        """The power of each LF's likelihood: one over the number of times that its vote is heard."""
        choosing = 1 - self.sidedness[self.compared]
        met = self.pairs.overlap / self.n_votes[self.compared, None]
        # A voter is repeated only on the rows that the other votes on.
        return self._shared(self.repetition * (1 - np.outer(choosing, choosing) * (1 - met)))

    @cached_property
    def voices(self) -> np.ndarray:
        """Each LF's voice in the vote, which only copies share: other dependence is the model's opinion."""
        return self._shared(self.repetition * _copying(self.pairs))

    @cached_property
    def votes_per_row(self) -> float:
        """The votes on the row of an average vote, itself included, each counted by its power."""
        total = self.powers @ self.coverage
        return float(1 + max(total - self.powers @ self.coverage**2 / total, 0))

    @cached_property
    def _one_sidedness(self) -> np.ndarray:
        return one_sidedness(self.state_counts)

    def _shared(self, repetition: np.ndarray) -> np.ndarray:
        weights = self.is_live.astype(float)
        weights[self.compared] /= 1 + repetition.sum(axis=1)
        return weights


def _copying(pairs: PairCounts) -> np.ndarray:
    """Return how far each two LFs are the same column. They are then one source, whatever the label explains."""
    beyond_luck = np.interp(pairs.n_rows, (_FEW_ROWS / 2, _FEW_ROWS), (0, 1))
    return beyond_luck * pairs.kappa.clip(0, 1) ** COPY_SHARPNESS * (1 - np.eye(len(pairs.kappa)))
