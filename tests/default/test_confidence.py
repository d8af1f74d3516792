import numpy as np
import pytest
from scipy.special import softmax

import pgmws
from pgmws import LabelModel, Stream, as_votes

OVERCONFIDENCE = np.array([0.4, 1, 1, 2.5])


def planted(k=2, n=4000):
    """Return the probabilities of sources that scale their true log-odds, the labels, and the Bayes rule's."""
    rng = np.random.default_rng(0)
    y = rng.integers(k, size=n)
    log_ratios = 0.9 * (0.9 * np.eye(k)[y][:, None] + rng.normal(size=(n, 4, k)))
    return softmax(log_ratios * OVERCONFIDENCE[:, None], axis=2), y, log_ratios.sum(axis=1).argmax(axis=1)


@pytest.mark.parametrize("k", [2, 4])
def test_soft_votes_beat_their_thresholded_form_and_come_near_the_bayes_rule(k):
    P, y, bayes = planted(k)
    soft, hard = (LabelModel().fit(votes).score(votes, y) for votes in (P, P.argmax(axis=2)))
    assert soft > (bayes == y).mean() - 0.02 > hard
    assert soft.brier < hard.brier - 0.03


def test_each_source_is_calibrated():
    slopes = LabelModel().fit(planted()[0]).confidence_slopes_
    assert slopes * OVERCONFIDENCE == pytest.approx(1, abs=0.35)


def test_one_hot_votes_equal_hard_ones():
    L = planted(3)[0].argmax(axis=2)
    L[::3, 1] = -1
    one_hot = np.where((L >= 0)[..., None], np.eye(3)[L], np.nan)
    for votes in one_hot, as_votes(L, confidence=np.ones(L.shape)):
        assert np.allclose(LabelModel().fit_predict_proba(votes), LabelModel().fit_predict_proba(L))


def test_a_confidence_counts_only_if_it_goes_with_being_right():
    P, y, _ = planted()
    L, confidence = P.argmax(axis=2), P.max(axis=2)
    confidence[:, 1] = np.random.default_rng(1).permutation(confidence[:, 1])
    confidence[:, 2] = np.nan
    model = LabelModel().fit(as_votes(L, confidence=confidence))
    assert model.confidence_slopes_[1:3] == pytest.approx(0, abs=0.15)
    assert model.score(as_votes(L, confidence=confidence), y) > LabelModel().fit(L).score(L, y) + 0.01


def test_streamed_saved_and_explained(tmp_path):
    P, _, _ = planted(n=800)
    LabelModel().fit(Stream(lambda: iter(np.array_split(P, 3)))).save(tmp_path / "model.npz")
    model = pgmws.load(tmp_path / "model.npz")
    proba = model.predict_proba(P)
    assert np.allclose(proba, LabelModel().fit_predict_proba(P), atol=1e-3)
    explanation = model.explain(P, 5)
    assert explanation.log_odds == pytest.approx(abs(np.log(proba[5, 0] / proba[5, 1])))
    assert "(interactions)" not in explanation.contributions.index
