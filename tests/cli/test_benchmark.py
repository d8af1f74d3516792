from pathlib import Path

import pandas as pd
import pytest

from pgmws.comparison import compare_estimators


def test_the_tables_and_files_hold_the_comparison(run):
    grid = "--generators cliques --sizes 400,1e3 --n-lfs 8 --repeats 2 --seed 3"
    shown = run(f"benchmark --estimators MajorityVote em --learners ScoreTest --graphs none,true {grid}").out
    expected = compare_estimators(
        ["MajorityVote", "EM"],
        "cliques",
        [400, 1000],
        n_lfs=8,
        graphs=["none", "true"],
        repeats=2,
        random_state=3,
    )
    pd.testing.assert_series_equal(pd.read_csv("results/estimators.csv")["log_loss"], expected["log_loss"])
    accuracy = expected.query("estimator == 'EM' and graph == 'true' and n_rows == 400")["accuracy"]
    assert f"{accuracy.mean():.3f} ±{accuracy.std():.3f}" in shown
    assert len(pd.read_csv("results/learners.csv")) == 4
    assert sorted(path.name for path in Path("results").glob("*.png")) == ["estimators.png", "learners.png"]


@pytest.mark.parametrize("line", ["--learners best", "--sizes many", "--generators rings", "--repeats 0"])
def test_a_bad_grid_is_one_line_before_any_work(run, line):
    assert run(f"benchmark {line}", status=1).err.count("\n") == 1


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("--help", "structure"),
        ("label --help", "--save-model"),
        ("structure --help", "--id-column"),
        ("benchmark --help", "--jobs"),
        ("benchmark --list", "Triplets*"),
        ("--version", "0."),
    ],
)
def test_help(run, line, text):
    assert text in run(line).out
