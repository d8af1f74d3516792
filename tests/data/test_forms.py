"""Input that is read in many pieces gives the votes, and the errors, of input that is read whole."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from pgmws import as_votes, from_answers

L = np.random.default_rng(0).integers(-1, 2, (500, 4)).astype(np.int8)
L[:, 0] = np.maximum(L[:, 0], 0)
NAMES = np.array(["ham", "spam", None], object)
FORMS = {
    "int64": lambda L: L.astype(np.int64),
    "floats with NaN": lambda L: np.where(L < 0, np.nan, L),
    "a frame of int8": pd.DataFrame,
    "a named frame of floats": lambda L: pd.DataFrame(L).mask(L < 0).add_prefix("lf"),
    "a frame of nullable Int8": lambda L: pd.DataFrame(L).astype("Int8").mask(L < 0),
    "a frame of categories": lambda L: pd.DataFrame(NAMES[L]).astype("category"),
    "an array of names": lambda L: NAMES[L],
    "lists of names": lambda L: NAMES[L].tolist(),
    "a sparse matrix": lambda L: sparse.csr_array(L + 1),
    "masked": lambda L: np.ma.array(L, mask=L < 0),
    "fixed-width text": lambda L: np.array(["ham", "spam", ""])[L],
    "by column": np.asfortranarray,
    "polars": lambda L: pl.DataFrame(L, orient="row").select(pl.all().replace(-1, None)),
    "nullable booleans": lambda L: pd.DataFrame(L > 0).astype("boolean").mask(L < 0),
}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr("pgmws._kernels.narrow._PIECE_CELLS", 32)
    monkeypatch.setattr("pgmws._kernels.narrow._TASK_CELLS", 512)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_votes(form):
    np.testing.assert_array_equal(as_votes(FORMS[form](L)), L)


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
def test_names_that_outgrow_a_byte_on_the_way(wrap):
    codes = np.sort(np.random.default_rng(0).integers(0, 300, (3_000, 3)), axis=0)
    names = np.array([f"c{code:03}" for code in range(300)], object)
    np.testing.assert_array_equal(as_votes(wrap(names[codes])), codes)


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, FORMS["masked"]])
@pytest.mark.parametrize("settings", [{"n_classes": 2}, {"coding": "signed"}], ids=str)
def test_an_error_names_the_first_bad_cell(wrap, settings):
    bad = L.copy()
    bad[300, 3] = bad[301, 1] = 7
    with pytest.raises(ValueError, match="LF 3 votes 7 in row 300"):
        as_votes(wrap(bad), **settings)


def test_a_missing_value_abstains_among_signed_votes():
    frame = pd.DataFrame({"a": [1, -1, pd.NA], "b": [0, pd.NA, 1]}, dtype=object)
    assert np.asarray(as_votes(frame, coding="signed")).tolist() == [[1, -1], [0, -1], [-1, 1]]


@pytest.mark.parametrize("repeats", ["first", "last"])
def test_repeated_answers_in_any_order(repeats):
    answers = np.random.default_rng(0).integers([0, 0, -1], [40, 9, 3], (1_500, 3))
    votes, expected = from_answers(*answers.T, repeats=repeats), np.full((40, 9), -1)
    for item, worker, label in answers[answers[:, 2] >= 0][:: 1 if repeats == "last" else -1]:
        expected[item, worker] = label
    np.testing.assert_array_equal(votes, expected[np.ix_(votes.items, votes.names)])


def test_ids_keep_their_type():
    days = [date(2020, 1, 1), date(2020, 1, 2)]
    assert as_votes(pl.DataFrame({"item": days, "worker": "a", "label": [0, 1]})).items.tolist() == days


def test_a_short_row_far_down_a_list_of_names():
    with pytest.raises(ValueError, match="differ in length"):
        as_votes([["a", "b"]] * 200 + [["a"]])
