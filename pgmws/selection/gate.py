"""A second hidden variable: whether a row is open to the LFs, whatever its class."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logsumexp

from pgmws.data.sources import Source
from pgmws.model.inference import Evidence
from pgmws.model.params import TINY, Params
from pgmws.model.statistics import Counts, expected_counts
from pgmws.selection.latent import LatentModel, Solution

_FIRST_LEAK = 0.1  # the share of each LF's votes that EM starts by putting on the closed half of the rows
_FLOOR = 1e-9


@dataclass(frozen=True, eq=False)
class GatedModel(LatentModel):
    """A latent class model in which some rows are closed: empty texts, or texts in another language.

    EM runs on 2k hidden states: the classes of open rows, then those of closed rows. The gate is independent
    of the class, and changes how often an LF votes but not what it votes for.

    Attributes
    ----------
    members : ndarray of shape (m,), optional
        The LFs that are silent on closed rows; the others ignore the gate. Without it, each LF's activity on
        closed rows is estimated. That finds the members, but is too pliable a model to be believed.
    """

    members: np.ndarray | None = None

    def fit(self, source: Source, counts: Counts, tether: float = 0.0) -> Solution:
        closed = _FIRST_LEAK * counts.patterns
        closed[self.tree.offsets[:-1]] += (0.5 - _FIRST_LEAK) * counts.classes
        patterns = np.hstack([np.maximum(counts.patterns - closed, 0), closed])
        return super().fit(source, Counts(np.tile(counts.classes / 2, 2), patterns), tether)

    def _expect(self, source: Source, counts: Counts) -> Counts:
        return source.sum(partial(expected_counts, evidence=self._split(counts)[1]))

    def _solution(self, counts: Counts, converged: bool) -> Solution:
        """The parameters describe open rows."""
        (mixture, joint), overall = self._split(counts), self.estimate(_merged(counts))
        opening = mixture.marginals[..., : len(overall.class_balance)] / overall.marginals
        tables = overall.tables * self.tree.product(opening)
        params = Params.from_weights(overall.schema, self.tree, overall.class_balance, tables)
        return Solution(params, self._additive(mixture, joint), _merged(counts), converged, mixture)

    def _split(self, counts: Counts) -> tuple[Params, Evidence]:
        """The M-step: the tables of all rows together, scaled by each LF's activity on each side of the gate."""
        params, tree, k = self.estimate(_merged(counts)), self.tree, self.census.schema.n_classes
        rows = counts.classes.reshape(2, k).sum(axis=1) + _FLOOR
        votes = tree.marginalize(counts.patterns)[:, 1:].sum(axis=1).reshape(-1, 2, k).sum(axis=2) + _FLOOR
        if self.members is not None:
            votes = np.where(self.members[:, None], [1, _FLOOR], rows)
        activity = (votes / votes.sum(axis=1, keepdims=True) * rows.sum() / rows).repeat(k, axis=1)
        overall = np.tile(params.marginals, 2)
        coverage = overall[:, 1:].sum(axis=1)
        scaled = np.minimum(activity * coverage, 1 - _FLOOR)
        marginals = overall * (scaled / coverage)[:, None]
        marginals[:, 0] = 1 - scaled
        sides, plain = (rows / rows.sum()).repeat(k), self.evidence(params)
        change = tree.spread(
            self.exponents[:, None, None] * np.log(np.maximum(marginals, TINY) / np.maximum(overall, TINY))
        )
        return (
            Params(params.schema, tree, sides * np.tile(params.class_balance, 2), tree.product(marginals)),
            Evidence(tree, np.log(sides) + np.tile(plain.prior, 2), np.tile(plain.terms, 2) + change),
        )

    def _additive(self, mixture: Params, joint: Evidence) -> Evidence:
        """Score rows as open; a silent one may be closed instead, and each gated vote undoes its share of that."""
        tree, k = self.tree, self.census.schema.n_classes
        silent = (joint.prior + joint.terms[tree.offsets[:-1]].sum(axis=0)).reshape(2, k)
        shift = logsumexp(silent, axis=0) - silent[0]
        shift -= shift.mean()
        gated = self.exponents * gate_members(mixture)
        balance = mixture.class_balance[:k] / mixture.class_balance[:k].sum()
        coverage = 1 - mixture.marginals[:, 0, :k]
        any_vote = 1 - np.prod((1 - coverage) ** gated[:, None], axis=0) @ balance
        per_vote = gated * any_vote / (gated @ coverage @ balance + _FLOOR)
        undone = per_vote[:, None, None] * (np.arange(tree.n_states) > 0)[:, None] * shift
        return Evidence(tree, joint.prior[:k] + shift, joint.terms[:, :k] - tree.spread(undone))


def gate_members(mixture: Params) -> np.ndarray:
    """Return which LFs are nearer to silence on closed rows than to their coverage of open ones."""
    rows = mixture.class_balance.reshape(2, -1)
    coverage = (1 - mixture.marginals[:, 0]).reshape(-1, *rows.shape)
    on_open, on_closed = np.einsum("jzy,zy->zj", coverage, rows / rows.sum(axis=1, keepdims=True))
    return on_closed < on_open / 2


def closed_share(mixture: Params) -> float:
    return float(mixture.class_balance[mixture.schema.n_classes :].sum())


def _merged(counts: Counts) -> Counts:
    """Add the closed rows to the open ones."""
    k = len(counts.classes) // 2
    classes, patterns = counts.classes, counts.patterns
    return Counts(classes[:k] + classes[k:], patterns[:, :k] + patterns[:, k:])
