from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pgmws import datasets, synthetic
from pgmws.experiments import NAMES
from pgmws.experiments.runner import load, perform, settings_of

pytestmark = pytest.mark.filterwarnings("ignore")  # of fits to a few rows

# For each experiment, a column and false numbers for it, which one of its claims must then reject.
SPOILED = {
    "error_vs_n": ("error", "1 / n"),
    "error_vs_m": ("wrong", "m"),
    "estimator_comparison": ("lost", "1 * (method == 'Triplets-published')"),
    "ignoring_dependencies": ("fitted", "0.7"),
    "class_balance": ("miss", "0.1"),
    "advantage_vs_density": ("ties_wrong", "1 * (method == 'true weights')"),
    "advantage_real_sets": ("gain", "-1"),
    "distant_supervision": ("found", "picked * (method == 'distant supervision')"),
    "lf_ablation": ("found", "(picked + positive) / (2 + step)"),
    "threshold_elbow": ("edges", "20"),
    "pl_recovery": ("exact", "(gamma > 1) * 1 + (gamma < 1) * (m > 10) * -1"),
    "pl_speed": ("seconds", "1"),
    "rpca_recovery": ("exact", "(n > 100) * 1 + (n == 100) * (m > 12) * -1"),
    "inverse_covariance_picture": ("inverse", "K"),
    "continuous_labels": ("mse", "1 + (method == 'ContinuousLabelModel')"),
    "end_model_scaling": ("excess", "n"),
    "weather_tweets": ("right", "rows * (method == 'gold labels')"),
    "olympiad_multilabel": ("score", "1 * (method != 'end model')"),
    "wrench_table": ("right", "rows * (method != 'LabelModel')"),
    "crowd_table": ("right", "0"),
    "winner_map": ("gap", "50 * (method == 'LabelModel')"),
}


@pytest.fixture
def made_up_sets(monkeypatch):
    """Small stand-ins for the public sets, so that the experiments on real data run anywhere."""
    L, y, *_ = synthetic.independent(200, 6, coverage=0.9, random_state=0)
    names = ("cause", "treat", "near", "in_ctd_marker", "in_ctd_therapy", "closer_chem")
    votes = datasets.Dataset(L, y, (0, 1), names, texts=np.array(["cold rain", "warm sun"])[y])
    problems = {
        "algebra": "Find a real polynomial function.",
        "combinatorics": "Colour a board in this game.",
        "geometry": "A line meets a circle and a triangle.",
        "number theory": "Which prime divides an integer?",
    }
    tagged = replace(
        votes,
        y=np.tile(np.eye(4, dtype=int), (50, 1)),
        classes=tuple(problems),
        texts=np.tile([*problems.values()], 50),
    )
    monkeypatch.setattr(datasets, "load", lambda name: tagged if name == "text/olympiad" else votes)


@pytest.mark.parametrize("name", NAMES)
def test_each_experiment_runs_its_claims_can_fail_and_one_point_is_enough(name, made_up_sets, tmp_path):
    claims = perform(name, tmp_path, "tiny")
    assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    page = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert all(claim.text in page for claim in claims)

    results, (column, formula) = pd.read_csv(tmp_path / f"{name}.csv"), SPOILED[name]
    spoiled = results.assign(**{column: results[column] * 0 + results.eval(formula, engine="python")})
    assert {"differs", "fails"} & {claim.verdict for claim in load(name).judge(spoiled)}

    axes = {*settings_of(name), "seed"} - {"threshold"}  # a column that also holds the elbow
    for axis in results.columns.intersection(sorted(axes)):  # as changed settings may leave it
        results = results[results[axis].isna() | (results[axis] == results[axis].dropna().iloc[0])]
    assert load(name).draw(results).axes
    assert load(name).judge(results)


def test_the_published_errors_on_bluebird_are_reproduced(data, tmp_path):
    ours = {claim.text.partition("'")[0]: claim.ours for claim in perform("crowd_table", tmp_path, "tiny")}
    assert (ours["MajorityVote"], ours["IBCC"]) == ("24.1", "11.1")


def test_every_module_is_listed():
    assert {path.stem for path in (Path(__file__).parents[2] / "experiments").glob("[!_]*.py")} == set(NAMES)


def test_the_map_marks_the_best_and_those_level_with_it_but_not_one_that_refused():
    gaps = {"best": [1, 2, 3], "level": [2, 1, 3.3], "behind": [1.2, 2.2, 3.3], "refused": [0, np.nan, 0]}
    results = pd.DataFrame(gaps).reset_index(names="seed").melt("seed", None, "method", "gap")
    _, level = load("winner_map").standings(results.assign(setting="rows=100"), "gap")
    assert level.iloc[0].to_dict() == {"best": True, "level": True, "behind": False, "refused": False}
