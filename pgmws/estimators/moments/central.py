"""Central moments of the votes, as plain matrices."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgmws.data.schema import Schema
from pgmws.estimators.moments.sums import MomentSums
from pgmws.graph import CliqueTree, group_sums
from pgmws.model.pairs import PairCounts


@dataclass(frozen=True, eq=False)
class CentralMoments:
    """What the moment estimators read.

    A *column* is the indicator of one LF casting one vote, and d of them occur. *Groups* are the graph's
    components, which are independent given the label. A *contrast* turns a vote into a number: its sign for
    two classes, and otherwise the indicator of one class.
    """

    schema: Schema
    tree: CliqueTree
    sums: MomentSums
    pairs: PairCounts

    @property
    def n_rows(self) -> float:
        return self.pairs.n_rows

    @cached_property
    def contrasts(self) -> np.ndarray:
        """Each vote's value in each contrast, shape (n_states - 1, n_contrasts)."""
        k = self.schema.n_classes
        return np.array([[-1.0], [1.0]]) if k == 2 else np.eye(self.schema.n_states - 1, k)

    @cached_property
    def group(self) -> np.ndarray:
        """Each column's group, shape (d,)."""
        return self.tree.component_of_lf[self.pairs.lf]

    @cached_property
    def apart(self) -> np.ndarray:
        """Whether two LFs are in different groups, shape (m, m)."""
        return self.tree.component_of_lf[:, None] != self.tree.component_of_lf

    @cached_property
    def mean(self) -> np.ndarray:
        return self.pairs.joint.diagonal() / self.n_rows

    @cached_property
    def variance(self) -> np.ndarray:
        return self.mean * (1 - self.mean)

    @cached_property
    def covariance(self) -> np.ndarray:
        return self.pairs.covariance()[0]

    @cached_property
    def between(self) -> np.ndarray:
        """The covariance of columns in different groups, which only the label causes, and zero for the rest."""
        return self.covariance * (self.group[:, None] != self.group)

    def by_lf(self, values: np.ndarray) -> np.ndarray:
        """Lay out values by column, (d, ...), as (m, n_states - 1, ...), with zeros for votes that never occur."""
        laid_out = np.zeros(self.pairs.cast.shape + values.shape[1:])
        laid_out[self.pairs.cast] = values
        return laid_out

    def by_group(self, values: np.ndarray) -> np.ndarray:
        """Add up values by LF, (m, ...), to values by group."""
        if self.tree.n_lone == self.tree.n_lfs:
            return values
        sums = group_sums(self.tree.component_of_lf) @ values.reshape(len(values), -1)
        return sums.reshape(-1, *values.shape[1:])

    def group_contrasts(self, values: np.ndarray) -> np.ndarray:
        """Turn a linear function of the columns, (d, r), into that of each group's contrasts, (groups, c, r)."""
        return self.by_group(self.contrasts.T @ self.by_lf(values))

    @cached_property
    def voting_groups(self) -> np.ndarray:
        """For each contrast, how many groups have it vary."""
        shares = self.by_lf(self.mean)
        varies = shares @ self.contrasts**2 - (shares @ self.contrasts) ** 2 > 1e-12
        return np.count_nonzero(self.by_group(varies.astype(float)), axis=0)

    @cached_property
    def third(self) -> np.ndarray:
        """E[g_A sum g_B g_C] for the groups' centred contrasts g, shape (groups, n_contrasts, n_contrasts).

        The sum is over pairs of groups other than A, in the contrast of the last axis. It is the uncentred
        moment, less each term in which one, or all three, of the factors is replaced by its mean.
        """
        contrast, mean, group = self.contrasts[self.pairs.vote], self.mean[:, None], self.group
        group_mean = self.group_contrasts(mean)[:, :, 0]
        own_mean, with_others = group_mean[group], self.between @ contrast
        linked = self.group_contrasts(with_others).diagonal(axis1=1, axis2=2)
        pair_mean = linked.sum(axis=0) / 2 - linked + pair_sums(group_mean)
        centring = (group_mean.sum(axis=0) - own_mean) * with_others - self.between @ (contrast * own_mean)
        centring += mean * pair_mean[group]
        # The pass left in the terms where a lone LF meets itself, since the pairs tell what they are.
        lone = contrast * (self.tree.home_of_lf[self.pairs.lf] < self.tree.n_lone)[:, None]
        repeats = (self.pairs.joint @ lone**2 / 2 + lone * (self.pairs.joint @ contrast)) / self.n_rows
        repeats -= mean * lone**2
        return self.by_group(self.sums.triples) / self.n_rows - self.group_contrasts(centring + repeats)


def pair_sums(values: np.ndarray) -> np.ndarray:
    """Return for each row A the sum of ``values[B] * values[C]`` over the pairs of other rows."""
    others = values.sum(axis=0) - values
    return (others**2 - (values**2).sum(axis=0) + values**2) / 2
