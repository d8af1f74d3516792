"""A fit and prediction allocates at most twice its input plus output, once the rows outweigh the model."""

import tracemalloc

import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.scale import dense, thin
from pgmws import LabelModel
from pgmws.estimators import EM, InverseCovariance, MajorityVote, Triplets

pytestmark = pytest.mark.filterwarnings("ignore::pgmws.FitWarning")


def allocated_over_needed(kind, L):
    kind().fit_predict_proba(dense(100, 5)[0])  # imports are no part of a fit
    with threadpool_limits(2):  # each thread has a few megabytes of work space
        tracemalloc.start()
        try:
            proba = kind().fit_predict_proba(L)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    parts = (L.data, L.indices, L.indptr) if sparse.issparse(L) else (L,)
    return peak / sum(part.nbytes for part in (*parts, proba))


@pytest.mark.parametrize("shape", [(300_000, 50), (100_000, 300)], ids=str)
def test_dense_votes(shape):
    L, _ = dense(*shape)
    for kind in MajorityVote, Triplets, InverseCovariance, EM, LabelModel:
        assert allocated_over_needed(kind, L) < 2, kind


def test_the_pairs_of_many_lfs():
    assert allocated_over_needed(LabelModel, dense(100_000, 700)[0]) < 2


@pytest.mark.parametrize("kind", [MajorityVote, EM, LabelModel])
def test_a_sparse_crowd(kind):
    assert allocated_over_needed(kind, thin(1_000_000, 10_000, 2, 5)[0]) < 2
