"""Adding statistics over chunks, and the threads that compute them."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

from pgmws import as_votes, synthetic
from pgmws._kernels.chunks import total
from pgmws._kernels.threads import map_in_threads
from pgmws.data.sources import InMemory
from pgmws.estimators import EM


def test_narrow_counts_do_not_overflow_and_no_part_is_overwritten():
    narrow, wide = np.full(3, 200, np.uint8), np.ones(3)
    counts, sums, listed = total([(narrow, wide, [1])] * 5)
    assert (counts.tolist(), sums.tolist(), listed) == ([1000] * 3, [5] * 3, [1] * 5)
    assert (narrow.tolist(), wide.tolist()) == ([200] * 3, [1] * 3)


def test_sparse_and_dense_statistics_add_in_any_order():
    narrow, thin = np.full((2, 2), 200, np.uint8), sparse.csr_array(100 * np.eye(2))
    for parts in [narrow, thin, narrow, thin], [thin, thin, narrow, narrow]:
        assert total(parts).tolist() == [[600, 400], [400, 600]]


@pytest.mark.parametrize("rows", [slice(3, 7), slice(None, -4), slice(7, 3), slice(8, 99), slice(1, 9, 3)])
def test_a_slice_of_sparse_votes_is_that_of_the_dense_ones(rows):
    L = np.random.default_rng(0).integers(-1, 2, (10, 4))
    np.testing.assert_array_equal(np.asarray(as_votes(L).to_sparse()[rows]), L[rows])


def test_mapped_chunks_land_in_row_order(monkeypatch):
    monkeypatch.setattr("pgmws._kernels.chunks.CHUNK_CELLS", 500)
    L = np.random.default_rng(0).integers(-1, 2, (1_001, 4))
    np.testing.assert_array_equal(InMemory(as_votes(L)).map(np.asarray), L)


def nested_sum(n):
    return sum(map_in_threads(lambda i: sum(map_in_threads(abs, range(i))), range(n)))


def test_nested_and_simultaneous_passes_finish():
    with threadpool_limits(2), ThreadPoolExecutor(4) as users:
        assert list(users.map(nested_sum, [30] * 40, timeout=60)) == [4060] * 40


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_gets_threads_of_its_own():
    with threadpool_limits(2):
        assert nested_sum(30) == 4060
        child = multiprocessing.get_context("fork").Process(target=nested_sum, args=(30,), daemon=True)
        child.start()
        child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("share", [0, 0.3, 1])
@pytest.mark.parametrize("coverage", [0.7, 0.05])
def test_a_fit_is_the_same_however_little_room_its_encodings_have(share, coverage, monkeypatch):
    votes = synthetic.independent(6_000, 60, coverage=coverage, random_state=0).L
    roomy = EM().fit_predict_proba(votes)
    monkeypatch.setattr("pgmws._kernels.chunks.CHUNK_CELLS", 20_000)
    monkeypatch.setattr("pgmws.data.sources._LEAST_ENCODING_BYTES", 0)
    monkeypatch.setattr("pgmws.data.sources._ENCODING_SHARE", share)
    np.testing.assert_allclose(EM().fit_predict_proba(votes), roomy, atol=1e-9)
