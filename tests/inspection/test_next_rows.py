import numpy as np
import pytest
from scipy import sparse

from pgmws import LabelModel, Stream, synthetic
from pgmws.estimators import MajorityVote
from pgmws.inspection import rows_to_label


@pytest.fixture(scope="module")
def fitted():
    L, y, *_ = synthetic.independent(5_000, 5, random_state=0)
    return LabelModel().fit(L), np.asarray(L), y


def test_picks_are_varied_and_stand_for_many_errors(fitted):
    model, L, y = fitted
    rows = model.rows_to_label(L, 20)
    _, pattern = np.unique(L, axis=0, return_inverse=True)
    errors = np.bincount(pattern, model.predict(L, "first") != y)
    assert len(set(pattern[rows])) == 20
    assert errors[pattern[rows]].sum() > 0.7 * np.sort(errors)[-20:].sum()


def test_of_equally_uncertain_patterns_the_common_one_comes_first_but_not_twice():
    L = [[0, 1, -1]] * 2 + [[1, 0, -1]] * 9 + [[1, 1, 1]] * 50
    assert rows_to_label(MajorityVote().fit(L), L, 2).tolist() == [2, 0]


def test_the_form_of_the_votes_does_not_matter(fitted):
    model, L, _ = fitted
    for form in sparse.csr_array(L + 1), Stream(lambda: np.array_split(L, 4)):
        assert model.rows_to_label(form, 10).tolist() == model.rows_to_label(L, 10).tolist()


def test_a_second_round_goes_on_where_the_first_stopped(fitted):
    model, L, y = fitted
    rows, known = model.rows_to_label(L, 20), np.full(len(L), -1)
    known[rows[:10]] = y[rows[:10]]
    assert model.rows_to_label(L, 10, y=known).tolist() == rows[10:].tolist()
    assert sorted(model.rows_to_label(L[:5], 99, y=[0, -1, 1, -1, -1])) == [1, 3, 4]


def test_refusals(fitted):
    model, L, _ = fitted
    with pytest.raises(ValueError, match="number of rows"):
        model.rows_to_label(L, -1)
    with pytest.raises(ValueError, match="2 labels for 5000 rows"):
        model.rows_to_label(L, y=[0, 1])
