"""Whatever carries labels is matched by them, and a model reads new votes as it read the first."""

import numpy as np
import pandas as pd
import pytest

import pgmws
from pgmws import LabelModel, as_votes, from_answers, synthetic
from pgmws.data.shapes import as_numbers
from pgmws.estimators import EM, MajorityVote, Triplets

L, Y, _, _ = synthetic.independent(300, 5, accuracy=np.linspace(0.65, 0.9, 5), coverage=0.9, random_state=0)
FRAME = pd.DataFrame(L).add_prefix("lf")
MODEL = EM().fit(FRAME)
SCORE = MODEL.score(L, Y)


def shuffled(values):
    return values.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "frame", [FRAME, pd.DataFrame(L), FRAME.assign(id=np.roll(range(300), 1)), FRAME.rename("r{}".format)]
)
def test_a_gold_series_goes_by_the_frames_index(frame):
    gold = pd.Series(Y, frame.index)
    assert MODEL.score(frame, shuffled(gold)) == MODEL.score(shuffled(frame), gold) == SCORE
    assert MODEL.score(frame, shuffled(gold[:50])) == MODEL.score(L[:50], Y[:50])


@pytest.mark.parametrize("kind", [int, str])
def test_gold_by_id_goes_by_the_id_column(kind):
    gold = pd.Series(Y, pd.Index(range(1, 301), name="id").astype(kind))
    frame = FRAME.assign(id=range(1, 301))
    assert MODEL.score(frame, shuffled(gold)) == MODEL.score(frame, gold.to_dict()) == SCORE


@pytest.mark.parametrize("names", [range(5), range(10, 60, 10)])
def test_columns_whose_names_changed_type(names):
    frame = pd.DataFrame(L, columns=names)
    as_text = frame.rename(columns=str).iloc[:, ::-1]
    np.testing.assert_array_equal(EM().fit(frame).predict_proba(as_text), MODEL.predict_proba(L))
    np.testing.assert_allclose(EM().fit(as_text).predict_proba(frame), MODEL.predict_proba(L), atol=1e-6)


def test_a_fitted_lf_is_an_lf_whatever_its_name():
    frame = FRAME.rename(columns={"lf0": "label", "lf1": "has_id"})
    np.testing.assert_array_equal(EM().fit(as_votes(frame, lfs="*")).predict(frame), MODEL.predict(L))


def test_a_model_remembers_signed_coding(tmp_path):
    signed = np.array([-1, 1, 0])[L]
    EM().fit(as_votes(signed, coding="signed")).save(tmp_path / "m.npz")
    model = pgmws.load(tmp_path / "m.npz")
    for votes in (signed, pd.DataFrame(signed).add_prefix("lf"), iter([signed]), as_votes(L)):
        np.testing.assert_allclose(model.predict_proba(votes), MODEL.predict_proba(L))
    assert model.score(signed, 2 * Y - 1) == model.score(signed, Y) == SCORE


@pytest.mark.parametrize("kind", [LabelModel, EM, Triplets, MajorityVote])
def test_a_new_worker_counts_as_the_pooled_one(kind):
    model = kind().fit(FRAME)
    later = from_answers(
        [*"abbcccd"], ["new", "new", "newer", "lf0", "new", "newer", "lf0"], [1, 1, 1, 0, 1, 1, 0]
    )
    assert (
        model.predict(later).tolist() == model.predict(iter([later[:1], later[1:]])).tolist() == [1, 1, 1, 0]
    )
    assert model.covered(later).all()


def test_the_pooled_worker_is_right_as_often_as_the_fitted_votes():
    model = EM(class_balance=[0.5, 0.5], abstention="missing").fit(FRAME)
    later = from_answers(["a", "b"], ["new", "new"], [0, 1])
    assert model.predict_proba(later).diagonal().mean() == pytest.approx(
        (Y[:, None] == L).sum() / (L >= 0).sum(), abs=0.03
    )


def test_real_valued_votes_go_by_the_same_names():
    frame = pd.DataFrame({"id": [7, 8], "b": [0.5, None], "a": pd.array([None, 2], "Int64"), "gold": 1.0})
    values, names = as_numbers(frame, ["a", "b"])
    assert names == ("a", "b")
    np.testing.assert_array_equal(values, [[np.nan, 0.5], [2, np.nan]])


def test_gold_whose_index_could_mean_two_things_is_refused():
    with pytest.raises(ValueError, match="to_numpy"):
        MODEL.score(FRAME, pd.Series(Y, range(1, 301)))
    rows, lfs = np.nonzero(L >= 0)
    answers = pd.DataFrame(
        {"item": rows, "worker": FRAME.columns[lfs], "label": L[rows, lfs], "gold": Y[rows]}
    )
    with pytest.raises(ValueError, match="for each answer"):
        MODEL.score(answers, answers["gold"])
    assert MODEL.score(answers, answers.set_index("item")["gold"]) == SCORE
