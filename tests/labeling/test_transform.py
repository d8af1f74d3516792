import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pgmws.labeling import (
    ApplyAllPolicy,
    LabelingFunction,
    MeanFieldPolicy,
    RandomPolicy,
    apply_tfs,
    preprocessor,
    transformation_function,
)

COLUMNS = {"text": ["a b", "c"], "label": [1, 0]}


@preprocessor
def split(x):
    x.words = x.text.split()
    return x


@transformation_function(pre=[split])
def reverse(x):
    x.text = " ".join(x.words[::-1])
    return x if len(x.words) > 1 else None


@transformation_function()
def exclaim(x):
    x.text += "!"
    return x


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_comes_back_as_its_own_kind(make):
    data = make(COLUMNS)
    augmented, origins = apply_tfs([reverse, exclaim], data, return_origins=True)
    assert type(augmented) is type(data)
    assert pa.table(augmented).select(["text", "label"]).to_pydict() == {
        "text": ["a b", "b a", "a b!", "c", "c!"],
        "label": [1, 1, 1, 0, 0],
    }
    assert "words" not in pa.table(augmented).column_names
    assert origins.tolist() == [0, 0, 0, 1, 1]
    assert pa.table(data).to_pydict() == COLUMNS


def test_pandas_keeps_its_index_and_types():
    frame = pd.DataFrame(COLUMNS, index=["x", "y"]).astype({"label": "category"})
    augmented = apply_tfs([reverse, exclaim], frame, ApplyAllPolicy(2, keep_original=False))
    assert list(augmented.text.items()) == [("x", "b a!")] * 2 + [("y", "c!")] * 2
    assert augmented.label.dtype == "category"


def test_missing_numbers_arrays_and_new_columns():
    augmented = apply_tfs([lambda x: {"get": x["get"] + 1, "new": "a"}], pl.DataFrame({"get": [1, None]}))
    assert augmented.to_dict(as_series=False) == {"get": [1, 2, None, None], "new": [None, "a", None, "a"]}
    arrays = apply_tfs([lambda x: {"v": x.v * 2}], pd.DataFrame({"v": [np.ones(2), np.ones(3)]}))
    assert [v.sum() for v in arrays.v] == [2, 4, 3, 6]


def test_a_list_in_a_record_is_not_changed_in_place():
    rows = [{"words": ["a"]}]
    assert apply_tfs([lambda x: x.words.append("b") or x], rows) == [{"words": ["a"]}, {"words": ["a", "b"]}]
    assert rows == [{"words": ["a"]}]


def test_random_policies_follow_their_chances_and_seed():
    policy = MeanFieldPolicy(2, sequence_length=1, n_per_original=1_000, keep_original=False, p=[0.2, 0.8])
    made = [apply_tfs([reverse, exclaim], [{"text": "a b"}], policy, random_state=0) for _ in range(2)]
    assert made[0] == made[1]
    assert np.mean([row["text"] == "b a" for row in made[0]]) == pytest.approx(0.2, abs=4 * 0.4 / 1_000**0.5)


def test_faults():
    with pytest.raises(ValueError, match="'exclaim', row 1"):
        apply_tfs([exclaim], [{"text": "a"}, {"text": None}])
    with pytest.raises(ValueError, match="Return x, or None"):
        apply_tfs([lambda x: x.text], [{"text": "a"}])
    with pytest.raises(ValueError, match="There are 1 TFs"):
        apply_tfs([exclaim], [{"text": "a"}], RandomPolicy(3))
    with pytest.raises(ValueError, match="sum to 1"):
        RandomPolicy(p=[0.5, 0.2])


def test_a_plain_text_is_the_same_as_x_and_as_x_text_after_each_step():
    def shout(x):
        x.text = x.text.upper()
        return x

    tfs = [shout, lambda x: x + "!", lambda x: {"text": x.text + "?"}]
    assert apply_tfs(tfs, ["a"], ApplyAllPolicy()) == ["a", "A!?"]
    assert LabelingFunction("itself", str, pre=[shout])("a") == "A"
