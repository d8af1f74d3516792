"""Random changes to a real set, which show whether a result depends on its exact sources.

With the set filled in, as in ``partial(stray_votes, load("rules/sms"))``, each is a generator for the benchmark.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from pgmws.data.schema import ABSTAIN
from pgmws.datasets.contents import Dataset


def fewer_sources(data: Dataset, *, share: float = 0.5, random_state: Any = None) -> Dataset:
    """Return the set with a random `share` of its LFs, and at least three."""
    m = data.L.shape[1]
    n_kept = max(round(_checked(share) * m), 3)
    kept = np.sort(np.random.default_rng(random_state).permutation(m)[:n_kept])
    return replace(data, L=data.L[:, kept], names=data.names and tuple(data.names[j] for j in kept))


def stray_votes(data: Dataset, *, share: float = 0.02, random_state: Any = None) -> Dataset:
    """Return the set with each vote changed to a random other class with probability `share`."""
    rng, L, k = np.random.default_rng(random_state), data.L.copy(), data.n_classes
    votes = L[L != ABSTAIN]
    strays = rng.random(len(votes)) < _checked(share)
    L[L != ABSTAIN] = (votes + strays * rng.integers(1, k, len(votes))) % k
    return replace(data, L=L)


def planted_copies(
    data: Dataset, *, n_copies: int = 3, share: float = 0.9, random_state: Any = None
) -> Dataset:
    """Return the set with `n_copies` more LFs, each of which repeats a random `share` of one LF's votes.

    That LF is drawn in proportion to its number of votes, since a copy of a rare voter changes nothing.
    """
    rng, n_votes = np.random.default_rng(random_state), (data.L != ABSTAIN).sum(axis=0)
    copied = rng.choice(len(n_votes), p=n_votes / n_votes.sum())
    copies = np.where(rng.random((len(data.L), n_copies)) < _checked(share), data.L[:, [copied]], ABSTAIN)
    names = data.names and (*data.names, *(f"{data.names[copied]}, copy {i + 1}" for i in range(n_copies)))
    return replace(data, L=np.hstack([data.L, copies]), names=names)


def _checked(share: float) -> float:
    if not 0 <= share <= 1:
        raise ValueError(f"share must lie between 0 and 1, not {share!r}.")
    return share
