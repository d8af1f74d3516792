"""Pair statistics against direct counts on the rows."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import cohen_kappa_score

from pgmws.data.sources import as_source
from pgmws.model.pairs import count_pairs


def votes(n, m, k, coverage):
    rng = np.random.default_rng(0)
    L = np.where(rng.random((n, m)) < 0.5, rng.integers(0, k, (n, 1)), rng.integers(0, k, (n, m)))
    L[:, 1] = 1
    return np.where(rng.random((n, m)) < coverage, L, -1)


@pytest.mark.parametrize("shape", [(40, 4, 2, 0.7), (700, 6, 3, 0.7), (700, 5, 2, 1), (300, 150, 4, 0.03)])
@pytest.mark.parametrize("form", [np.asarray, lambda L: sparse.csr_array(L + 1)])
def test_counts_and_kappa(shape, form):
    L = votes(*shape)
    pairs = count_pairs(as_source(form(L)))
    for i, j in product(range(4), repeat=2):
        both = (L[:, i] >= 0) & (L[:, j] >= 0)
        assert pairs.overlap[i, j] == both.sum()
        assert pairs.agreement[i, j] == (both & (L[:, i] == L[:, j])).sum()
        if i != j:
            assert pairs.kappa[i, j] == pytest.approx(cohen_kappa_score(L[:, i], L[:, j]), abs=1e-12)
    np.testing.assert_array_equal(
        pairs.select(np.array([0, 2])).overlap, pairs.overlap[np.ix_([0, 2], [0, 2])]
    )


def test_covariance():
    L = votes(400, 4, 3, 0.6)
    pairs = count_pairs(as_source(L))
    np.testing.assert_allclose(pairs.covariance()[0], np.cov((L[:, pairs.lf] == pairs.vote).T, bias=True))
