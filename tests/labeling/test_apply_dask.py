import numpy as np
import pandas as pd
import pytest

from pgmws import LabelModel
from pgmws.estimators import EM, MajorityVote, Triplets
from pgmws.labeling import LFError, apply_lfs, keyword_lf, lf_summary

dd = pytest.importorskip("dask.dataframe")
da = pytest.importorskip("dask.array")

CLASSES = ["ham", "spam"]
rng = np.random.default_rng(0)
y = rng.integers(2, size=600)
FRAME = pd.DataFrame({name: y + rng.normal(0, 0.6, 600) for name in "abc"} | {"n": np.arange(600)})
FRAME["text"] = np.where(y + rng.normal(0, 0.6, 600) > 0.5, "buy", "song")
LFS = {name: lambda x, name=name: CLASSES[x[name] > 0.5] for name in "abc"} | {
    "buy": keyword_lf("buy", "spam")
}


def test_worker_processes_give_the_votes_of_one():
    from distributed import Client, LocalCluster

    frame, expected = dd.from_pandas(FRAME, npartitions=4), apply_lfs(LFS, FRAME)
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster):
        votes = apply_lfs(LFS, frame)
        lazy = apply_lfs(LFS, frame, classes=CLASSES, lazy=True).compute()
    assert votes.schema == expected.schema
    assert np.array_equal(votes, expected)
    assert np.array_equal(lazy, expected)


@pytest.mark.parametrize("estimator", [MajorityVote, Triplets, EM, LabelModel])
def test_lazy_votes_feed_the_estimators(estimator):
    lazy = apply_lfs(LFS, dd.from_pandas(FRAME, npartitions=2), classes=CLASSES, lazy=True).persist()
    votes = apply_lfs(LFS, FRAME)
    proba = estimator().fit(lazy).predict_proba(lazy).compute()
    np.testing.assert_allclose(proba, estimator().fit(votes).predict_proba(votes), atol=1e-3)
    np.testing.assert_allclose(lf_summary(lazy, y).accuracy, lf_summary(votes, y).accuracy)


def test_faults_and_progress(capsys):
    frame, lfs = dd.from_pandas(FRAME, npartitions=3), {"divides": lambda x: int(1 / (x.n - 450) > 0)}
    with pytest.raises(LFError, match="row 450"):
        apply_lfs(lfs, frame)
    with pytest.raises(LFError, match="row 50 of partition 2"):
        apply_lfs(lfs, frame, n_classes=2, lazy=True).compute()
    with pytest.raises(ValueError, match="n_classes or classes"):
        apply_lfs(lfs, frame, lazy=True)
    assert apply_lfs(lfs, frame, tolerant=True, progress=True).faults == {"divides": 1}
    assert "100%" in capsys.readouterr().err


def test_an_array_and_an_empty_partition():
    X = FRAME[["a", "b"]].to_numpy()
    votes = apply_lfs([lambda x: int(x[0] > x[1])], da.from_array(X, chunks=(250, 1)))
    assert np.array_equal(votes[:, 0], X[:, 0] > X[:, 1])
    frame = dd.from_pandas(FRAME, npartitions=3)
    assert np.array_equal(apply_lfs(LFS, frame[frame.n > 300]), apply_lfs(LFS, FRAME[FRAME.n > 300]))
