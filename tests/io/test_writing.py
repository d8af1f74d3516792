import csv
import errno

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from pgmws import LabelModel, as_votes, synthetic
from pgmws.estimators import MajorityVote
from pgmws.io import open_votes, read_gold, read_votes, write_labels, write_table
from pgmws.io.formats import write_batches
from pgmws.io.outputs import check_outputs

IDS = ["=1+1", "@ann", "-x", "+cmd", "'=kept", "a;=b", "-5", "007", "12345678901234567890"]
FRAME = pd.DataFrame({"id": IDS, "=a": 0, "b": 1})
FORMATS = ["out.csv", "out.tsv.gz", "out.parquet", "out.xlsx"]


def test_text_in_a_csv_is_no_formula(tmp_path):
    with pytest.warns(UserWarning, match="6 cell"):
        write_table(FRAME, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == ["-5"]


def test_text_in_a_workbook_is_no_formula_and_long_numbers_stay_exact(tmp_path):
    write_table(FRAME.assign(b=2**62 + 1), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for cell in (*sheet["A"], sheet["B1"])} == {"s"}
    assert (sheet["A2"].value, sheet["C2"].value) == ("=1+1", str(2**62 + 1))


@pytest.mark.filterwarnings("ignore:.*apostrophe")
@pytest.mark.parametrize("name", FORMATS)
def test_ids_join_back(tmp_path, name):
    write_table(FRAME.set_index("id"), tmp_path / name)
    votes = read_votes(tmp_path / name)
    assert (votes.items.tolist(), votes.names) == (IDS, ("=a", "b"))


def test_lists_and_mixed_values_are_written_as_text(tmp_path):
    write_table(pd.DataFrame({"polarity": [[0, 1], None], 3: [1, "a"]}, ["x", "y"]), tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv").fillna("").to_numpy().tolist() == [
        ["x", "[0, 1]", "1"],
        ["y", "", "a"],
    ]


def test_what_a_workbook_would_cut_is_refused(tmp_path):
    with pytest.raises(ValueError, match="32,767 characters"):
        write_table(pd.DataFrame({"text": ["x" * 40_000]}), tmp_path / "out.xlsx")


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_an_interrupt_or_a_full_disk_leaves_the_earlier_file(save, name, fault):
    def batches():
        yield pa.table({"a": [1]})
        raise fault

    path = save("earlier", name)
    with pytest.raises(type(fault)):
        write_batches(batches(), path)
    assert (path.read_text(), list(path.parent.iterdir())) == ("earlier", [path])


def test_an_input_is_never_an_output_under_any_name(save, tmp_path):
    votes, part, split = save("a,b\n0,1\n"), save("", "parts/0.parquet"), save("", "wrench/train.json")
    (tmp_path / "soft.csv").symlink_to(votes)
    (tmp_path / "hard.csv").hardlink_to(votes)
    inputs = [votes, part.parent, split.parent]
    for output in ("soft.csv", "hard.csv", "parts/../votes.csv", part, "parts/new.parquet", split):
        with pytest.raises(ValueError, match="the input"):
            check_outputs([tmp_path / output], inputs)
    check_outputs([tmp_path / "wrench/labels.parquet", tmp_path / "parts/labels.csv"], inputs)
    file = open_votes(votes)
    with pytest.raises(ValueError, match="the input"):
        write_labels(MajorityVote().fit(file.votes), file, votes)


def test_labels_written_in_batches_are_the_models(tmp_path, monkeypatch):
    monkeypatch.setattr("pgmws._kernels.narrow._OUTPUT_CELLS", 100)
    L = synthetic.independent(300, 5, n_classes=3, coverage=0.3, random_state=0).L
    model = LabelModel().fit(L)
    counts = write_labels(model, L, tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_allclose(written[["p_0", "p_1", "p_2"]], model.predict_proba(L), atol=1e-12)
    np.testing.assert_array_equal(written["label"].fillna(-1), model.predict(L))
    np.testing.assert_array_equal(written["n_votes"], (L >= 0).sum(axis=1))
    assert counts.n_silent == (L < 0).all(axis=1).sum() > 0


def test_labels_never_replace_the_file_that_plain_votes_came_from(save):
    path = save("a,b\n0,1\n1,1\n")
    votes = read_votes(path)
    for derived in (votes, votes[:1], np.asarray(votes)):
        with pytest.raises(ValueError, match=r"the input .*votes\.csv"):
            write_labels(MajorityVote().fit(votes), derived, path)
    assert path.read_text() == "a,b\n0,1\n1,1\n"


@pytest.mark.parametrize("name", FORMATS)
def test_the_draft_of_a_private_file_is_private(save, name):
    path = save("earlier", name)
    path.chmod(0o600)
    modes = set()

    def batches():
        yield pa.table({"a": [1]})
        modes.update(file.stat().st_mode & 0o777 for file in path.parent.iterdir())

    write_batches(batches(), path)
    assert modes == {path.stat().st_mode & 0o777} == {0o600}


def test_a_frame_s_index_matches_its_gold_and_names_its_labels(save, tmp_path):
    frame = pd.DataFrame({"a": [1, 0, 0], "b": [1, 0, 0]}, index=[2, 0, 1])
    gold = save("id,gold\n0,0\n1,0\n2,1\n", "gold.csv")
    assert read_gold(gold, as_votes(frame)).tolist() == [1, 0, 0]
    write_labels(model := MajorityVote().fit(frame), frame, tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv", index_col="id")["label"].to_dict() == {2: 1, 0: 0, 1: 0}
    with pytest.raises(ValueError, match="it is the input"):
        write_labels(model, frame, gold)
