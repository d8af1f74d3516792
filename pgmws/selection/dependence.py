"""Which LFs repeat each other beyond what the label explains, and how much each should then count."""

from __future__ import annotations

import numpy as np

from pgmws.selection.pairs import Pairs

COPY_KAPPA = 0.9  # two LFs this alike are one source, whether the label explains it or not
MIN_DEPENDENCE = 0.2  # a correlation given the label below this moves too little weight to repair
SIGNIFICANCE = 4.0  # standard errors: about one false edge in 30,000 pairs
STATED_SIGNIFICANCE = 2.0  # the same for an edge that the user gave
_TRACE = 1e-9  # marks a pair that is dependent without repeating, as exclusive rules are
_LEVELS = np.arange(0.9, 0.1, -0.1)  # of correlation, at which pairs come under suspicion
_FIT_STEPS = 25  # of damped least squares, which then has the loadings to about two digits
_SETTLED = 3e-3  # the length of a step that changes no loading's second digit
_INERTIA = 10.0  # rows; holds the loadings that the pairs left in a fit do not determine
_MAX_LOADING = 0.99  # leaves every LF some noise to be correlated in


def exponents(pairs: Pairs, dependence: np.ndarray) -> np.ndarray:
    """Return the power of each LF's likelihood: one over the number of times that its vote is heard."""
    powers = np.where(pairs.census.inert, 0.0, 1.0)
    powers[pairs.lfs] = 1 / (1 + dependence.sum(axis=1, dtype=float))
    return powers


def find_copies(pairs: Pairs) -> np.ndarray:
    """Return how alike the pairs are that are nearly the same column, and zero for the others."""
    kappa = pairs.kappa
    np.fill_diagonal(kappa, 0)
    return np.where(kappa > COPY_KAPPA, kappa, 0)


def find_dependence(pairs: Pairs, known: np.ndarray) -> np.ndarray:
    """Return the correlation given the label of the pairs, beside the `known` ones, that have one.

    Five copies of a poor LF beside four good ones fit one factor equally well if the copies are taken for
    the label and the good LFs for a dependent group. So suspicion falls on the most alike pairs first:
    they are left out of the fit, and stay out if the other pairs do not account for them.
    """
    factor, edges = _OneFactor(pairs), known
    a = factor.refit(edges)
    for level in _LEVELS:
        if not (np.abs(factor.excess(a)) * factor.evidence > SIGNIFICANCE)[~edges].any():
            break  # nothing is left to explain
        suspects = (pairs.precision > 0) & (factor.r > level) & ~edges
        if suspects.any():
            a = factor.refit(edges | suspects, a)
            edges = edges | (suspects & factor.unexplained(a))
            a = factor.refit(edges, a)
    a = factor.refit(known | factor.unexplained(a), a)
    return (factor.unexplained(a) & ~known) * factor.repetition(a)


def confirm_dependence(pairs: Pairs, stated: np.ndarray) -> np.ndarray:
    """Return the correlation given the label of the `stated` pairs whose votes show one.

    Someone suspected these few pairs beforehand, so a lighter test will do. It still leaves out workers
    who merely got the same batch, whose joint table would be mostly noise.
    """
    factor, copies = _OneFactor(pairs), find_copies(pairs) > 0
    # An LF that meets only its stated partners keeps the loading that independence gives it.
    a = factor.refit(stated | copies, factor.refit(copies))
    shown = stated & (np.abs(factor.excess(a)) * factor.evidence > STATED_SIGNIFICANCE)
    return shown * np.maximum(factor.repetition(a), _TRACE)


class _OneFactor:
    """LFs that are independent given the label have correlations ``r_ij = a_i a_j affinity_ij``."""

    def __init__(self, pairs: Pairs) -> None:
        r, overlap, together = pairs.observed
        self.pairs, self.choosy = pairs, np.outer(*[(pairs.selective & pairs.census.voters)[pairs.lfs]] * 2)
        self.affinity = pairs.affinity
        # Stray votes dilute the correlation of two voters that mostly abstain together; their agreement shows it.
        self.r = (
            np.where(self.choosy & (overlap > 0), np.maximum(r, pairs.kappa), r) if self.choosy.any() else r
        )
        # Two rare rules that meet once or twice are strongly correlated, but on no evidence.
        meetings = np.where(pairs.both_rules, together / np.maximum(self.r**2, 1e-12), np.inf)
        self.evidence = np.sqrt(np.minimum(pairs.precision_given(self.r), meetings))

    def refit(self, left_out: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        """Return the loadings a that fit the other pairs."""
        weight = np.where(left_out, 0, self.pairs.precision * self.affinity)
        start = np.full(len(weight), 0.5, weight.dtype) if start is None else start
        target, scale = weight * self.r, np.multiply(weight, self.affinity, out=weight)
        a, pull = start, _INERTIA * start
        for _ in range(_FIT_STEPS):
            gap = (target @ a + pull) / (scale @ (a * a) + _INERTIA) - a
            a = a + gap / 2
            if gap @ gap < _SETTLED**2:
                break
        return a.clip(-_MAX_LOADING, _MAX_LOADING)

    def excess(self, a: np.ndarray) -> np.ndarray:
        return self.r - self.affinity * np.outer(a, a)

    def unexplained(self, a: np.ndarray) -> np.ndarray:
        excess = self.excess(a)
        return (_given_label(excess, a) > MIN_DEPENDENCE) & (excess * self.evidence > SIGNIFICANCE)

    def repetition(self, a: np.ndarray) -> np.ndarray:
        """How much of each row's LF the column's LF repeats."""
        pairs, strength = self.pairs, _given_label(self.excess(a), a)
        observed = np.where(pairs.selective[pairs.lfs], pairs.n_rows, pairs.n_votes).astype(a.dtype)
        # The label shows in choosy voters' silence, where they are more alike than their correlation says. A group
        # that kept too much weight would capture the label, so take the root: each one's fidelity to the source.
        return np.where(self.choosy, np.sqrt(strength), strength) * pairs.observed.overlap / observed[:, None]


def _given_label(excess: np.ndarray, a: np.ndarray) -> np.ndarray:
    """Turn the correlation beyond the loadings into the correlation given the label."""
    return np.clip(excess / np.outer(*[np.sqrt(1 - a**2)] * 2), 0, 1)
