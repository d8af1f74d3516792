"""Workbooks, Parquet, WRENCH and NumPy files, each as its own tools write it."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from pgmws.io import VoteStream, open_votes, read_votes

L = np.array([[1, 0, -1], [0, 0, 1], [1, -1, 1]])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_workbook_with_notes_a_title_and_padded_ids(tmp_path):
    rows = [[None, "Round 2"], [], [None, "id", "a", "b"], [None, 7, 1.0, "0"], [None, 10**14, None, 1]]
    book = workbook(tmp_path / "v.xlsx", notes=[["Read me"], ["first"]], votes=rows)
    book["votes"]["B4"].number_format = "000"
    book.save(tmp_path / "v.xlsx")
    votes = read_votes(tmp_path / "v.xlsx")
    assert (votes.items.tolist(), np.asarray(votes).tolist()) == (["007", str(10**14)], [[1, 0], [-1, 1]])


def test_two_sheets_of_votes_need_a_choice(tmp_path):
    workbook(tmp_path / "v.xlsx", one=[["a", "b"], [0, 0]], two=[["a", "b"], [1, 0]])
    with pytest.raises(ValueError, match="sheet='one'"):
        read_votes(tmp_path / "v.xlsx")
    assert np.asarray(read_votes(tmp_path / "v.xlsx", sheet="TWO")).tolist() == [[1, 0]]


def test_a_formula_without_a_saved_result_does_not_abstain(tmp_path):
    workbook(tmp_path / "v.xlsx", votes=[["a", "b"], [0, 1], [1, "=A3"]])
    with pytest.raises(ValueError, match="row 3, column 2 has a formula"):
        read_votes(tmp_path / "v.xlsx")


def test_parquet_parts_are_read_in_order_whatever_their_types_and_column_order(tmp_path):
    pq.write_table(
        pa.table({"id": [2], "a": pa.array([1], pa.int8()), "b": pa.nulls(1)}), tmp_path / "p.2.parquet"
    )
    pq.write_table(pa.table({"b": [0.0], "a": [0], "id": [10]}), tmp_path / "p.10.parquet")
    pq.write_table(pa.table({"other": [0]}), tmp_path / "_metadata.parquet")
    votes = read_votes(tmp_path)
    assert (votes.items.tolist(), np.asarray(votes).tolist()) == ([2, 10], [[1, -1], [0, 0]])
    pq.write_table(pa.table({"id": [3], "a": [0], "c": [1]}), tmp_path / "p.3.parquet")
    with pytest.raises(ValueError, match="differ in the columns 'b', 'c'"):
        read_votes(tmp_path)


@pytest.mark.parametrize("memory", [10**9, 100])
@pytest.mark.parametrize("index", [pd.RangeIndex(5, 11, 2, name="id"), pd.Index([9, 5, 6])])
def test_a_pandas_index_in_parquet_is_the_id(tmp_path, index, memory):
    frame = pd.DataFrame(np.array(["ham", "spam", None])[L], index, list("abc")).astype("category")
    frame.to_parquet(tmp_path / "v.parquet")
    file = open_votes(tmp_path / "v.parquet", memory=memory)
    file = file.sample(3) if isinstance(file, VoteStream) else file
    assert (file.items.tolist(), np.asarray(file.votes).tolist()) == (index.tolist(), L.tolist())


def test_a_stream_knows_a_class_that_comes_last_and_places_a_fault(tmp_path):
    votes = np.resize([0, 1, -1], 40_000).astype(np.int8)
    votes[-1] = 2
    pq.write_table(pa.table({"a": votes, "b": votes[::-1].clip(max=1)}), tmp_path / "v.parquet")
    seen = []
    stream = open_votes(tmp_path / "v.parquet", memory=500_000, progress=lambda *state: seen.append(state))
    assert stream.votes.schema.classes == (0, 1, 2)
    assert (len(seen) > 5, seen[-1]) == (True, (40_000, 40_000))
    np.testing.assert_array_equal(stream.votes.map(np.asarray), read_votes(tmp_path / "v.parquet"))
    with pytest.raises(ValueError, match="row 40000: column 'a' has 2"):
        open_votes(tmp_path / "v.parquet", memory=500_000, n_classes=2).votes.sum(len)


def test_long_parquet_past_the_cap_is_refused(tmp_path):
    pq.write_table(pa.table({"item": [1, 2], "worker": [1, 1], "label": [0, 1]}), tmp_path / "v.parquet")
    with pytest.raises(ValueError, match="memory="):
        open_votes(tmp_path / "v.parquet", memory=10)


def split(rows, keys="201"):
    records = ({"label": row[0], "weak_labels": row, "data": {"text": "cut \ud83d"}} for row in rows)
    return json.dumps(dict(zip(keys, records, strict=False)))


def test_wrench_splits_are_stacked_in_file_order(save, tmp_path):
    save(split(L.tolist()), "train.json")
    save(split([[0, 1, 1]]), "test.json")
    save('{"2": "ABBR", "1": "HAM", "0": "SPAM"}', "label.json")
    file = open_votes(tmp_path)
    assert file.items.tolist() == ["train/2", "train/0", "train/1", "test/2"]
    assert (file.votes.classes, file.gold.tolist(), file.votes.gold) == (
        ("SPAM", "HAM", "ABBR"),
        [1, 0, 1, 0],
        None,
    )
    np.testing.assert_array_equal(read_votes(tmp_path, splits="train"), L)
    np.testing.assert_array_equal(read_votes(tmp_path / "train.json"), L)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (split([[0, 1], [1]]), "record '0' has 1 weak labels"),
        (split([[[0], [1]]]), "A tagging set"),
        (split([[0], [1]]).replace('"2"', '"0"'), "key '0' twice"),
        (split([[0, 1]])[:-9], "cannot be read as JSON"),
        ("[]", "not a WRENCH split"),
    ],
)
def test_a_faulty_wrench_split_is_refused(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_votes(save(text, "train.json").parent)


def test_numpy_files(tmp_path):
    np.savez(tmp_path / "v.npz", L=L, y=[2, -1, 0], k=3, columns=list("abc"), metric="f1")
    file = open_votes(tmp_path / "v.npz")
    assert (file.votes.names, file.votes.n_classes, file.gold.tolist()) == (tuple("abc"), 3, [2, -1, 0])
    np.save(tmp_path / "v.npy", L)
    sparse.save_npz(tmp_path / "s.npz", sparse.csr_array(L + 1))
    for name in ("v.npz", "v.npy", "s.npz"):
        np.testing.assert_array_equal(read_votes(tmp_path / name), L)
    np.save(tmp_path / "v.npy", [[-1, 1], [1, 1]])
    with pytest.raises(ValueError, match="coding='signed'"):
        read_votes(tmp_path / "v.npy")


def test_a_pickle_in_an_npz_is_not_run(tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.savez(tmp_path / "v.npz", L=np.array([[Marker()]]))
    with pytest.raises(ValueError, match="cannot be read"):
        read_votes(tmp_path / "v.npz")
    assert not (tmp_path / "ran").exists()


def test_the_real_formats_hold_the_same_votes_as_the_arrays(data):
    wrench = open_votes(data / "formats" / "wrench_youtube")
    with np.load(data / "votes" / "rules" / "youtube.npz") as arrays:
        np.testing.assert_array_equal(wrench.votes, arrays["L"])
        np.testing.assert_array_equal(wrench.gold, arrays["y"])
    path = data / "text" / "weather" / "weather-non-agg-DFE.csv"
    assert read_votes(path, id_column="tweet_id", label_column="emotion").shape == (1000, 102)


def test_a_delta_table_is_refused_because_it_keeps_removed_rows(tmp_path):
    pq.write_table(pa.table({"a": [0, 1]}), tmp_path / "part-0.parquet")
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="DeltaTable"):
        read_votes(tmp_path)
