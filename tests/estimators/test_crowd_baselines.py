"""GLAD and MACE, on their own planted models and beside crowd-kit."""

import numpy as np
import pytest
from scipy.special import expit

from pgmws.estimators import GLAD, MACE


def test_mace_recovers_competences_and_habits():
    rng, competence = np.random.default_rng(0), np.linspace(0.1, 0.9, 8)
    y = rng.integers(0, 3, (20_000, 1))
    L = np.where(rng.random((20_000, 8)) < competence, y, rng.choice(3, (20_000, 8), p=[0.6, 0.3, 0.1]))
    model = MACE().fit(np.where(rng.random(L.shape) < 0.7, L, -1))
    np.testing.assert_allclose(model.competences_, competence, atol=0.02)
    np.testing.assert_allclose(model.habits_[0], [0.6, 0.3, 0.1], atol=0.02)


def test_glad_recovers_abilities_and_ranks_items():
    rng, ability = np.random.default_rng(0), np.linspace(-0.3, 1.2, 20)
    y, ease = rng.integers(0, 2, (5_000, 1)), rng.lognormal(1, 1, (5_000, 1))
    L = np.where(rng.random((5_000, 20)) < expit(ability * ease), y, 1 - y)
    model = GLAD().fit(L)
    np.testing.assert_allclose(model.abilities_, ability, atol=0.1)
    assert np.corrcoef(np.log(model.eases(L)), np.log(ease[:, 0]))[0, 1] > 0.7


@pytest.mark.parametrize(
    ("name", "glad", "mace"),
    # crowd-kit 1.4.2. Its MACE needs workers and labels that are numbered in order of first appearance.
    [("bluebird", 0.722, 0.861), ("rte", 0.926, 0.926), ("dog", 0.834, 0.830), ("sp_amt", 0.946, 0.946)],
)
def test_accuracies_are_crowd_kits(data, name, glad, mace):
    crowd = np.load(data / "votes" / "crowd" / f"{name}.npz")
    L, y = crowd["L"], crowd["y"]
    assert GLAD().fit(L).score(L, y) == pytest.approx(glad, abs=0.003)
    assert MACE().fit(L).score(L, y) == pytest.approx(mace, abs=0.001)
