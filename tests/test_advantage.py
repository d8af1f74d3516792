from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax

import pgmws
from pgmws import synthetic
from pgmws.advantage import (
    WeightRange,
    advantage_bound,
    decide,
    label_density,
    modeling_advantage,
    published_bound,
)
from pgmws.estimators import EM, MajorityVote
from pgmws.structure import RobustPCA


def credit(scores, ties):
    top = np.isclose(scores, scores.max(axis=-1, keepdims=True))
    n_top = top.sum(axis=-1, keepdims=True)
    return top / n_top if ties == "half" else 1.0 * top * (n_top == 1)


def expected_gain(row, k, values, chances, ties):
    """The best weighted vote's gain given this row, over every draw of the LFs' weights."""
    draws = np.array(list(product(range(len(values)), repeat=len(row))))
    log_odds, votes = np.array(values)[draws], np.eye(k)[list(row)]
    scores = (log_odds + np.log(k - 1)) @ votes
    # P(weights, row) = P(weights) prod_j P(a given wrong vote) sum_y exp(score_y) / k
    chance = (
        np.array(chances)[draws].prod(axis=1) * expit(-log_odds).prod(axis=1) * np.exp(scores).sum(axis=1)
    )
    gain = ((credit(scores, ties) - credit(votes.sum(axis=0), ties)) * softmax(scores, axis=1)).sum(axis=1)
    return chance @ gain / chance.sum()


@pytest.mark.parametrize("ties", ["wrong", "half"])
@pytest.mark.parametrize(("k", "most"), [(2, 8), (3, 6), (4, 5)])
def test_the_bound_holds_on_every_row(k, most, ties):
    priors = [((0.5, 1.5), (0.5, 0.5)), ((0.5, 1.0, 1.5), (0.2, 0.6, 0.2)), ((0.5, 1.125), (0.2, 0.8))]
    for size in range(1, most + 1):
        for row in combinations_with_replacement(range(k), size):
            bound = advantage_bound([row], ties=ties, n_classes=k)
            assert all(expected_gain(row, k, *prior, ties) <= bound + 1e-12 for prior in priors), row


def test_two_classes_give_the_closed_form():
    for ones, zeros in product(range(7), repeat=2):
        row = [[1] * ones + [0] * zeros + [-1]]
        g = max(0, 1.5 * min(ones, zeros) - 0.5 * max(ones, zeros))
        led = min(np.tanh(g / 2), expit(-0.9445 * abs(ones - zeros)))
        expected = (led, led) if ones != zeros else (expit(g) * (ones > 0), np.tanh(g / 2) / 2)
        assert (advantage_bound(row), advantage_bound(row, ties="half")) == pytest.approx(expected, abs=1e-4)


def test_the_published_bound_is_as_printed_and_can_fail():
    assert published_bound([[1, 1, 1, 0, 0]]) == pytest.approx(expit(-1))
    assert published_bound([[0, 0, 0, 1, 1]]) == pytest.approx(expit(1))
    assert published_bound([[1, 0]]) == 0 < expected_gain((1, 0), 2, (0.5, 1.5), (0.5, 0.5), "wrong")


def test_the_advantage_peaks_at_middle_density_under_the_bound():
    gains = {}
    for m in (2, 25, 400):
        weights = np.random.default_rng(m).uniform(0.5, 1.5, m)
        L, y, *_ = synthetic.independent(8_000, m, accuracy=expit(weights), coverage=0.1, random_state=0)
        assert label_density(L) == pytest.approx(m / 10, rel=0.05)
        gains[m] = [modeling_advantage(L, y, weights, ties=ties) for ties in ("wrong", "half")]
        assert gains[m][0] <= advantage_bound(L)
        assert decide(L).use_model == (m == 25)
    assert gains[25] == pytest.approx([0.083, 0.014], abs=0.012)
    assert max(gains[2] + gains[400]) < 0.01


def test_a_fitted_model_and_partial_gold():
    L, y, *_ = synthetic.independent(2_000, 6, n_classes=3, random_state=0)
    y[::2], model = -1, EM().fit(L)
    difference = model.score(L, y) - MajorityVote().fit(L).score(L, y)
    assert modeling_advantage(L, y, model, ties="half") == pytest.approx(difference)


def test_every_form_of_votes_gives_one_bound_and_many_votes_do_not_overflow():
    L = synthetic.independent(500, 6, n_classes=3, random_state=0).L
    for votes in (
        sparse.csr_array(L + 1),
        pgmws.Stream(lambda: np.array_split(L, 3)),
        pgmws.as_votes(L).distinct(),
    ):
        assert advantage_bound(votes) == pytest.approx(advantage_bound(L))
    assert advantage_bound([[0, 1] * 2_000, [1] * 4_000]) == pytest.approx(0.5)


@pytest.mark.parametrize("learner", [None, RobustPCA()])
def test_the_decision_finds_the_edges(learner):
    planted = synthetic.cliques(8_000, 12, strength=1.5, random_state=0)
    decision = decide(planted.L, learner=learner)
    assert set(decision.graph.edges) == set(planted.graph.edges)
    assert str(decision).startswith("Fit a model")
    assert not decide(synthetic.independent(8_000, 12, random_state=0).L, learner=learner).graph.edges


def test_too_few_rows_for_edges_still_decide():
    assert "No graph was learned" in decide([[0, 1, -1], [1, 1, 0]]).reason


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: published_bound([[0, 1, 2]]), "for two classes"),
        (lambda: modeling_advantage([[0, 1]], [-1], [1, 1]), "no known label"),
        (lambda: modeling_advantage([[0, 1]], [1], [1]), "each of 2 LFs"),
        (lambda: advantage_bound([[0, 1]], ties="draw"), "ties must be"),
        (lambda: label_density(np.empty((0, 3), int)), "no rows"),
        (lambda: WeightRange(low=1.2), "low <= mean"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_weights_in_a_series_are_matched_by_name():
    L = pd.DataFrame({"good": [1, 0], "bad": [0, 1]})
    assert modeling_advantage(L, [1, 0], pd.Series({"bad": 0.5, "good": 1.5})) == 1
