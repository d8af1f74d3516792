"""A recurrence along a long chain, run on many stretches of it side by side."""

from __future__ import annotations

from collections.abc import Callable
from math import isqrt

import numpy as np

_SHORTEST_STRETCH = 64  # a wrong start is usually forgotten in far fewer steps
_ROUNDING = 1e-13


def recur(
    step: Callable[[np.ndarray, np.ndarray], np.ndarray], first: np.ndarray, inputs: np.ndarray
) -> np.ndarray:
    """Return every ``state[t] = step(state[t - 1], inputs[t])``, where `first` comes before ``state[0]``.

    `step` takes many states and inputs at once, one in each row. Every stretch first starts from `first`.
    It is then redone from the end of the stretch before it, as far as that changes it. So the result is
    exact, and a chain that forgets its past, as a hidden Markov model does, costs little more than one pass.

    Examples
    --------
    >>> recur(np.maximum, np.array(0), np.array([1, 3, 2])).tolist()
    [1, 3, 3]
    """
    length = max(min(len(inputs), _SHORTEST_STRETCH), isqrt(len(inputs)) // 2, 1)
    n_stretches = -(-len(inputs) // length)
    padded = np.resize(inputs, (n_stretches, length, *inputs.shape[1:]))
    by_step = np.ascontiguousarray(padded.swapaxes(0, 1))
    states = np.empty((length, n_stretches, *first.shape), first.dtype)
    state = np.broadcast_to(first, states.shape[1:])
    for t in range(length):
        states[t] = state = step(state, by_step[t])
    stale = np.arange(1, n_stretches)
    while len(stale):
        state = states[-1, stale - 1]
        for t in range(length):
            state, before = step(state, by_step[t, stale]), states[t, stale]
            states[t, stale] = state
            differs = (abs(state - before) > _ROUNDING * abs(state)).reshape(len(stale), -1).any(axis=1)
            stale, state = stale[differs], state[differs]
            if not len(stale):
                break
        stale = stale[stale < n_stretches - 1] + 1  # these follow a stretch that changed to its very end
    return states.swapaxes(0, 1).reshape(-1, *first.shape)[: len(inputs)]
