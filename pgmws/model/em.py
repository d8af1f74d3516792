"""Expectation-maximisation on a clique tree (Dawid and Skene 1979), with priors and without a step size."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pgmws.data.schema import Schema
from pgmws.data.sources import Source
from pgmws.graph import CliqueTree, group_sums
from pgmws.model.inference import Evidence
from pgmws.model.params import TINY, Params
from pgmws.model.squarem import Path
from pgmws.model.statistics import Counts, expected_counts

_UNSEEN_SHARE = 1e-12  # a vote that never occurred keeps its prior accuracy and no mass to speak of


@dataclass(frozen=True, eq=False)
class Family:
    """The set of models that EM searches, with its prior. `maximize` is the M-step.

    Attributes
    ----------
    schema, tree
    prior : Counts
        Imaginary rows that are added to the real ones; see `prior_counts`.
    missing : ndarray of bool, shape (m,)
        The LFs whose abstentions say nothing of the class. A clique counts when all its members do.
    one_coin : bool
        Whether each table treats all classes alike, so that a lone LF has one accuracy.
    balance : ndarray of shape (k,), optional
        A known class balance, which stays fixed.
    """

    schema: Schema
    tree: CliqueTree
    prior: Counts
    missing: np.ndarray
    one_coin: bool = False
    balance: np.ndarray | None = None

    def maximize(self, counts: Counts) -> Params:
        """Return the most probable parameters given these counts."""
        cells = counts.patterns + self.prior.patterns
        np.maximum(cells, TINY, out=cells)
        if self.one_coin:
            cells = (np.bincount(self._orbits, cells.ravel()) / self._orbit_sizes)[self._orbits].reshape(
                cells.shape
            )
        # P(pattern | y) = P(who votes) P(pattern | who votes, y), the first factor being the same for all y.
        summer, group, clique_of_group = self._voter_groups
        by_group = summer @ cells
        share = by_group.sum(axis=1)
        share /= np.bincount(clique_of_group, share)[clique_of_group]
        cells *= (share[:, None] / by_group).take(group, axis=0)
        classes = counts.classes + self.prior.classes if self.balance is None else self.balance
        return Params(self.schema, self.tree, classes / classes.sum(), cells)

    def log_prior(self, evidence: Evidence) -> float:
        return float(np.vdot(self.prior.patterns, evidence.terms) + self.prior.classes @ evidence.prior)

    @cached_property
    def _voter_groups(self) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
        """Group each clique's patterns by who votes; a clique whose silence is evidence is one group."""
        tree, (pattern, lf, state) = self.tree, self.tree.members
        informative = np.bincount(pattern, ~self.missing[lf]) > 0
        first = tree.offsets[tree.clique_of_pattern]
        # The pattern in which the same members vote, all for class 0, stands for its group.
        leader = first + np.where(
            informative, 0, np.bincount(pattern, (state > 0) * tree.place_values)
        ).astype(int)
        leaders, group = np.unique(leader, return_inverse=True)
        return group_sums(group), group, tree.clique_of_pattern[leaders]

    @cached_property
    def _orbits(self) -> np.ndarray:
        """Number the (pattern, class) cells alike when a relabelling of the classes maps one to the other."""
        tree, k = self.tree, self.schema.n_classes
        numbers, used = np.empty((tree.n_patterns, k), int), 0
        for size in np.unique(tree.sizes):
            states = np.indices((tree.n_states,) * size).reshape(size, -1)
            first_alike = (states[:, None] == states).argmax(axis=1)
            kinds = np.where((states == 0) | (states > k), size + states, first_alike)
            _, shape = np.unique(kinds, axis=1, return_inverse=True)
            right = np.tensordot(2 ** np.arange(size), self.schema.support[states], axes=1)
            distinct, orbit = np.unique(shape.reshape(-1, 1) * 2**size + right, return_inverse=True)
            which = np.flatnonzero(tree.sizes == size)
            starts = used + len(distinct) * np.arange(len(which))
            rows = tree.offsets[which, None] + np.arange(states.shape[1])
            numbers[rows] = starts[:, None, None] + orbit.reshape(-1, k)
            used += len(distinct) * len(which)
        return numbers.ravel()

    @cached_property
    def _orbit_sizes(self) -> np.ndarray:
        return np.bincount(self._orbits)


def prior_counts(
    schema: Schema,
    tree: CliqueTree,
    state_counts: np.ndarray,
    balance: np.ndarray,
    accuracy: float | np.ndarray,
    n_votes: float,
    missing: np.ndarray,
) -> Counts:
    """Return imaginary rows on which independent LFs, of the given accuracy, cast `n_votes` votes each.

    The LFs keep their observed habits (`state_counts`, shape (m, n_states)), so one that names a single
    class is not expected to name others, unless its abstentions are `missing`. The tables of
    neighbouring cliques come from one joint distribution, and so agree on their separator.
    """
    k, support = schema.n_classes, schema.support[1:]
    habits = np.maximum(state_counts / state_counts[0].sum(), _UNSEEN_SHARE)
    coverage = habits[:, 1:].sum(axis=1)
    habits[missing, 1 : k + 1] = habits[missing, 1 : k + 1].mean(axis=1, keepdims=True)
    named = support.sum(axis=1, keepdims=True)
    right = np.broadcast_to(accuracy, schema.n_lfs)[:, None, None]
    marginals = np.repeat(habits[:, :, None], k, axis=2)
    marginals[:, 1:] *= k * np.where(support, right / named, (1 - right) / (k - named))
    marginals /= marginals.sum(axis=1, keepdims=True)
    voting = np.clip(np.bincount(tree.component_of_lf, coverage), 1 / state_counts[0].sum(), 1)
    pattern, lf, _ = tree.members
    n_rows = np.empty(tree.n_patterns)
    n_rows[pattern] = n_votes / voting[tree.component_of_lf[lf]]
    return Counts(n_votes * balance, tree.product(marginals) * n_rows[:, None] * balance)


def one_class_lfs(state_counts: np.ndarray) -> np.ndarray:
    """Return which LFs cast only one kind of vote by design, so that only their silence can inform.

    A worker with a few equal answers is not one. It takes more of them than chance would give an LF
    that votes as the others do; and where most votes come from such LFs, all of their kind count.
    """
    votes = state_counts[:, 1:]
    single = (votes > 0).sum(axis=1) == 1
    log_chance = votes @ np.log(np.maximum(votes.sum(axis=0) / votes.sum(), TINY))
    by_design = single & (log_chance < np.log(0.01 / len(votes)))
    return single if votes[single].sum() > votes.sum() / 2 else by_design


class Climb(NamedTuple):
    params: Params
    counts: Counts  # expected under `params`, with its log likelihood
    n_passes: int
    converged: bool


def climb(source: Source, family: Family, start: Counts, *, tol: float, max_passes: int) -> Climb:
    """Alternate M-steps and E-steps until the log posterior gains less than `tol` for each row.

    Notes
    -----
    After every two steps the counts leap ahead along their `Path`. A leap that does not gain is dropped,
    so the log posterior never falls.
    """
    step: Callable[[Counts], _Point] = partial(_step, source, family)
    path, point = [start], step(start)
    n_passes, reach = 1, 4.0
    while n_passes < max_passes:
        path.append(point.counts)
        leap = None
        if len(path) == 3:
            leap, path = _leap(Path(path[0], path[1], path[2]), reach), []
        following = step(point.counts if leap is None else leap)
        n_passes += 1
        gain = following.log_posterior - point.log_posterior
        if leap is not None:
            point, reach = (following, reach * 2) if gain > 0 else (point, max(reach / 4, 2.0))
        elif abs(gain) < tol * point.counts.n_rows:
            return Climb(following.params, following.counts, n_passes, True)
        else:
            point = following
    return Climb(point.params, point.counts, n_passes, False)


def _leap(path: Path, reach: float) -> Counts | None:
    length = min(path.steps_to_go, reach)
    return path.ahead(length) if length >= 1.5 else None  # below that, plain steps are already quick


class _Point(NamedTuple):
    params: Params
    counts: Counts
    log_posterior: float


def _step(source: Source, family: Family, counts: Counts) -> _Point:
    params = family.maximize(counts)
    evidence = Evidence.of(params)
    expected = source.sum(partial(expected_counts, evidence=evidence))
    return _Point(params, expected, expected.log_likelihood + family.log_prior(evidence))
