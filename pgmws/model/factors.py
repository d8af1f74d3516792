"""Sum-product on a clique tree: from unnormalised potentials to the tables of a label model."""

from __future__ import annotations

import numpy as np

from pgmws.graph import CliqueTree


def calibrate(tree: CliqueTree, log_potentials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normalise P(votes | y) = exp(sum_C log_potentials[pattern of C, y]) / Z(y), for each class.

    Parameters
    ----------
    tree : CliqueTree
    log_potentials : ndarray of shape (tree.n_patterns, k)
        Finite values.

    Returns
    -------
    tables : ndarray of shape (tree.n_patterns, k)
        P(pattern | y); neighbouring cliques agree on their separator.
    log_partition : ndarray of shape (k,)
    """
    beliefs, k = log_potentials.astype(float), log_potentials.shape[1]
    log_partition = _normalise(beliefs[: tree.offsets[tree.n_lone]].reshape(-1, tree.n_states, k)).sum(axis=0)

    def block(c: int, *shape: int) -> np.ndarray:
        return beliefs[tree.offsets[c] : tree.offsets[c + 1]].reshape(*shape, k)

    def separator_first(c: int) -> np.ndarray:
        """The parent's block, with the axes of c's separator moved to the front."""
        parent = tree.cliques[tree.parents[c]]
        axes = [parent.index(j) for j in tree.cliques[c][: tree.n_shared[c]]]
        return np.moveaxis(block(tree.parents[c], *[tree.n_states] * len(parent)), axes, range(len(axes)))

    linked = range(tree.n_lone, len(tree.cliques))
    for c in reversed(linked):  # collect: each clique becomes a conditional and hands its normaliser up
        message = _normalise(block(c, tree.n_states ** tree.n_shared[c], -1))
        if shared := tree.n_shared[c]:
            parent = separator_first(c)
            parent += message.reshape(*[tree.n_states] * shared, *[1] * (parent.ndim - shared - 1), k)
        else:
            log_partition += message[0]
    for c in linked:  # distribute: a conditional times its separator's marginal is a marginal
        if shared := tree.n_shared[c]:
            marginal = separator_first(c).reshape(tree.n_states**shared, -1, k).sum(axis=1, keepdims=True)
            block(c, len(marginal), -1)[:] *= marginal
    return beliefs, log_partition


def _normalise(scores: np.ndarray) -> np.ndarray:
    """Turn log scores into probabilities along axis 1, in place, and return the log normalisers."""
    top = scores.max(axis=1, keepdims=True)
    np.exp(scores - top, out=scores)
    total = scores.sum(axis=1, keepdims=True)
    scores /= total
    return (np.log(total) + top)[:, 0]
