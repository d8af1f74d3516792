"""The factors of a factor graph, their weights, and the exact fit of those weights."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from pgmws.data.schema import Schema
from pgmws.data.sources import Source
from pgmws.graph import CliqueTree
from pgmws.model.factors import calibrate
from pgmws.model.inference import Evidence
from pgmws.model.params import Params
from pgmws.model.statistics import expected_counts
from pgmws.synthetic.factor_graph import Edge, edge_design

_PRIOR_ACCURACY = 0.7  # positive weights: zero is a stationary point, and the mirror image fits as well
_NEVER = -60.0  # the log potential of a state that an LF never shows; the same for all classes, so no veto


class Solution(NamedTuple):
    weights: np.ndarray
    params: Params
    evidence: Evidence
    n_iter: int
    converged: bool = True
    log_likelihood: float | None = None  # for each row; sampling does not give it


@dataclass(frozen=True, eq=False)
class Factors:
    """P(votes | y) = exp(weights . factors(votes, y)) / Z(y), and a Gaussian prior on the weights.

    The weights are one vector: m propensities, m accuracies, then one for each edge.

    Attributes
    ----------
    schema : Schema
    edges : list of Edge
    state_counts : ndarray of shape (m, n_states)
        A state that an LF never shows is impossible for it, which makes a one-class LF's silence evidence.
    ridge : float
        The prior's precision.
    """

    schema: Schema
    edges: list[Edge]
    state_counts: np.ndarray
    ridge: float

    @cached_property
    def n_rows(self) -> float:
        return float(self.state_counts[0].sum())

    @cached_property
    def possible(self) -> np.ndarray:
        return self.state_counts > 1e-9 * self.n_rows  # silence is counted by subtraction, hence the slack

    @cached_property
    def lf_factors(self) -> np.ndarray:
        """Whether a state votes, and whether it is right, shape (2, n_states, k)."""
        votes = np.arange(self.schema.n_states)[:, None] > 0
        return np.array(np.broadcast_arrays(votes, self.schema.support), float)

    @cached_property
    def centre(self) -> np.ndarray:
        """The prior's mean."""
        return self.independent(np.full(self.schema.n_lfs, _PRIOR_ACCURACY))

    def independent(self, accuracies: np.ndarray) -> np.ndarray:
        """Return the weights of independent LFs with these accuracies and about the observed coverages."""
        accuracy = np.log((self.schema.n_classes - 1) * accuracies / (1 - accuracies))
        mass = self.possible[:, 1:, None] * np.exp(accuracy[:, None, None] * self.schema.support[1:])
        odds = (self.state_counts[:, 1:].sum(axis=1) + 0.5) / (self.state_counts[:, 0] + 0.5)
        propensity = np.log(odds / np.maximum(mass.sum(axis=1).mean(axis=1), 1))
        return np.concatenate([propensity, accuracy, np.zeros(len(self.edges))])

    def split(self, weights: np.ndarray) -> list[np.ndarray]:
        """Return the propensity, accuracy and edge weights."""
        return np.split(weights, [self.schema.n_lfs, 2 * self.schema.n_lfs])

    def lf_potentials(self, weights: np.ndarray) -> np.ndarray:
        """Return the log potential of each LF's own factors, shape (m, n_states, k)."""
        potentials = np.tensordot(np.array(self.split(weights)[:2]).T, self.lf_factors, axes=1)
        return potentials + _NEVER * ~self.possible[:, :, None]

    def lf_totals(self, by_state: np.ndarray) -> np.ndarray:
        """Return the sums of the propensity and accuracy factors over counts of shape (m, n_states, k)."""
        return np.tensordot(self.lf_factors, by_state, axes=([1, 2], [1, 2])).ravel()


def fit_exactly(
    source: Source,
    factors: Factors,
    tree: CliqueTree,
    start: np.ndarray,
    balance: np.ndarray,
    *,
    learn_balance: bool,
    tol: float,
    max_iter: int,
) -> Solution:
    """Maximise the posterior of the weights and the class balance by L-BFGS, with one pass for each step.

    The gradient is each factor's sum over the rows, less its expectation under the model.
    """
    from scipy.optimize import minimize

    schema, n_rows, k = factors.schema, factors.n_rows, factors.schema.n_classes
    design = edge_design(tree, factors.edges, schema)
    # Steps are measured in rough standard errors, so that rare LFs converge as fast as busy ones.
    n_votes = factors.state_counts[:, 1:].sum(axis=1)
    pair_votes = [min(n_votes[edge.first], n_votes[edge.second]) for edge in factors.edges]
    information = np.concatenate([n_votes, n_votes, pair_votes, n_rows * balance]) / 4 + factors.ridge
    scale = np.sqrt(n_rows / information)
    origin = np.concatenate([start, np.log(balance) if learn_balance else np.zeros(k)])

    def model(step: np.ndarray) -> tuple[np.ndarray, Params]:
        weights, logits = np.split(origin + scale * step, [-k])
        links = (design @ factors.split(weights)[2]).reshape(-1, k)
        tables, _ = calibrate(tree, tree.spread(factors.lf_potentials(weights)) + links)
        return weights, Params(
            schema, tree, np.exp(log_softmax(logits)) if learn_balance else balance, tables
        )

    def log_prior(weights: np.ndarray, evidence: Evidence) -> float:
        penalty = factors.ridge * np.square(weights - factors.centre).sum() / 2
        return (evidence.prior.sum() if learn_balance else 0) - penalty  # one imaginary row of each class

    def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
        weights, params = model(step)
        evidence = Evidence.of(params)
        counts = source.sum(partial(expected_counts, evidence=evidence))
        excess = counts.patterns - params.tables * counts.classes
        by_weight = np.concatenate([factors.lf_totals(tree.marginalize(excess)), excess.ravel() @ design])
        by_weight -= factors.ridge * (weights - factors.centre)
        by_class = learn_balance * (counts.classes + 1 - (n_rows + k) * params.class_balance)
        value = counts.log_likelihood + log_prior(weights, evidence)
        return -value / n_rows, -scale * np.concatenate([by_weight, by_class]) / n_rows

    options = {"maxiter": max_iter, "ftol": tol, "gtol": tol, "maxcor": 20}
    result = minimize(loss, np.zeros(len(origin)), jac=True, method="L-BFGS-B", options=options)
    weights, params = model(result.x)
    evidence = Evidence.of(params)
    log_likelihood = float(-result.fun - log_prior(weights, evidence) / n_rows)
    return Solution(weights, params, evidence, int(result.nfev), result.status != 1, log_likelihood)
