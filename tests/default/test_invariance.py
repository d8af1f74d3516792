"""What must not change the answer, whether the model passes its tests, is hedged or is a vote."""

import numpy as np
import pytest

from pgmws import LabelModel, Stream


@pytest.fixture(params=["fits", "hard_crowd", "tangled_rules"])
def L(request, world):
    if request.param != "fits":
        return request.getfixturevalue(request.param).L
    w = world(3_000, (0.5, 0.3, 0.2))
    return w.add_copies(w.voter(0.5), 3, 0.8).add(w.voters(4) + w.keywords(1)).L


def proba(L):
    return LabelModel().fit_predict_proba(L)


def test_order_of_rows_lfs_and_classes(L):
    rng, k = np.random.default_rng(0), L.max() + 1
    rows, lfs, renamed = rng.permutation(len(L)), rng.permutation(L.shape[1]), np.roll(np.arange(k), 1)
    shuffled = np.append(renamed, -1)[L[rows][:, lfs]]
    np.testing.assert_allclose(proba(shuffled)[:, renamed], proba(L)[rows], atol=1e-8)


def test_an_exact_copy(L):
    assert np.abs(proba(np.c_[L, L[:, -1]]) - proba(L)).max() < 0.03


def test_silent_and_constant_lfs(L):
    padded = np.c_[L, np.full(len(L), -1), np.ones(len(L), int)]
    np.testing.assert_allclose(proba(padded), proba(L), atol=0.01)


def test_streaming(L):
    streamed = LabelModel().fit(Stream(lambda: np.array_split(L, 3), L.max() + 1))
    np.testing.assert_allclose(streamed.predict_proba(L), proba(L), atol=1e-8)


def test_a_warm_start(L):
    warm = LabelModel().fit(L, start=LabelModel().fit(L[:1_000, 1:]))
    assert np.abs(warm.predict_proba(L) - proba(L)).mean() < 0.05
