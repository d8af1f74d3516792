"""What the authors' packages compute, for comparisons that quote them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

_STEPS, _STEP_SIZE, _MOMENTUM, _FIRST_PRECISION = 100, 0.01, 0.9, 0.7  # Snorkel's defaults


def flyingsquid_loadings(second: np.ndarray, apart: np.ndarray, aggregate: Callable) -> np.ndarray:
    """Return ``a_i = E[s_i y]`` for signed votes s and label y, given ``second = E[s s']``.

    It is the mean or median of ``sqrt|second_ij second_il / second_jl|`` over all j and l that are `apart`
    from i and from each other. A zero denominator counts as an estimate of zero.
    """
    root, (j, l) = np.sqrt(np.abs(second)), np.nonzero(np.triu(apart))  # noqa: E741
    inverse = 1 / np.where(root[j, l] > 1e-7, root[j, l], np.inf)
    return np.array(
        [
            aggregate((own[j] * own[l] * inverse)[far[j] & far[l]])
            for own, far in zip(root, apart, strict=True)
        ]
    )


def flyingsquid_joint(shares: np.ndarray, a: np.ndarray, balance: np.ndarray) -> np.ndarray:
    """Return P(state, Y), shape (m, 3, 2), from each LF's share of each state and its ``a = E[s y]``.

    Silence is independent of y, so ``P(s, y) = P(s) / 2 + y (s a + P(votes) E[y]) / 4`` for the two votes.
    A negative cell changes its sign.
    """
    sign = np.array([-1.0, 1.0])
    tilt = sign * a[:, None] + (1 - shares[:, :1]) * (balance @ sign)
    votes = shares[:, 1:, None] / 2 + tilt[:, :, None] * sign / 4
    joint = np.abs(np.concatenate([shares[:, :1, None] * balance, votes], axis=1))
    return joint / joint.sum(axis=(1, 2), keepdims=True)


def snorkel_descent(
    second: np.ndarray, apart: np.ndarray, names: np.ndarray, balance: np.ndarray
) -> np.ndarray:
    """Return ``mu = P(column | Y)``, shape (d, k), given ``second = E[x x']`` for the vote indicators x.

    The loss is ``|apart * (second - mu diag(p) mu')|^2 + |mu p - diag(second)|^2``. Snorkel takes 100 steps
    down it, from LFs that are right when a column `names` the class, and has seldom arrived by then.
    It scales that start by a random number from 0 to 1; here it is one half.
    """
    mean = second.diagonal()
    mu = np.minimum(_FIRST_PRECISION * names * mean[:, None] / np.maximum(balance, 1e-12), 1) / 2
    velocity = np.zeros_like(mu)
    for _ in range(_STEPS):
        gap = apart * (second - (mu * balance) @ mu.T)
        velocity = _MOMENTUM * velocity + (2 * (mu @ balance - mean)[:, None] - 4 * gap @ mu) * balance
        mu = mu - _STEP_SIZE * velocity
    return mu
