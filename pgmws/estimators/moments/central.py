"""Central moments of the votes, on the columns that occur."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh

from pgmws._kernels.gram import dense
from pgmws._kernels.threads import row_blocks
from pgmws.data.schema import Schema
from pgmws.estimators.moments.gather import MomentSums, contrasts
from pgmws.graph import CliqueTree, group_pairs, group_sums
from pgmws.model.fit import require_votes

_LANCZOS_SIZE = 75  # rows for each wanted vector and three more, from which iterating is quicker
_BLOCK_CELLS = 2**16  # of the covariance at a time; whole, it would take four times the room of the counts
MAX_COLUMNS = 5_000  # their covariance takes 200 MB, and inverting it a few seconds


@dataclass(frozen=True, eq=False)
class CentralMoments:
    """What the moment estimators read. *Groups* are the graph's components, independent given the label."""

    schema: Schema
    tree: CliqueTree
    sums: MomentSums

    def __post_init__(self) -> None:
        require_votes(self.state_counts)
        check_columns(len(self.columns))

    @property
    def n_rows(self) -> float:
        return self.sums.n_rows

    @cached_property
    def state_counts(self) -> np.ndarray:
        votes = dense(self.sums.gram.diagonal()).reshape(self.schema.n_lfs, -1)
        return np.column_stack([np.maximum(self.n_rows - votes.sum(axis=1), 0), votes])

    @cached_property
    def columns(self) -> np.ndarray:
        """The votes that occur, as indices into (LF, vote); the arrays below have one entry for each."""
        return np.flatnonzero(self.state_counts[:, 1:])

    @cached_property
    def lf(self) -> np.ndarray:
        return self.columns // (self.schema.n_states - 1)

    @cached_property
    def group(self) -> np.ndarray:
        return self.tree.component_of_lf[self.lf]

    @cached_property
    def contrast(self) -> np.ndarray:
        """Each column's value in each contrast, shape (d, n_contrasts)."""
        return contrasts(self.schema)[self.columns % (self.schema.n_states - 1)]

    @cached_property
    def mean(self) -> np.ndarray:
        return self.state_counts[:, 1:].ravel()[self.columns] / self.n_rows

    @cached_property
    def variance(self) -> np.ndarray:
        return self.mean * (1 - self.mean)

    def covariance_rows(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the covariance of the columns, a few rows at a time."""
        for rows in self._blocks:
            block = dense(self._gram[rows]) / self.n_rows
            block -= np.outer(self.mean[rows], self.mean)
            yield rows, block

    def products(self, values: np.ndarray) -> np.ndarray:
        """Return ``E[x x'] @ values``, x being the columns."""
        if sparse.issparse(self._gram):
            return self._gram @ values / self.n_rows
        return np.vstack([dense(self._gram[rows]) @ values for rows in self._blocks]) / self.n_rows

    def covariances(self, values: np.ndarray) -> np.ndarray:
        """Return ``Cov(x) @ values``."""
        return self.products(values) - np.outer(self.mean, self.mean @ values)

    def contrast_products(self, c: int, *, centred: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the LFs that have contrast `c`, and the second moments of that contrast among them."""
        used = np.flatnonzero(values := self.contrast[:, c])
        lfs, position = np.unique(self.lf[used], return_inverse=True)
        to_lfs = sparse.csc_array((values[used], (position, used)), (len(lfs), len(values)))
        mean, moments = centred * (to_lfs @ self.mean), np.zeros((len(lfs), len(lfs)))
        for run in row_blocks(len(lfs), len(values), _BLOCK_CELLS):
            own = used[slice(*position.searchsorted([run.start, run.stop]))]
            by_column = to_lfs @ dense(self._gram[own]).T * (values[own] / self.n_rows)
            starts = np.flatnonzero(np.diff(self.lf[own], prepend=-1))
            moments[run] = np.add.reduceat(by_column, starts, axis=1).T - np.outer(mean[run], mean)
        return lfs, moments

    @cached_property
    def within(self) -> tuple[np.ndarray, ...]:
        """The pairs of columns in one group. Only the label links the others."""
        return group_pairs(self.group)

    def between(self, values: np.ndarray) -> np.ndarray:
        """Return ``Cov(x) @ values``, over the pairs in different groups."""
        return self.covariances(values) - self._covariance_within @ values

    def by_group(self, values: np.ndarray) -> np.ndarray:
        """Add up an array whose first axis is the columns; every group up to the last that votes gets a row."""
        return _add_rows(self._group_sums, values)

    def lfs_by_group(self, values: np.ndarray) -> np.ndarray:
        """Add up an array whose first axis is the LFs; every group gets a row."""
        return _add_rows(group_sums(self.tree.component_of_lf), values)

    def group_contrasts(self, values: np.ndarray) -> np.ndarray:
        """Turn a linear function of the columns, (d, r), into that of each group's contrasts, (groups, c, r)."""
        columns, c = np.nonzero(self.contrast)
        shape = self.group.max() + 1, self.contrast.shape[1]
        cells = self.group[columns] * shape[1] + c, columns
        summer = sparse.csr_array((self.contrast[columns, c], cells), (shape[0] * shape[1], len(values)))
        return (summer @ values).reshape(*shape, -1)

    @cached_property
    def voting_groups(self) -> np.ndarray:
        """For each contrast, how many groups have it vary."""
        spread = self.by_group(self.contrast * (self._covariance_within @ self.contrast))
        return (spread > 1e-12).sum(axis=0)

    @cached_property
    def third(self) -> np.ndarray:
        """E[g_A sum g_B g_C] for the groups' centred contrasts g, shape (groups, n_contrasts, n_contrasts).

        The sum is over pairs of groups other than A, in the contrast of the last axis.
        """
        group_mean = self.by_group(self.contrast * self.mean[:, None])
        own_mean = group_mean[self.group]
        other_mean = group_mean.sum(axis=0) - own_mean
        with_others = self.between(self.contrast)
        # E[sum g_B g_C] for uncentred g, from its covariances and its means
        linked = self.by_group(self.contrast * with_others)
        pair_mean = linked.sum(axis=0) / 2 - linked + pair_sums(group_mean)
        by_column = self.between(self.contrast * own_mean) - other_mean * with_others
        by_column -= self.mean[:, None] * pair_mean[self.group] + self._lone_excess()
        raw = self.lfs_by_group(self.sums.triples)[: len(group_mean)]
        return raw / self.n_rows + self.group_contrasts(by_column)

    def _lone_excess(self) -> np.ndarray:
        """What lone LFs add to the raw triples: their own squares, and in their own columns their pairs."""
        lone = (self.tree.home_of_lf[self.lf] < self.tree.n_lone)[:, None] * self.contrast
        return self.products(lone**2) / 2 + lone * (self.products(self.contrast) - self.mean[:, None] * lone)

    @cached_property
    def pattern_shares(self) -> np.ndarray:
        """P(pattern), for every pattern of the tree."""
        lone = self.state_counts[self._lone_lfs].ravel()
        shares = np.concatenate([lone, self.sums.pattern_counts]) / self.n_rows
        silent = self.tree.offsets[:-1]
        shares[silent] = 0
        shares[silent] = np.maximum(1 - np.add.reduceat(shares, silent), 0)
        return shares

    def pattern_covariance(self, weights: np.ndarray) -> np.ndarray:
        """Return Cov(pattern, sum_a weights[a] x_a), over the columns outside the pattern's group."""
        tree, n_codes = self.tree, self.schema.n_states - 1
        result = np.zeros((tree.n_patterns, weights.shape[1]))
        lone = tree.home_of_lf[self.lf] < tree.n_lone
        lone_patterns = tree.offsets[tree.home_of_lf[self.lf]] + 1 + self.columns % n_codes
        result[lone_patterns[lone]] = self.between(weights)[lone]
        if tree.n_lone < len(tree.cliques):
            first = tree.offsets[tree.n_lone]
            group = tree.component_of_lf[[clique[0] for clique in tree.cliques]][
                tree.clique_of_pattern[first:]
            ]
            products = sparse.coo_array(self.sums.pattern_gram[:, self.columns])
            products.data = products.data * (group[products.row] != self.group[products.col])
            own_mean = np.zeros((tree.n_lfs, weights.shape[1]))
            np.add.at(own_mean, self.group, self.mean[:, None] * weights)
            other_mean = (own_mean.sum(axis=0) - own_mean)[group]
            result[first:] = products @ weights / self.n_rows - self.pattern_shares[first:, None] * other_mean
        silent = tree.offsets[:-1]
        result[silent] = 0
        result[silent] = -np.add.reduceat(result, silent)  # a clique's indicators add up to one
        return result

    @cached_property
    def _group_sums(self) -> sparse.csr_array:
        return group_sums(self.group)

    @cached_property
    def _covariance_within(self) -> sparse.csr_array:
        a, b = self.within
        return sparse.csr_array((self._gram[a, b] / self.n_rows - self.mean[a] * self.mean[b], (a, b)))

    @cached_property
    def _gram(self) -> Any:
        gram = sparse.csr_array(self.sums.gram) if sparse.issparse(self.sums.gram) else self.sums.gram
        return gram if len(self.columns) == gram.shape[0] else gram[np.ix_(self.columns, self.columns)]

    @cached_property
    def _blocks(self) -> list[slice]:
        return row_blocks(len(self.columns), len(self.columns), _BLOCK_CELLS)

    @cached_property
    def _lone_lfs(self) -> list[int]:
        return [clique[0] for clique in self.tree.cliques[: self.tree.n_lone]]


def _add_rows(summer: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    return (summer @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])


def check_columns(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"The LFs cast {n_columns:,} different (LF, class) votes or more, and the moment estimators take "
            f"up to {MAX_COLUMNS:,}. Use LabelModel or EM, which need no covariance matrix."
        )


def pair_sums(values: np.ndarray) -> np.ndarray:
    """Return for each row A the sum of ``values[B] * values[C]`` over the pairs of other rows."""
    others = values.sum(axis=0) - values
    return (others**2 - (values**2).sum(axis=0) + values**2) / 2


def leading_eigenpairs(symmetric: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenvalues, in rising order, and their vectors."""
    d = len(symmetric)
    if d < _LANCZOS_SIZE * (count + 3) or not symmetric.any():
        return linalg.eigh(symmetric, subset_by_index=(max(d - count, 0), d - 1))
    return eigsh(symmetric, count, which="LA", v0=np.random.default_rng(0).random(d), tol=1e-10)
