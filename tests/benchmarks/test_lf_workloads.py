import numpy as np
import pytest

from benchmarks.lf_workloads import WORKLOADS
from pgmws.labeling import apply_lfs


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_twins_vote_as_the_functions_do_on_pandas_rows(name):
    workload = WORKLOADS[name](1_500)
    expected = np.array([[f(row) for f in workload.plain.values()] for _, row in workload.frame.iterrows()])
    assert (expected >= 0).any(axis=0).all()
    for lfs in (workload.plain, workload.declarative()):
        votes = apply_lfs(lfs, workload.frame)
        assert votes.names == tuple(workload.plain)
        assert np.array_equal(votes, expected)
