from itertools import product

import numpy as np
import pytest

from pgmws import as_votes, synthetic
from pgmws.estimators import EM
from pgmws.inspection.subsets import best_subset, source_values


def explained(L, target, subsets):
    """The fall in the squared error for each subset, by plain least squares."""
    k = target.shape[1]
    X = (np.asarray(L)[:, :, None] == np.arange(k)).reshape(len(target), -1).astype(float)
    X, target = X - X.mean(axis=0), target - target.mean(axis=0)
    gram, cross = X.T @ X, X.T @ target
    columns = (np.repeat(subset, k) for subset in subsets)
    return np.array([(np.linalg.lstsq(gram[S][:, S], cross[S])[0] * cross[S]).sum() for S in columns])


@pytest.mark.parametrize("with_gold", [False, True])
def test_values_are_those_of_least_squares(with_gold):
    L, y, *_ = synthetic.independent(3_000, 5, n_classes=3, random_state=0)
    model = EM().fit(L)
    target = np.eye(3)[y] if with_gold else model.predict_proba(L)
    alone = np.eye(5, dtype=bool)
    (whole,) = explained(L, target, [np.ones(5, bool)])
    table = source_values(model, L, y if with_gold else None)
    assert table["marginal"].is_monotonic_increasing
    expected = np.column_stack([whole - explained(L, target, ~alone), explained(L, target, alone)]) / whole
    np.testing.assert_allclose(table.sort_index(), expected, atol=2e-3)


@pytest.mark.parametrize(("m", "seed"), [(6, 0), (9, 1), (13, 2), (13, 3)])
def test_the_subset_is_that_of_exhaustive_search(m, seed):
    L = synthetic.cliques(2_000, m, random_state=seed).L
    model, costs = EM().fit(L), np.random.default_rng(seed).uniform(0.2, 3, m)
    subsets = np.array(list(product([False, True], repeat=m)))[1:]
    values = explained(L, model.predict_proba(L), subsets)
    for budget in costs.sum() * np.array([0.25, 0.5]):
        found = best_subset(model, L, budget, costs)
        assert found.cost == pytest.approx(costs[found.lfs].sum())
        assert found.cost <= budget
        assert found.retained == pytest.approx(values[subsets @ costs <= budget].max() / values[-1], abs=1e-3)


def test_a_cheap_copy_replaces_its_original_and_a_silent_source_is_not_bought():
    L, y, *_ = synthetic.independent(3_000, 3, accuracy=[0.9, 0.8, 0.6], random_state=0)
    L = np.column_stack([L, L[:, 0], np.full(3_000, -1)])
    votes = as_votes(L, names=["dear", "fair", "weak", "cheap", "silent"])
    model, costs = EM().fit(votes), {"cheap": 1, "dear": 2, "fair": 1, "weak": 1, "silent": 0.1}
    assert best_subset(model, votes, 2.5, costs, y=y).lfs == ["fair", "cheap"]
    assert best_subset(model, votes, 100, costs, y=y).lfs == ["fair", "weak", "cheap"]
    with pytest.raises(ValueError, match="buys no source"):
        best_subset(model, votes, 0.5)
    with pytest.raises(ValueError, match="must name every LF"):
        best_subset(model, votes, 2, {"dear": 1})
