import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, f1_score, log_loss

from pgmws.labeling import LabelingFunction, apply_sfs, keyword_lf, score_slices, slice_rows, slicing_function

FRAME = pd.DataFrame({"text": ["hi", "a song", "long text"]}, index=[7, 8, 9])


@slicing_function(resources={"most": 6})
def short(x, most):
    return len(x.text) <= most


def test_slicing_functions_and_lfs_define_slices():
    ham = LabelingFunction("ham", lambda x: 0 if "text" in x.text else -1)
    slices = apply_sfs([short, keyword_lf("song", "ham"), ham], FRAME)
    assert slices.to_dict("list") == {"short": [1, 1, 0], "keyword_song": [0, 1, 0], "ham": [0, 0, 1]}
    assert list(slice_rows(FRAME, short).index) == [7, 8]


def test_scores_are_scikit_learns_on_each_slice():
    rng = np.random.default_rng(0)
    y, proba, member = rng.integers(-1, 2, 200), rng.dirichlet([1, 1], 200), rng.random(200) < 0.4
    scores = score_slices({"some": member, "none": np.zeros(200)}, y, proba)
    for name, rows in (("overall", y >= 0), ("some", member & (y >= 0))):
        gold, guess = y[rows], proba[rows].argmax(axis=1)
        expected = rows.sum(), accuracy_score(gold, guess), f1_score(gold, guess), log_loss(gold, proba[rows])
        assert scores.loc[name, ["rows", "accuracy", "f1", "log_loss"]].tolist() == pytest.approx(expected)
    assert scores.rows["none"] == 0


def test_class_names_and_abstentions():
    assert score_slices({}, ["a", "b"], ["a", None]).accuracy["overall"] == 0.75
    assert score_slices({}, ["a"], [[0.1, 0.9]], classes=["b", "a"]).accuracy["overall"] == 1
    with pytest.raises(ValueError, match="mask of the 2 rows"):
        score_slices({"a": [True]}, [0, 1], [0, 1])


def test_pandas_predictions_are_matched_by_their_index_and_their_columns():
    slices = apply_sfs([short], FRAME.text)
    gold = pd.Series(["spam", "ham", "ham"], FRAME.index)
    proba = pd.DataFrame({"spam": [0.9, 0.2, 0.7], "ham": [0.1, 0.8, 0.3]}, FRAME.index)[::-1]
    for predicted, classes in (proba, None), (proba, ["ham", "spam"]), (proba.idxmax(axis=1), None):
        assert score_slices(slices, gold, predicted, classes=classes).accuracy.tolist() == [2 / 3, 1]
    assert score_slices({}, gold[:2], proba[1:]).accuracy.item() == 1


def test_a_missing_answer_is_outside_the_slice():
    assert apply_sfs({"flag": lambda x: x.flag}, pd.DataFrame({"flag": [1, 0, None]})).flag.tolist() == [
        1,
        0,
        0,
    ]
