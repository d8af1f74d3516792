"""Correcting a model that is known to be imperfect, by what the user knows: gold labels, or the balance."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, softmax

from pgmws._kernels.gram import one_hot
from pgmws.data.sources import Source
from pgmws.data.votes import Votes
from pgmws.model.inference import Evidence, posterior

# Prior standard deviations of the corrections, in log odds.
WEIGHT_SPREAD = 2.0  # of the sum over a row's LFs
BIAS_SPREAD = 0.3
SCALE_SPREAD = 0.3  # of the logarithm of the factor on all scores
GOLD_MARGIN = 1.5  # standard errors of evidence, below which a correction stays at zero
_BALANCE_PASSES = 6  # two or three usually reach the tolerance
_BALANCE_TOLERANCE = 1e-3
_LEAST_MOBILE = 0.25  # bounds a Newton step at four plain ones


def fit_to_gold(source: Source, evidence: Evidence, votes_per_row: float) -> Evidence:
    """Return the most probable evidence given the gold rows, under a prior centred on `evidence`.

    It is a logistic regression that may rescale the scores, shift each class, and change the weight
    of each LF, as a whole and vote by vote. It conditions on the votes, so it stays valid when the
    gold rows were picked for being hard, and whatever the dependencies between LFs. The penalty is an
    elastic net, so that a few unlucky rows do not overturn every tie.
    """
    from scipy import optimize

    schema, tree = source.schema, evidence.tree
    chunks = source.sum(_gold_rows)
    X = sparse.vstack([sparse.csr_array(one_hot(chunk)) for chunk in chunks], dtype=float, format="csr")
    base = np.hstack([evidence.scores(chunk) for chunk in chunks]).T
    base -= base.mean(axis=1, keepdims=True)
    truth = np.concatenate([chunk.gold for chunk in chunks])[:, None] == np.arange(schema.n_classes)
    weights = np.concatenate([chunk.row_weights for chunk in chunks])
    right, m, k = schema.support[1:].astype(float), schema.n_lfs, schema.n_classes
    spread = WEIGHT_SPREAD / np.sqrt(2 * votes_per_row)

    def unpack(z: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        scale, bias, by_lf, by_vote = np.split(z, [1, 1 + k, 1 + k + m])
        change = spread * (by_lf[:, None] + by_vote.reshape(m, -1))
        return np.exp(SCALE_SPREAD * scale[0]), BIAS_SPREAD * bias, change[..., None] * right

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        scale, bias, terms = unpack(z)
        log_proba = log_softmax(scale * base + bias + X @ terms.reshape(-1, k), axis=1)
        error = (np.exp(log_proba) - truth) * weights[:, None]
        slope = gather(scale * np.vdot(error, base), error, 1)
        return z @ z / 2 - weights @ log_proba[truth], z + slope

    def gather(by_scale: float, by_row: np.ndarray, power: int) -> np.ndarray:
        """Carry slopes (power 1) or their variances (power 2) from the scores back to the corrections."""
        by_vote = spread**power * np.einsum("jvy,vy->jv", (X.T @ by_row).reshape(m, -1, k), right)
        by_class = BIAS_SPREAD**power * by_row.sum(axis=0)
        return np.concatenate([[SCALE_SPREAD * by_scale], by_class, by_vote.sum(axis=1), by_vote.ravel()])

    proba = softmax(base, axis=1)
    threshold = GOLD_MARGIN * np.sqrt(gather(0.0, proba * (1 - proba) * weights[:, None], 2))

    def penalised(parts: np.ndarray) -> tuple[float, np.ndarray]:
        up, down = parts.reshape(2, -1)
        value, slope = loss(up - down)
        return value + threshold @ (up + down), np.concatenate([threshold + slope, threshold - slope])

    start, bounds = np.zeros(2 * len(threshold)), optimize.Bounds(0, np.inf)
    up, down = optimize.minimize(penalised, start, jac=True, bounds=bounds).x.reshape(2, -1)
    scale, bias, terms = unpack(up - down)
    terms = tree.spread(np.pad(terms, ((0, 0), (1, 0), (0, 0))))
    return Evidence(tree, scale * evidence.prior + bias, scale * evidence.terms + terms)


def fit_to_balance(source: Source, evidence: Evidence, balance: np.ndarray) -> Evidence:
    """Shift the classes until the mean predicted probabilities are `balance`, by damped Newton steps."""
    balance = np.maximum(balance, 1e-12)
    for _ in range(_BALANCE_PASSES):
        total, squares = source.sum(partial(_moments, evidence=evidence)) + 1e-12
        gap = np.log(balance * total.sum() / total)
        if np.abs(gap * balance).max() < _BALANCE_TOLERANCE:
            break
        # Confident rows do not follow a shift; `mobile` is the share of each class's mass that does.
        mobile = (1 - squares / total) / np.maximum(1 - total / total.sum(), 1e-12)
        evidence = Evidence(
            evidence.tree, evidence.prior + gap / np.maximum(mobile, _LEAST_MOBILE), evidence.terms
        )
    return evidence


def _gold_rows(chunk: Votes) -> list[Votes]:
    return [] if chunk.gold is None or chunk.gold.max() < 0 else [chunk[chunk.gold >= 0]]


def _moments(chunk: Votes, evidence: Evidence) -> np.ndarray:
    shares = posterior(evidence, chunk).by_class
    return np.average([shares, shares**2], axis=2, weights=chunk.weights) * chunk.total_weight
