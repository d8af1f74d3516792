from itertools import product

import numpy as np
import pytest

from pgmws._kernels.recurrence import recur
from pgmws.data.bio import legal_steps, spans_of
from pgmws.sequence.markov import TagChain


def random_chain(n, k, seed):
    rng = np.random.default_rng(seed)
    return TagChain(rng.random((k, k)) * legal_steps(k), rng.random((n, k)) ** 3)


def spans(path):
    return set(zip(*spans_of(np.array(path), np.arange(len(path)) == 0), strict=True))


@pytest.mark.parametrize(
    ("n", "k", "seed"), [(1, 3, 0), (2, 5, 1), (5, 5, 2), (5, 5, 3), (7, 3, 4), (4, 7, 5)]
)
def test_inference_matches_enumeration(n, k, seed):
    chain = random_chain(n, k, seed)
    paths = np.array(list(product(range(k), repeat=n)))
    before = np.column_stack([np.zeros(len(paths), int), paths[:, :-1]])
    p = (chain.steps[before, paths] * chain.evidence[np.arange(n), paths]).prod(axis=1)
    p /= p.sum()
    steps = np.zeros((k, k))
    np.add.at(steps, (before, paths), p[:, None])
    best = paths[p.argmax()]

    np.testing.assert_allclose(chain.marginals, np.einsum("p,ptk->tk", p, np.eye(k)[paths]), atol=1e-12)
    np.testing.assert_allclose(chain.step_counts(), steps, atol=1e-12)
    np.testing.assert_array_equal(chain.best_path(), best)
    found = [spans(path) for path in paths]
    expected = [p[[span in those for those in found]].sum() for span in sorted(spans(best))]
    np.testing.assert_allclose(chain.span_probabilities(best), expected, atol=1e-12)


def test_a_long_chain_matches_the_textbook_loops_even_when_it_forgets_slowly():
    n, k = 1500, 5
    chain = random_chain(n, k, 0)
    chain.evidence[200:1100] = [1e-30, 1e-30, 1, 1e-30, 1]  # one long span, of a kind that only its ends tell
    chain.steps[4, 4] = chain.steps[2, 2]
    logs, evidence = np.log(chain.steps + 1e-300), np.log(chain.evidence)
    forward, best, backward = np.zeros((3, n, k))
    forward[0] = best[0] = logs[0] + evidence[0]
    for t in range(1, n):
        forward[t] = np.logaddexp.reduce(forward[t - 1, :, None] + logs) + evidence[t]
        best[t] = (best[t - 1, :, None] + logs).max(axis=0) + evidence[t]
        backward[-1 - t] = np.logaddexp.reduce(logs + evidence[-t] + backward[-t], axis=1)
    path = chain.best_path()

    np.testing.assert_allclose(
        chain.marginals, np.exp(forward + backward - np.logaddexp.reduce(forward[-1])), atol=1e-9
    )
    assert (logs[[0, *path[:-1]], path] + evidence[np.arange(n), path]).sum() == pytest.approx(best[-1].max())


@pytest.mark.parametrize("n", [0, 1, 64, 65, 1000])
def test_a_recurrence_that_never_forgets_is_exact(n):
    np.testing.assert_array_equal(recur(np.add, np.array(5), np.arange(n)), 5 + np.arange(n).cumsum())
