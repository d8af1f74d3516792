"""Dask input gives the in-memory result, on threads and on a real cluster of worker processes."""

import os

import numpy as np
import pandas as pd
import pytest

from pgmws import LabelModel, structure, synthetic
from pgmws.data.sources import as_source
from pgmws.estimators import EM, InverseCovariance, MajorityVote, Triplets

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

PLANTED = synthetic.cliques(4000, 8, n_classes=3, strength=1.5, random_state=0)
L = PLANTED.L


@pytest.fixture
def client():
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(processes=True, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("kind", [MajorityVote, Triplets, InverseCovariance, EM, LabelModel])
def test_an_array_gives_lazy_predictions_equal_to_those_in_memory(kind):
    lazy = da.from_array(L, chunks=(900, 5))
    proba = kind().fit(lazy).predict_proba(lazy)
    assert isinstance(proba, da.Array)
    np.testing.assert_allclose(proba.compute(), kind().fit(L).predict_proba(L), atol=1e-6)


def test_a_frame_of_class_names_with_gold():
    frame = pd.DataFrame(np.array(["a", "b", "c", None])[L], columns=list("stuvwxyz"))
    gold = np.where(np.arange(len(L)) % 50 == 0, PLANTED.y, -1)
    lazy = dd.from_pandas(frame, npartitions=3)
    model, expected = EM().fit(lazy, gold), EM().fit(frame, gold)
    np.testing.assert_allclose(model.accuracies_, expected.accuracies_, atol=1e-9)
    assert model.predict(lazy).compute().tolist() == expected.predict(frame).tolist()


@pytest.mark.parametrize("name", ["RobustPCA", "PseudoLikelihood", "ScoreTest"])
def test_structure_learners_find_the_same_graph(name):
    learner = getattr(structure, name)
    assert learner().fit(da.from_array(L, chunks=(1500, 8))).graph_.edges == learner().fit(L).graph_.edges


def test_a_bad_vote_is_named_with_its_partition():
    bad = L.copy()
    bad[2010, 4] = 7
    with pytest.raises(ValueError, match="partition 2: LF 4 votes 7 in row 10"):
        EM(n_classes=3).fit(da.from_array(bad, chunks=(1000, 8)))


def test_a_cluster_matches_memory_and_survives_a_worker_lost_in_mid_fit(client, tmp_path):
    def read(block, block_id=None):
        """Count the reads of one block, and end the worker's process on the third."""
        if block_id[0] == 1:
            with open(tmp_path / "reads", "a") as file:
                file.write(f"{os.getpid()}\n")
            if len((tmp_path / "reads").read_text().split()) == 3:
                os._exit(1)
        return block

    lazy = da.from_array(L, chunks=(1000, 8)).map_blocks(read, meta=L[:0])
    model = EM(n_classes=3).fit(lazy)
    readers = (tmp_path / "reads").read_text().split()
    assert len(readers) > 4
    assert readers[2] not in readers[3:]
    assert str(os.getpid()) not in readers
    np.testing.assert_allclose(model.predict_proba(lazy).compute(), EM().fit(L).predict_proba(L), atol=1e-6)
    expected = LabelModel().fit(L).predict_proba(L)
    np.testing.assert_allclose(LabelModel(n_classes=3).fit(lazy).predict_proba(L), expected, atol=1e-6)


@pytest.mark.parametrize("kind", [MajorityVote, Triplets, EM, LabelModel])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_empty_partitions_and_unknown_chunk_sizes(kind):
    frame = dd.from_pandas(pd.DataFrame(L).assign(row=range(len(L))), npartitions=4)
    array = da.from_array(L, chunks=(1000, 5))[da.arange(len(L), chunks=1000) >= 1500]
    expected = kind().fit(L[1500:]).predict_proba(L[1500:])
    for lazy in (frame[frame.row >= 1500].drop(columns="row"), array):
        np.testing.assert_allclose(kind().fit(lazy).predict_proba(lazy).compute(), expected, atol=1e-5)


def test_partitions_break_ties_apart_from_each_other():
    model, tied = MajorityVote().fit([[0, 1]]), np.tile([0, 1], (200, 1))
    lazy = model.predict(da.from_array(tied, chunks=(50, 2)), "random")
    np.testing.assert_array_equal(lazy.compute(), model.predict(tied, "random"))
    labels = model.predict(dd.from_pandas(pd.DataFrame(tied), npartitions=2), "random").compute()
    assert (labels[:100] != labels[100:]).any()


def test_an_array_with_set_votes():
    votes = np.array([[0, 1, {1, 2}], [2, 2, 0]], object)
    lazy = da.from_array(votes, chunks=(1, 3))
    assert MajorityVote().fit(lazy).predict(lazy).compute().tolist() == [1, 2]


@pytest.mark.parametrize("settings", [{}, {"classes": [1, 2, 3]}], ids=str)
def test_a_frames_id_and_gold_are_no_lfs(settings):
    frame = pd.DataFrame(L + 1).mask(L < 0).add_prefix("lf").assign(id=range(len(L)), gold=PLANTED.y + 1)
    lazy = dd.from_pandas(frame, npartitions=3)
    model = EM().fit(as_source(lazy, **settings))
    assert (model.n_features_in_, model.classes_.tolist()) == (L.shape[1], [1, 2, 3])
    np.testing.assert_allclose(model.predict_proba(lazy).compute(), EM().fit_predict_proba(L), atol=1e-6)
