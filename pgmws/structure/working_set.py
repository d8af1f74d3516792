"""Minimising the penalised pseudo-likelihood over the few pairs that can be edges, and checking the rest."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pgmws.data.sources import Source
from pgmws.graph import CliqueTree
from pgmws.structure.conditionals import LOG_FLOOR, Conditionals, Gradient, evidence_of_others
from pgmws.structure.kinds import CentredFactor
from pgmws.structure.residuals import Residuals, critical_excess, z_values

_SCREEN = 0.9  # a pair this near its penalty joins the working set now, which saves a pass over all LFs
_SETTLED_ERRORS = 0.25  # standard errors of a weight; finer steps change no score that matters
_SETTLED_WEIGHT = 1e-4  # with very many rows, the rounding of float32 comes first
_RIDGE = 0.25  # a normal prior of deviation 2 keeps a weight finite when its state never occurs
_MAX_RELAXATIONS = 3  # the set of strong edges rarely changes after the first
_JUST_BELOW = 1 - 1e-9  # of its penalty: the most that a pair without a weight scores


class Weights(NamedTuple):
    """The weights of all LFs, as departures from the EM fit, with centred pair factors."""

    classes: np.ndarray  # (k,)
    own: np.ndarray  # (m, n_states, k)
    pairs: np.ndarray  # (n_kinds, m, m)


class Solution(NamedTuple):
    weights: Weights
    charged: np.ndarray  # (n_kinds, m, m), the penalty on each pair weight
    scores: np.ndarray  # (n_kinds, m, m), as z / sqrt(n)
    n_passes: int


@dataclass(frozen=True, eq=False)
class PenalisedLoss:
    """Half the pseudo-likelihood loss, since it counts every pair twice, plus an L1 penalty on the pairs.

    Attributes
    ----------
    source : Source
    residuals : Residuals
        The EM fit that gives the start, the first pairs to try, and the tables of LFs without an edge.
    kinds : tuple of str
        "similar" first.
    penalty : float
        In standard errors of each pair's gradient.
    """

    source: Source
    residuals: Residuals
    kinds: tuple[str, ...]
    penalty: float

    def solve(self, max_passes: int) -> Solution:
        """Fit the working set; add the pairs whose gradient passes their penalty; repeat until none does."""
        penalties, allowed = self._penalties, np.array([factor.candidates() for factor in self._factors])
        working, charged, n_passes = np.zeros_like(allowed), penalties, 0
        working[0] = allowed[0] & (np.abs(self.residuals.excess) > _SCREEN * penalties[0])
        weights = self._start(working)
        while True:
            if working.any():
                weights, charged, used = self._relax(weights, working, charged, max_passes - n_passes)
                n_passes += used
            gain = -self.gradient(weights, np.arange(len(weights.own))).pairs * allowed
            gain[0] = np.abs(gain[0])  # only "similar" may have a negative weight
            n_passes += 1
            if not (gain > penalties)[~working].any() or n_passes >= max_passes:
                break
            working |= gain > _SCREEN * penalties
        if n_passes > max_passes or (gain > penalties)[~working].any():
            message = f"PseudoLikelihood did not settle in {max_passes} passes. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return Solution(weights, charged, self._scores(weights, charged, gain), n_passes)

    def thin(self, pairs: np.ndarray, max_passes: int) -> np.ndarray:
        """Fit "similar" factors on these pairs alone, and return the scores of those that stay positive."""
        weights, charged, _ = self._relax(self._start(pairs[None]), pairs[None], self._penalties, max_passes)
        return (self._scores(weights, charged, np.zeros_like(charged)) * (weights.pairs > 0))[0]

    def gradient(self, weights: Weights, lfs: np.ndarray) -> Gradient:
        """Return half the loss of these LFs, among which are all with an edge, and its gradient. One pass."""
        factors = [replace(factor, tables=factor.tables[lfs]) for factor in self._factors]
        pairs = weights.pairs[:, lfs[:, None], lfs]
        classes, own = self._log_balance + weights.classes, self._log_tables[lfs] + weights.own[lfs]
        for factor, factor_weights in zip(factors, pairs, strict=True):
            class_offset, own_offset = factor.offsets(factor_weights)
            classes, own = classes + class_offset, own + own_offset
        others = evidence_of_others(self._lone_tree, self._log_tables, lfs)
        plain = self.source.sum(
            Conditionals(self.source.schema, lfs, others, self.kinds, classes, own, pairs).gradient
        )
        centred = [f.gradient(g, plain.classes, plain.own) for f, g in zip(factors, plain.pairs, strict=True)]
        return Gradient(plain.loss / 2, plain.classes / 2, plain.own / 2, np.array(centred) / 2)

    def _start(self, working: np.ndarray) -> Weights:
        """Start at half of one Newton step for each pair alone, since the pairs of a clique share the work."""
        excess, pairs = self.residuals.excess, np.zeros_like(self._penalties)
        past_penalty = excess - np.clip(excess, -self._penalties[0], self._penalties[0])
        pairs[0] = working[0] * past_penalty / (self._variances[0] + self._penalties[0]) / 2
        return Weights(np.zeros_like(self._log_balance), np.zeros_like(self._tables), pairs)

    def _scores(self, weights: Weights, charged: np.ndarray, gain: np.ndarray) -> np.ndarray:
        """A score is the gradient that the pair would have without its weight, so one scale ranks all pairs."""
        with_weight = charged + np.abs(weights.pairs) * self._variances
        excess = np.where(weights.pairs != 0, with_weight, np.clip(gain, 0, _JUST_BELOW * self._penalties))
        return z_values(excess, self._variances) / np.sqrt(self.residuals.fit.counts.n_rows)

    def _relax(
        self, weights: Weights, working: np.ndarray, charged: np.ndarray, max_passes: int
    ) -> tuple[Weights, np.ndarray, int]:
        """Fit the working set; return the weights, the penalties that they were charged, and the passes.

        What the penalty takes from strong edges reappears as weak edges between their ends, such as the
        leaves of a star. Where that may have happened, the strong edges are fitted again without it.
        """
        weights, n_passes = self._descend(weights, working, charged, max_passes)
        for _ in range(_MAX_RELAXATIONS):
            strong = np.abs(weights.pairs) * self._variances > self._penalties
            ends = _ends(strong)
            may_leak = ((weights.pairs != 0) & ~strong & ends & ends[:, None]).any()
            if n_passes >= max_passes or (strong == (charged == 0)).all() or (charged.all() and not may_leak):
                break
            charged = self._penalties * ~strong
            weights, used = self._descend(weights, working, charged, max_passes - n_passes)
            n_passes += used
        return weights, charged, n_passes

    def _descend(
        self, weights: Weights, working: np.ndarray, charged: np.ndarray, max_passes: int
    ) -> tuple[Weights, int]:
        """Run L-BFGS-B, with a weight as the difference of two non-negative parts, in units of its error."""
        from scipy.optimize import Bounds, minimize

        lfs = np.flatnonzero(_ends(working))
        within, penalties = working[:, lfs[:, None], lfs], charged[working]
        class_counts = self.residuals.fit.counts.classes
        free = np.concatenate([weights.classes, weights.own[lfs].ravel()])
        curvature = np.concatenate([class_counts, (self._tables[lfs] * class_counts).ravel()]) / 2 + _RIDGE
        unit = np.concatenate([curvature, np.tile(self._variances[working] + _RIDGE, 2)]) ** -0.5
        trial = Weights(*map(np.copy, weights))

        def load(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            free, up, down = np.split(x * unit, [len(curvature), len(curvature) + len(penalties)])
            trial.classes[:], trial.pairs[working] = free[: len(class_counts)], up - down
            trial.own[lfs] = free[len(class_counts) :].reshape(len(lfs), *trial.own.shape[1:])
            return free, up + down

        def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
            free, sizes = load(x)
            loss, classes, own, pairs = self.gradient(trial, lfs)
            smooth = np.concatenate([classes, own.ravel()]) + _RIDGE * free
            slope = np.concatenate([smooth, penalties + pairs[within], penalties - pairs[within]])
            return loss + _RIDGE * (free @ free) / 2 + penalties @ sizes, slope * unit

        pairs, is_similar = weights.pairs[working], np.nonzero(working)[0] == 0
        start = np.concatenate([free, np.maximum(pairs, 0), np.maximum(-pairs, 0)]) / unit
        lower = np.concatenate([np.full(len(free), -np.inf), np.zeros(2 * len(pairs))])
        upper = np.concatenate([np.full(len(free) + len(pairs), np.inf), np.where(is_similar, np.inf, 0)])
        settled = max(_SETTLED_ERRORS, _SETTLED_WEIGHT * np.sqrt(class_counts.sum()))
        options = {"gtol": settled, "ftol": 0, "maxfun": max_passes}
        result = minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=Bounds(lower, upper), options=options
        )
        load(result.x)
        return trial, result.nfev

    @cached_property
    def _tables(self) -> np.ndarray:
        return self.residuals.fit.model.marginals

    @cached_property
    def _log_tables(self) -> np.ndarray:
        return np.maximum(np.log(self._tables), LOG_FLOOR)

    @cached_property
    def _log_balance(self) -> np.ndarray:
        return np.log(self.residuals.fit.model.class_balance)

    @cached_property
    def _lone_tree(self) -> CliqueTree:
        return CliqueTree.from_graph(None, self.source.schema)

    @cached_property
    def _factors(self) -> list[CentredFactor]:
        return [CentredFactor(kind, self.source.schema, self._tables) for kind in self.kinds]

    @cached_property
    def _variances(self) -> np.ndarray:
        class_counts = self.residuals.fit.counts.classes
        return np.array(
            [self.residuals.variance, *(factor.variance(class_counts) for factor in self._factors[1:])]
        )

    @cached_property
    def _penalties(self) -> np.ndarray:
        return critical_excess(self.penalty, self._variances)


def _ends(pairs: np.ndarray) -> np.ndarray:
    """Return which LFs belong to any of the marked pairs, of shape (n_kinds, m, m)."""
    return np.asarray(pairs.any(axis=(0, 1)) | pairs.any(axis=(0, 2)))
