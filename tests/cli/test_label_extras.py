import numpy as np
import pandas as pd
import pytest


def accuracy(planted):
    labels = pd.read_csv("out.csv", dtype=str).set_index("doc_id")["label"]
    return (labels == planted.gold).mean()


def test_features_are_matched_by_id_and_needed_again_by_the_saved_model(run, planted):
    is_spam = (planted.gold == "spam").to_numpy()[:, None]
    X = np.random.default_rng(0).normal(size=(len(is_spam), 3)) + 3 * is_spam
    pd.DataFrame(X, planted.gold.index, list("pqr"))[::-1].to_csv("features.csv")
    run("label votes.csv --features features.csv -o out.csv --save-model model.npz --report page.html")
    assert accuracy(planted) > 0.98
    run("label votes.csv --model model.npz --features features.csv -o again.csv")
    assert pd.read_csv("again.csv").equals(pd.read_csv("out.csv"))
    assert "--features" in run("label votes.csv --model model.npz", status=1).err


def test_the_words_of_a_text_column_are_features(run, planted):
    texts = planted.gold.map({"ham": "see you at lunch on day ", "spam": "win a free prize, call "})
    planted.frame.assign(text=texts + planted.gold.index).to_csv("votes.csv")
    run("label votes.csv --text-features -o out.csv")
    assert accuracy(planted) > 0.98


def test_grades_get_their_expectation(run):
    rng = np.random.default_rng(0)
    stars = rng.integers(1, 6, 400)
    votes = np.round(stars[:, None] + rng.normal([-0.5, 0, 0, 0.5], 0.5, (400, 4))).clip(1, 5).astype(int)
    pd.DataFrame(votes, columns=list("abcd")).to_csv("votes.csv", index=False)
    run("label votes.csv --ordinal -o out.csv --lf-table lfs.csv")
    assert np.abs(pd.read_csv("out.csv")["expected_grade"] - stars).mean() == pytest.approx(0, abs=0.2)


def test_gold_that_matches_no_streamed_row_is_refused(run, planted):
    planted.frame.to_parquet("votes.parquet")
    planted.gold.rename("x{}".format).to_csv("gold.csv")
    assert "None of the ids" in run("label votes.parquet --gold gold.csv --memory 100kB", status=1).err
