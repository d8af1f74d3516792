"""What must not change the answer: order, numbering, chunking, storage, and a trip through a file."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import pgmws
from pgmws import LabelModel, Stream, synthetic
from pgmws.estimators import EM, InverseCovariance, MajorityVote, Triplets

every_model = pytest.mark.parametrize("kind", [MajorityVote, Triplets, InverseCovariance, EM, LabelModel])
seeded = settings(max_examples=8, deadline=None, derandomize=True, database=None)
cases = given(seed=st.integers(0, 10**6), k=st.integers(2, 4), use_graph=st.booleans())


def draw(seed, k, use_graph):
    planted = synthetic.cliques(800, 8, sizes=[2, 2], n_classes=k, random_state=seed)
    return planted.L, {"graph": list(planted.graph.edges)} if use_graph else {}, np.random.default_rng(seed)


@every_model
@seeded
@cases
def test_row_order_lf_order_and_class_numbering(kind, seed, k, use_graph):
    L, options, rng = draw(seed, k, use_graph)
    rows, lfs, classes = rng.permutation(len(L)), rng.permutation(8), rng.permutation(k)
    shuffled = np.append(classes, -1)[L[rows][:, lfs]]
    moved = {"graph": np.argsort(lfs)[options["graph"]].tolist()} if options else {}
    expected = kind(**options).fit_predict_proba(L)
    np.testing.assert_allclose(
        kind(**moved).fit_predict_proba(shuffled)[:, classes], expected[rows], atol=1e-4
    )


@every_model
@seeded
@cases
def test_dense_sparse_and_streamed(kind, seed, k, use_graph):
    L, options, rng = draw(seed, k, use_graph)
    cuts = np.sort(rng.integers(0, len(L), 3))
    expected = kind(**options).fit_predict_proba(L)
    for votes in (sparse.csr_array(L + 1), Stream(lambda: np.split(L, cuts), k)):
        np.testing.assert_allclose(kind(**options).fit_predict_proba(votes), expected, atol=1e-4)


@every_model
def test_chunk_size_and_threads(kind, monkeypatch):
    L = synthetic.cliques(5000, 12, random_state=0).L
    expected = kind().fit_predict_proba(L)
    monkeypatch.setattr("pgmws._kernels.chunks.CHUNK_CELLS", 10_000)
    np.testing.assert_allclose(kind().fit_predict_proba(L), expected, atol=1e-5)


@every_model
def test_a_saved_model_predicts_identically(kind, tmp_path):
    L, options, _ = draw(0, 3, True)
    votes = pgmws.as_votes(L, classes=["x", "y", "z"], names=list("abcdefgh"))
    model = kind(class_balance={"x": 0.3, "y": 0.3, "z": 0.4}, **options).fit(votes)
    model.save(tmp_path / "model")
    loaded = pgmws.load(tmp_path / "model")
    assert type(loaded) is kind
    np.testing.assert_array_equal(loaded.predict_proba(votes), model.predict_proba(votes))
    assert loaded.predict(votes).tolist() == model.predict(votes).tolist()
    assert (loaded.graph_.edges, loaded.notes_) == (model.graph_.edges, model.notes_)
    np.testing.assert_array_equal(loaded.fit(votes).accuracies_, model.accuracies_)
