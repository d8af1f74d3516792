"""Which LFs repeat each other beyond what the label explains, and how much each should then count."""

from __future__ import annotations

import numpy as np

from pgmws.selection.pairs import Pairs

COPY_KAPPA = 0.9  # two LFs this alike are one source, whether the label explains it or not
MIN_DEPENDENCE = 0.2  # a correlation given the label below this moves too little weight to repair
SIGNIFICANCE = 4.0  # standard errors: about one false edge in 30,000 pairs
_LEVELS = np.arange(0.9, 0.1, -0.1)  # of correlation, at which pairs come under suspicion
_FIT_STEPS = 25  # of damped least squares, which then has the loadings to about two digits
_INERTIA = 10.0  # rows; holds the loadings that the pairs left in a fit do not determine
_MAX_LOADING = 0.99  # leaves every LF some noise to be correlated in


def exponents(pairs: Pairs, dependence: np.ndarray) -> np.ndarray:
    """Return the power of each LF's likelihood: one over the number of times that its vote is heard."""
    powers = np.where(pairs.census.inert, 0.0, 1.0)
    powers[pairs.lfs] = 1 / (1 + dependence.sum(axis=1))
    return powers


def find_copies(pairs: Pairs) -> np.ndarray:
    """Return how alike the pairs are that are nearly the same column, and zero for the others."""
    return np.where((pairs.kappa > COPY_KAPPA) & ~np.eye(len(pairs.lfs), dtype=bool), pairs.kappa, 0.0)


def find_dependence(pairs: Pairs, known: np.ndarray) -> np.ndarray:
    """Return the correlation given the label of the pairs, beside the `known` ones, that have one.

    LFs that are independent given the label have correlations ``r_ij = a_i a_j affinity_ij``. Five
    copies of a poor LF beside four good ones fit that equally well if the copies are taken for the
    label and the good LFs for a dependent group. So suspicion falls on the most alike pairs first:
    they are left out of the fit, and stay out if the other pairs do not account for them.
    """
    r, overlap, together = pairs.observed
    precision = pairs.precision
    # Stray votes dilute the correlation of two voters that mostly abstain together; their agreement shows it.
    choosy = np.outer(*[(pairs.selective & pairs.census.voters)[pairs.lfs]] * 2)
    r = np.where(choosy & (overlap > 0), np.maximum(r, pairs.kappa), r)
    # Two rare rules that meet once or twice are strongly correlated, but on no evidence.
    meetings = np.where(pairs.both_rules, together / np.maximum(r**2, 1e-12), np.inf)
    evidence = np.sqrt(np.minimum(pairs.precision_given(r), meetings))

    def refit(left_out: np.ndarray, start: np.ndarray) -> np.ndarray:
        weight = precision * ~left_out * pairs.affinity
        target, scale, a = weight * r, weight * pairs.affinity, start
        for _ in range(_FIT_STEPS):
            a = (a + (target @ a + _INERTIA * start) / (scale @ a**2 + _INERTIA)) / 2
        return np.clip(a, -_MAX_LOADING, _MAX_LOADING)

    def unexplained(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        excess, noise = r - pairs.affinity * np.outer(a, a), np.sqrt(1 - a**2)
        strength = np.clip(excess / np.outer(noise, noise), 0, 1)
        return (strength > MIN_DEPENDENCE) & (excess * evidence > SIGNIFICANCE), strength

    edges = known
    a = refit(edges, np.full(len(r), 0.5))
    for level in _LEVELS:
        if not (np.abs(r - pairs.affinity * np.outer(a, a)) * evidence > SIGNIFICANCE)[~edges].any():
            break  # nothing is left to explain
        suspects = (precision > 0) & (r > level) & ~edges
        if suspects.any():
            a = refit(edges | suspects, a)
            edges = edges | (suspects & unexplained(a)[0])
            a = refit(edges, a)
    a = refit(known | unexplained(a)[0], a)
    edges, strength = unexplained(a)
    observed = np.where(pairs.selective[pairs.lfs], pairs.n_rows, pairs.n_votes)
    # The label shows in such voters' silence, where they are more alike than their correlation says. A group
    # that kept too much weight would capture the label, so take the root: each one's fidelity to the source.
    strength = np.where(choosy, np.sqrt(strength), strength)
    return (edges & ~known) * strength * overlap / observed[:, None]
