import numpy as np
import pytest

from pgmws import LabelModel, synthetic
from pgmws.inspection.survey import SAMPLE_ROWS, survey_of


def test_the_sample_is_small_and_stands_for_all_rows_and_rare_lfs():
    L = np.asarray(synthetic.independent(60_000, 20, random_state=0).L).copy()
    L[40:, 0] = -1
    sample = survey_of(LabelModel().fit(L)).sample
    assert len(sample) < 1.1 * SAMPLE_ROWS
    voted = np.asarray(sample) >= 0
    np.testing.assert_allclose(sample.weights @ voted, (L >= 0).sum(axis=0), rtol=0.04)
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
