"""Standard errors and intervals of the published estimators, against what repeated samples show."""

import numpy as np
import pytest

from pgmws import load, synthetic
from pgmws.estimators import EM, MACE, InverseCovariance, MajorityVote, Triplets
from pgmws.inspection import standard_errors, summary

SKILLS = np.linspace(0.6, 0.9, 6)


def draw(seed, n_rows=1_500):
    return synthetic.independent(n_rows, 6, accuracy=SKILLS, class_balance=[0.4, 0.6], random_state=seed)


@pytest.mark.parametrize("kind", [MajorityVote, Triplets, InverseCovariance, EM])
def test_standard_errors_and_biases_are_those_of_repeated_samples(kind):
    repeated = np.array([kind().fit(draw(seed).L).accuracies_ for seed in range(80)])
    found = [standard_errors(kind().fit(draw(seed).L), draw(seed).L) for seed in range(3)]
    assert np.mean([each.accuracies for each in found]) == pytest.approx(
        repeated.std(axis=0).mean(), rel=0.15
    )
    bias = np.mean([each.bias.accuracies for each in found], axis=0)
    np.testing.assert_allclose(bias, repeated.mean(axis=0) - SKILLS, atol=0.02)


@pytest.mark.parametrize("kind", [MajorityVote, Triplets, MACE])
def test_intervals_cover_the_truth(kind):
    covered = []
    for seed in range(8):
        L = draw(seed, 4_000).L
        table = summary(kind().fit(L), L)
        covered += list((table["accuracy_low"] <= SKILLS) & (table["accuracy_high"] >= SKILLS))
        assert (table["accuracy_high"] - table["accuracy_low"]).mean() < 0.1
    assert np.mean(covered) > 0.87


def test_errors_fall_with_rows_beyond_the_sample_and_a_bias_does_not():
    few, many = (draw(0, n_rows).L for n_rows in (4_000, 256_000))
    small, large = (standard_errors(Triplets().fit(L), L) for L in (few, many))
    assert small.accuracies.mean() / large.accuracies.mean() == pytest.approx(8, rel=0.25)
    assert np.abs(large.bias.accuracies).max() < 0.005
    assert standard_errors(MajorityVote().fit(many), many).bias.accuracies[0] > 0.05


def test_a_silent_lf_has_no_error_a_given_balance_none_and_a_loaded_model_the_same(tmp_path):
    L = np.column_stack([draw(0).L, np.full(1_500, -1)])
    model = Triplets(class_balance=[0.4, 0.6]).fit(L)
    before, errors = model.accuracies_.copy(), standard_errors(model)
    assert np.isnan(errors.accuracies).tolist() == [False] * 6 + [True]
    assert not errors.class_balance.any()
    np.testing.assert_array_equal(model.accuracies_, before)
    model.save(tmp_path / "model")
    np.testing.assert_allclose(standard_errors(load(tmp_path / "model")).accuracies, errors.accuracies)
