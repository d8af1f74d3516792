import numpy as np
import pytest

from pgmws import LabelModel, load, synthetic
from pgmws.inspection.survey import SAMPLE_ROWS, survey_of


def test_the_sample_is_small_and_stands_for_all_rows_and_rare_lfs():
    L = np.asarray(synthetic.independent(60_000, 20, random_state=0).L).copy()
    L[40:, 0] = -1
    sample = survey_of(LabelModel().fit(L)).sample
    assert len(sample) < 1.1 * SAMPLE_ROWS
    voted = np.asarray(sample) >= 0
    np.testing.assert_allclose(sample.weights @ voted, (L >= 0).sum(axis=0), rtol=0.04)
    assert sample.weights.sum() == pytest.approx(len(L))
    assert voted[:, 0].sum() == (L[:, 0] >= 0).sum()


def test_changing_the_votes_after_the_fit_changes_nothing():
    L = np.array(synthetic.independent(300, 20, random_state=0).L, np.int8)
    model = LabelModel().fit(L)
    before = model.summary().to_csv()
    L[:] = 0
    assert model.summary().to_csv() == before


def test_a_damaged_sample_is_refused():
    model = LabelModel().fit(synthetic.independent(300, 5, random_state=0).L)
    model.sample_votes_[0, 0] = 99
    with pytest.raises(ValueError, match="damaged"):
        model.summary()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("row_counts", [0, 0, 0, 0]),
        ("row_counts", [300, float("nan"), 0, 0]),
        ("row_counts", list("abcd")),
        ("sample_votes", np.full((300, 5), 0.5)),
        ("sample_weights", np.zeros(300)),
        ("sample_weights", np.full(300, np.inf)),
        ("sample_weights", np.ones((300, 2))),
        ("sample_weights", ["a"] * 300),
        ("sample_gold", np.full(300, 7)),
        ("sample_gold", np.zeros(3, int)),
        ("sample_gold", "x"),
        ("fits_votes", np.ones(2)),
        ("trust", "much"),
    ],
)
def test_a_saved_model_with_an_edited_detail_says_that_it_is_damaged(tmp_path, name, value):
    model = LabelModel().fit(synthetic.independent(300, 5, random_state=0).L)
    model.fit_.details[name] = value
    model.save(tmp_path / "m.npz")
    loaded = load(tmp_path / "m.npz")
    for inspect in loaded.summary, loaded.report:
        with pytest.raises(ValueError, match="damaged"):
            inspect()
