"""The planted models and the measures that several papers share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from pgmws import synthetic
from pgmws.synthetic import Planted

T = TypeVar("T")
BALANCED = (0.5, 0.5)  # the papers on moment estimators take the class balance as known
BACH_WEIGHT = 0.25


def independent(n: int, m: int, seed: int, **changes: Any) -> Planted:
    """Draw from independent LFs with accuracies uniform on (0.6, 0.9) and a coverage of 0.7."""
    return synthetic.independent(
        n, m, random_state=seed, **{"accuracy": (0.6, 0.9), "coverage": 0.7} | changes
    )


def cliques(n: int, m: int, sizes: Sequence[int], seed: int, strength: float = 1.0) -> Planted:
    """Draw from the factor graph with disjoint cliques, and accuracy weights uniform on (0.3, 1)."""
    return synthetic.factor_graph(
        n, m, sizes=sizes, accuracy=(0.3, 1.0), strength=strength, random_state=seed
    )


def bach(n: int, m: int, seed: int) -> Planted:
    """Draw from the setting of Bach et al.: accuracy weights of 1, and two weakly correlated pairs."""
    return synthetic.factor_graph(n, m, sizes=(2, 2), accuracy=1.0, strength=BACH_WEIGHT, random_state=seed)


def signed_accuracies(coverages: np.ndarray, accuracies: np.ndarray) -> np.ndarray:
    """Return E[vote × label] for each LF, with votes in {-1, 0, 1} and labels in {-1, 1}."""
    return coverages * (2 * accuracies - 1)


def signed_error(accuracies: np.ndarray, planted: Planted) -> float:
    """Return the RMSE of E[vote × label], the papers' parameter, given estimated accuracies."""
    estimate = signed_accuracies((planted.L >= 0).mean(axis=0), accuracies)
    truth = signed_accuracies(planted.params.coverages, planted.accuracies)
    return float(np.sqrt(np.mean((estimate - truth) ** 2)))


def timed(fit: Callable[[np.ndarray], T], L: np.ndarray) -> tuple[T, float]:
    """Return ``fit(L)`` and its seconds, after a small fit has paid for imports and caches."""
    fit(L[:1_000, :6])
    start = perf_counter()
    return fit(L), perf_counter() - start
