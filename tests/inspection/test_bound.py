"""The Cramér-Rao bound, against the Fisher information by finite differences and against maximum likelihood."""

from dataclasses import replace

import numpy as np
import pytest

from pgmws import Params, synthetic
from pgmws.estimators import EM
from pgmws.inspection import cramer_rao_bound
from pgmws.model.inference import log_probability


def by_finite_differences(planted, n_rows, known_balance):
    true, rows = planted.params, planted.population()
    chances, k = rows.weights / rows.weights.sum(), len(true.class_balance)

    def moved(step):
        balance = true.class_balance * np.exp(step[:k] * (not known_balance))
        return Params.from_weights(
            true.schema, true.tree, balance, true.tables * np.exp(step[k:].reshape(-1, k))
        )

    def slopes(measure):
        steps = 1e-5 * np.eye(k + true.tables.size)
        return np.array([measure(moved(step)) - measure(moved(-step)) for step in steps]) / 2e-5

    scores = slopes(lambda params: log_probability(params, replace(rows, weights=None)))
    gradients = slopes(lambda params: np.append(params.accuracies, params.class_balance))
    inverse = np.linalg.pinv(n_rows * (scores * chances) @ scores.T, 1e-9, hermitian=True)
    return np.sqrt(np.einsum("ai,ab,bi->i", gradients, inverse, gradients))


@pytest.mark.parametrize("known_balance", [False, True])
@pytest.mark.parametrize(
    "planted",
    [
        synthetic.independent(0, 4, class_balance=[0.3, 0.7], random_state=0),
        synthetic.independent(0, 4, n_classes=3, random_state=1),
        synthetic.cliques(0, 5, sizes=[2], random_state=2),
    ],
)
def test_the_bound_is_the_inverse_fisher_information(planted, known_balance):
    bound = cramer_rao_bound(planted.params, 500, known_balance=known_balance)
    expected = by_finite_differences(planted, 500, known_balance)
    np.testing.assert_allclose(np.concatenate(bound), expected, rtol=0.01, atol=1e-7)


def test_maximum_likelihood_reaches_the_bound_of_a_model_too_large_to_list():
    draws = [synthetic.independent(2_000, 14, accuracy=0.65, random_state=seed) for seed in range(25)]
    errors = [EM().fit(planted.L).accuracies_ - 0.65 for planted in draws]
    bound = cramer_rao_bound(draws[0].params, 2_000).accuracies
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(bound.mean(), rel=0.1)


def test_the_rows_must_be_some():
    with pytest.raises(ValueError, match="n_rows"):
        cramer_rao_bound(synthetic.independent(0, 3).params, 0)
