from hashlib import sha256

import numpy as np
import pandas as pd
import pytest

from pgmws import datasets
from pgmws.datasets import catalogue, originals
from pgmws.estimators import MajorityVote

FILES = {"label.csv": b"item,worker,label\n1,7,0\n0,7,1\n0,3,0\n0,7,0\n", "truth.csv": b"item,truth\n1,0\n"}


@pytest.fixture
def published(own_mirror, monkeypatch):
    """The folder on the host of a made-up set, crowd/tiny."""
    entry = {"layout": "answers", "credit": "Nobody.", "licence": "MIT"}
    entry |= {"repository": "a/b", "commit": "c", "folder": "d"}
    entry["files"] = {name: sha256(content).hexdigest() for name, content in FILES.items()}
    monkeypatch.setattr(catalogue, "_entries", lambda: {"crowd/tiny": entry})
    folder = own_mirror / "a/b/c/d"
    folder.mkdir(parents=True)
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    return folder


def test_a_set_is_fetched_once_and_a_damaged_copy_again(published, tmp_path):
    data = datasets.load("crowd/tiny")
    L, y = data
    assert (L.tolist(), y.tolist(), data.credit) == ([[0, 1], [-1, 0]], [-1, 0], "Nobody.")
    (published / "label.csv").unlink()
    (tmp_path / "cache/a/b/c/d/truth.csv").write_text("item,truth\n1,1\n")
    assert datasets.load("crowd/tiny").y.tolist() == [-1, 0]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "answered 404"),
        (lambda path: path.write_text("item"), "checksum differs"),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(published, tmp_path, spoil, cause):
    spoil(published / "truth.csv")
    with pytest.raises(datasets.DownloadError, match=f"{cause}.*PGMWS_MIRROR"):
        datasets.load("crowd/tiny")
    assert list((tmp_path / "cache").iterdir()) == []


def test_a_mirror_that_is_no_address_and_a_cache_that_is_no_folder_are_named(published, monkeypatch):
    monkeypatch.setenv("PGMWS_MIRROR", "no address")
    with pytest.raises(datasets.DownloadError, match=r"no address/a/b/c/d/label\.csv could not be read"):
        datasets.load("crowd/tiny")
    monkeypatch.setenv("PGMWS_DATA", str(published / "label.csv"))
    with pytest.raises(datasets.DownloadError, match="Set PGMWS_DATA"):
        datasets.load("crowd/tiny")


def test_unknown_names_get_suggestions():
    with pytest.raises(ValueError, match="Did you mean crowd/rte"):
        datasets.load("crowds/rte")
    with pytest.raises(ValueError, match="Choose from rules, crowd"):
        datasets.names("crowds")


def assert_same(loaded, path):
    with np.load(path) as right:
        np.testing.assert_array_equal(loaded.L, right["L"])
        np.testing.assert_array_equal(loaded.y, right["y"])
        assert (loaded.n_classes, loaded.metric) == (right["k"], right["metric"])
        for ours, theirs in {"names": "columns", "lengths": "lengths", "classes": "tags"}.items():
            if theirs in right:
                assert list(getattr(loaded, ours)) == right[theirs].tolist()


@pytest.mark.parametrize("name", datasets.names("rules", "crowd", "models", "sequence"))
def test_each_set_equals_an_independent_conversion(data, name):
    loaded = datasets.load(name)
    assert_same(loaded, next(data.glob(f"**/{name}.npz")))
    assert all([loaded.credit, loaded.licence, loaded.votes.shape == loaded.L.shape])


def test_the_weather_tables_equal_an_independent_conversion(data):
    loaded = originals.weather(*sorted((data / "text/weather").iterdir()))
    assert_same(loaded, data / "votes/crowd/weather.npz")


def test_texts_and_splits_line_up_with_the_rows(data):
    loaded, right = datasets.load("rules/youtube"), pd.read_csv(data / "text/youtube.csv")
    assert (loaded.texts.tolist(), loaded.splits.tolist()) == (list(right["text"]), list(right["split"]))
    problems = datasets.load("text/olympiad")
    assert problems.y[0].tolist() == [name == "geometry" for name in problems.classes]
    assert problems.texts[0].startswith("Let $AA_1$")


def test_gold_goes_with_the_named_votes_where_classes_are_numbered_from_one():
    graded = datasets.Dataset(np.array([[1, 1, 1], [2, 2, 2], [0, 0, 0]]), np.array([1, 2, -1]), (1, 2, 3))
    assert graded.gold.tolist() == [2, 3, None]
    assert MajorityVote().fit(graded.votes).score(graded.votes, graded.gold) == 1
