import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pgmws.io import open_votes
from pgmws.io.features import read_features, text_features

X = np.array([[0.5, -1.25], [2.0, 3.0], [0.0, 1e-3]])


@pytest.fixture
def votes(tmp_path):
    (tmp_path / "votes.csv").write_text("id,a,b\nx,0,1\ny,1,1\nz,0,0\n")
    return open_votes(tmp_path / "votes.csv")


WRITERS = {
    "f.npy": lambda path: np.save(path, X),
    "f.npz": lambda path: np.savez(path, X=X[::-1], ids=["z", "y", "x"]),
    "sparse.npz": lambda path: sparse.save_npz(path, sparse.csc_array(X)),
    "pandas.csv": lambda path: pd.DataFrame(X).to_csv(path),
    "excel.csv": lambda path: path.write_text(
        "ID;p;q\r\nz;0;0,001\r\nw;9;9\r\nx; 0,5;-1,25\r\ny;2;3\r\n;;\r\n"
    ),
    "f.parquet": lambda path: pd.DataFrame({"id": ["y", "x", "z"], "e": list(X[[1, 0, 2]])}).to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_of_file_gives_the_features_in_the_order_of_the_votes(name, votes, tmp_path):
    WRITERS[name](tmp_path / name)
    assert np.array_equal(sparse.csr_array(read_features(tmp_path / name, votes)).toarray(), X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p,q\n1,2\n3,\n5,6\n", "line 3: column 'q' has ''.*missing"),
        ("p,q\n1,2\n3,high\n5,6\n", "line 3: column 'q' has 'high'"),
        ("p,q\n1,2\n3,4\n", "2 rows, but the votes have 3"),
        ("id,p\nx,1\ny,2\n", "no features for 1 of the votes' ids, such as 'z'"),
        ("id,p\nx,1\ny,2\nz,3\nx,4\n", "no id twice"),
        ("p,gold\n1,0\n2,1\n3,0\n", "named like the answer"),
    ],
)
def test_a_bad_table_is_named(text, message, votes, tmp_path):
    (tmp_path / "f.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_features(tmp_path / "f.csv", votes)


def test_a_text_has_the_same_features_whatever_texts_stand_beside_it():
    few, many = text_features(["Win $$ now"]), text_features([None, "win NOW $", "免费 中奖", "免费"])
    assert (few != many[[1]]).nnz == 0
    assert np.diff(many.indptr).tolist() == [0, 3, 4, 2]
