from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from pgmws import AnyOf, Stream, as_votes
from pgmws.labeling import (
    apply_lfs,
    apply_sfs,
    conflict_matrix,
    filter_unlabeled,
    keyword_lf,
    lf_mistakes,
    lf_summary,
    overlap_matrix,
    score_slices,
)

L = np.array([[0, 0, -1, -1], [1, 0, 1, -1], [2, -1, -1, -1], [-1, 1, 1, -1], [-1, -1, -1, -1]])
Y = [0, 1, 0, -1, 2]
FORMS = [np.array, lambda L: sparse.csr_array(L + 1), lambda L: Stream(lambda: np.array_split(L, 2), 3)]


@pytest.mark.parametrize("form", FORMS)
def test_summary_worked_out_row_by_row(form):
    assert lf_summary(form(L), Y).sort_index().round(9).to_dict("list") == {
        "polarity": [[0, 1, 2], [0, 1], [1], []],
        "coverage": [0.6, 0.6, 0.4, 0],
        "overlaps": [0.4, 0.6, 0.4, 0],  # row 2 has one voter
        "conflicts": [0.2, 0.2, 0.2, 0],  # row 1, for all three, though two of them agree
        "correct": [2, 1, 1, 0],  # row 3 has no gold
        "incorrect": [1, 1, 0, 0],
        "accuracy": [0.666666667, 0.5, 1, 0],
        "recall": [0.5, 0.333333333, 1, 0],  # of four, three and one gold rows in the classes voted for
    }
    assert lf_summary(form(L), Y).index.tolist() == [1, 0, 2, 3]


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_mistakes_are_rows_to_read(table):
    votes = as_votes(
        [["a", "b"], ["b", "b"], ["b", AnyOf("a", "b")], ["a", "b"]], names=["p", "q"], classes=[*"abc"]
    )
    mistakes = lf_mistakes(votes, ["a", "b", "c", None], table({"text": [*"wxyz"], "gold": range(4)}))
    assert mistakes.reset_index().to_numpy().tolist() == [
        ["q", 0, "b", "a", "w", 0],
        ["q", 2, AnyOf("a", "b"), "c", "y", 2],
        ["p", 2, "b", "c", "y", 2],
    ]
    assert lf_mistakes(votes, [None, "b", None, None], table({"text": [*"wxyz"]})).empty
    with pytest.raises(ValueError, match="data has 1 rows and L has 4"):
        lf_mistakes(votes, [None] * 4, ["w"])


def test_gold_and_data_are_matched_by_the_index_of_the_rows():
    frame = pd.DataFrame({"text": ["buy", "buy a song", "hi"], "y": [1, 0, 0]}, index=[*"pqr"])
    votes, shuffled = apply_lfs([keyword_lf("buy", 1)], frame), frame.iloc[[1, 2, 0]]
    assert lf_summary(votes, shuffled.y).recall.tolist() == [1]
    mistakes = lf_mistakes(votes, shuffled.y, shuffled.text)
    assert mistakes.text.to_dict() == {("keyword_buy", "q"): "buy a song"}
    assert score_slices(apply_sfs([keyword_lf("hi", 0)], frame), shuffled.y, [1, 0, 0]).accuracy.min() == 1


def test_weights_count_as_repeated_rows():
    repeated = as_votes(np.repeat(L, [3, 1, 2, 1, 4], axis=0))
    for table in (lf_summary, overlap_matrix, conflict_matrix):
        pd.testing.assert_frame_equal(table(repeated.distinct()), table(repeated))


def test_gold_may_hold_a_class_without_votes():
    assert lf_summary([[0], [1]], [0, 2]).accuracy.tolist() == [0.5]
    assert lf_summary([["a"], ["b"]], ["A", "other"]).accuracy.tolist() == [0.5]


def test_a_set_conflicts_only_with_votes_outside_it():
    votes = [[AnyOf(0, 1), 0], [AnyOf(0, 1), 2]]
    assert lf_summary(votes, [1, 1]).loc[0, ["conflicts", "accuracy"]].tolist() == [0.5, 1]
    assert conflict_matrix(votes).loc[0, 1] == 0.5


@pytest.mark.parametrize("form", FORMS)
def test_pairs_match_a_loop(form):
    votes = np.random.default_rng(0).integers(-1, 3, (60, 4))
    overlaps, conflicts = overlap_matrix(form(votes)), conflict_matrix(form(votes))
    for a, b in product(range(4), repeat=2):
        both = (votes[:, [a, b]] >= 0).all(axis=1)
        assert overlaps.loc[a, b] == pytest.approx(both.mean())
        assert conflicts.loc[a, b] == pytest.approx((both & (votes[:, a] != votes[:, b])).mean())


def test_filtering_keeps_each_container():
    frame = pd.DataFrame({"a": range(5)}, index=list("vwxyz"))
    kept = filter_unlabeled(frame, frame.a, pl.from_pandas(frame), sparse.eye(5), L=L[::-1])
    assert (list(kept[0].index), list(kept[1].index), kept[2]["a"].to_list()) == (
        [*"wxyz"],
        [*"wxyz"],
        [1, 2, 3, 4],
    )
    assert np.array_equal(kept[3].toarray(), np.eye(5)[1:])
    with pytest.raises(ValueError, match="4 rows and L has 5"):
        filter_unlabeled(frame[1:], L=L)
    with pytest.raises(ValueError, match="no rows"):
        lf_summary(L[:0])


def test_rows_are_filtered_by_their_index():
    frame = pd.DataFrame({"text": ["free", "hello", "free too"]}, index=[9, 3, 5])
    L = apply_lfs([keyword_lf("free", 1)], frame)
    rows, positions = filter_unlabeled(frame.sort_index(), [0, 1, 2], L=L)
    assert (rows.text.tolist(), positions) == (["free", "free too"], [0, 2])
