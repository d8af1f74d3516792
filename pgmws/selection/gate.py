"""A second hidden variable: whether a row is open to the LFs, whatever its class."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from pgmws.model.inference import Evidence
from pgmws.model.params import Params
from pgmws.model.statistics import Counts
from pgmws.selection.latent import LatentModel, Solution

_FIRST_LEAK = 0.1  # the share of each LF's votes that EM starts by putting on the closed half of the rows
_FLOOR = 1e-9


class _Gate(NamedTuple):
    overall: Params  # of all rows together
    sides: np.ndarray  # the shares of open and of closed rows
    voice: np.ndarray  # the factor on each LF's votes, by side and class; shape (m, 2, k)
    silence: np.ndarray  # the same for its abstention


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

    def hidden_counts(self, counts: Counts) -> Counts:
        """Close half of the rows."""
        closed = _FIRST_LEAK * counts.patterns
        closed[self.tree.offsets[:-1]] += (0.5 - _FIRST_LEAK) * counts.classes
        patterns = np.hstack([np.maximum(counts.patterns - closed, 0), closed])
        return Counts(np.tile(counts.classes / 2, 2), patterns)

    def _next_evidence(self, counts: Counts) -> Evidence:
        return self._joint(self._gate(counts))

    def _solution(self, counts: Counts, distance: float, ahead: Counts | None) -> Solution:
        """The parameters describe open rows."""
        gate, tree, k = self._gate(counts), self.tree, self.census.schema.n_classes
        overall, marginals = gate.overall, np.tile(gate.overall.marginals, 2)
        marginals[:, 0] *= gate.silence.reshape(-1, 2 * k)
        marginals[:, 1:] *= gate.voice.reshape(-1, 1, 2 * k)
        balance = np.outer(gate.sides, overall.class_balance).ravel()
        mixture = Params(overall.schema, tree, balance, tree.product(marginals))
        tables = overall.tables * tree.product(marginals[..., :k] / overall.marginals)
        params = Params.from_weights(overall.schema, tree, overall.class_balance, tables)
        return Solution(
            params, self._additive(mixture, self._joint(gate)), _merged(counts), distance, ahead, mixture
        )

    def _gate(self, counts: Counts) -> _Gate:
        """The M-step: the tables of all rows together, and each LF's activity on each side of the gate."""
        overall, k = self.estimate(_merged(counts)), self.census.schema.n_classes
        rows = counts.classes.reshape(2, k).sum(axis=1) + _FLOOR
        sides = rows / rows.sum()
        if self.members is None:
            by_side = self.tree.marginalize(counts.patterns)[:, 1:].reshape(self.tree.n_lfs, -1, 2, k)
            votes = np.einsum("jvzy->jz", by_side) + _FLOOR
        else:
            votes = np.where(self.members[:, None], [1, _FLOOR], rows)
        activity = votes / (votes.sum(axis=1, keepdims=True) * sides)
        silent, coverage = overall.marginals[:, :1], np.einsum("jvy->jy", overall.marginals[:, 1:])[:, None]
        scaled = np.minimum(activity[..., None] * coverage, 1 - _FLOOR)
        return _Gate(overall, sides, scaled / coverage, (1 - scaled) / silent)

    def _joint(self, gate: _Gate) -> Evidence:
        """Return the evidence on all 2k hidden states."""
        tree, plain = self.tree, self.evidence(gate.overall)
        change = np.empty((tree.n_lfs, tree.n_states, *gate.voice.shape[1:]))
        change[:, 0], change[:, 1:] = np.log(gate.silence), np.log(gate.voice)[:, None]
        change *= self.exponents[:, None, None, None]
        terms = tree.spread(change).reshape(tree.n_patterns, 2, -1)
        terms += plain.terms[:, None]
        prior = np.log(gate.sides)[:, None] + plain.prior
        classes = np.arange(prior.size) % len(plain.prior)
        return Evidence(tree, prior.ravel(), terms.reshape(tree.n_patterns, -1), classes)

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
