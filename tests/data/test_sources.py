"""Adding statistics over chunks, and the threads that compute them."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from pgmws import LabelModel, as_votes, synthetic
from pgmws._kernels.chunks import total
from pgmws._kernels.threads import map_in_threads
from pgmws.data.chunked import InMemory
from pgmws.data.sources import as_source
from pgmws.estimators import EM


def test_sparse_and_dense_statistics_add_in_any_order():
    narrow, thin = np.full((2, 2), 200.0), sparse.csr_array(100 * np.eye(2))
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


def test_fits_in_several_threads_leave_blas_as_they_found_it():
    L = synthetic.independent(300, 5, random_state=0).L
    with threadpool_limits(2), ThreadPoolExecutor(4) as users:
        before = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        list(users.map(lambda _: LabelModel().fit(L), range(24)))
        assert 2 in before.values()
        assert before.items() <= {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}.items()


@pytest.mark.parametrize("form", ["memory", "stream", "dask"])
def test_what_a_row_carries_stays_with_it(form, monkeypatch):
    monkeypatch.setattr("pgmws._kernels.chunks.CHUNK_CELLS", 2_000)
    rng = np.random.default_rng(0)
    L, X, weights = rng.integers(-1, 2, (1_000, 2)), rng.random((1_000, 3)), rng.random(1_000)
    forms = {"memory": L, "stream": lambda: np.array_split(L, 3), "dask": da.from_array(L, (300, 2))}
    source = as_source(forms[form]).carrying("features", X).carrying("weights", weights).compact()
    found = source.sum(lambda chunk: np.asarray(chunk).T * chunk.weights @ chunk.features)
    np.testing.assert_allclose(found, L.T * weights @ X)
    with pytest.raises(ValueError, match="features have 999 rows"):
        as_source(forms[form]).carrying("features", X[1:]).sum(len)


def test_no_chunk_splits_a_sequence(monkeypatch):
    monkeypatch.setattr("pgmws._kernels.chunks.CHUNK_CELLS", 1_000)
    lengths = [5, 300, 1, 40, 90, 64, 7]
    source = as_source(np.zeros((sum(lengths), 3), int)).carrying("sequence", np.repeat(range(7), lengths))
    by_chunk = source.compact().sum(lambda chunk: [np.unique(chunk.sequence, return_counts=True)[1]])
    assert len(by_chunk) > 2
    assert np.concatenate(by_chunk).tolist() == lengths


def test_a_weight_stands_for_repeated_rows():
    L, times = synthetic.independent(300, 5, random_state=0).L, np.arange(300) % 3
    np.testing.assert_allclose(
        EM().fit(as_source(L).carrying("weights", times)).accuracies_,
        EM().fit(L.repeat(times, axis=0)).accuracies_,
    )
