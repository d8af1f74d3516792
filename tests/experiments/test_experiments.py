import numpy as np
import pandas as pd
import pytest
from PIL import Image

from experiments import NAMES
from experiments.estimator_comparison import snorkel_sgd
from experiments.harness.checks import slope
from experiments.harness.run import CHECKOUT, MissingData, Run
from experiments.harness.runner import load, perform
from experiments.winner_map import standings
from pgmws import synthetic

# For each experiment, a column and false numbers for it, which its first claim must reject.
SPOILED = {
    "error_vs_n": ("error", "1 / n"),
    "error_vs_m": ("error", "m"),
    "estimator_comparison": ("error", "error + (method == 'EM')"),
    "ignoring_dependencies": ("fitted", "1 - fitted"),
    "class_balance": ("estimate", "estimate + 0.1"),
    "advantage_vs_density": ("ties_wrong", "m"),
    "threshold_elbow": ("edges", "20"),
    "pl_recovery": ("exact", "0"),
    "pl_speed": ("seconds", "1"),
    "rpca_recovery": ("exact", "0"),
    "inverse_covariance_picture": ("inverse", "K"),
    "continuous_labels": ("mse", "1"),
    "end_model_scaling": ("excess", "excess + (method != 'gold labels')"),
    "weather_tweets": ("accuracy", "100 * (method == 'gold labels')"),
    "olympiad_multilabel": ("score", "0"),
    "wrench_table": ("score", "1 * (method == 'EM')"),
    "crowd_table": ("error", "error + 2"),
    "winner_map": ("gap", "gap + 50 * (method == 'LabelModel')"),
}


@pytest.fixture(scope="module")
def made_up_data(tmp_path_factory):
    """A data folder in the documented layouts, so that the real-data experiments run anywhere."""
    root = tmp_path_factory.mktemp("data")
    for folder in ("votes/rules", "votes/crowd", "text/weather", "text/olympiad"):
        (root / folder).mkdir(parents=True)
    L, y, *_ = synthetic.independent(200, 6, coverage=0.9, random_state=0)
    for name, metric in {
        "rules/youtube": "accuracy",
        "rules/cdr": "f1",
        "crowd/bluebird": "accuracy",
    }.items():
        np.savez(root / "votes" / name, L=L, y=y, k=2, metric=metric)

    moods, (tweet, worker) = np.array(["Negative", "Positive"]), np.nonzero(L >= 0)
    answers = {"tweet_id": tweet, "worker_id": worker, "emotion": moods[L[tweet, worker]]}
    texts = np.array(["cold rain", "warm sun"])[y]
    tweets = {"tweet_id": range(200), "tweet_body": texts, "sentiment": moods[y], "correct_category": "Yes"}
    for name, table in {"non": answers, "evaluated": tweets}.items():
        pd.DataFrame(table).to_csv(root / f"text/weather/weather-{name}-agg-DFE.csv", index=False)

    problems = {
        "algebra": "Find a real polynomial function.",
        "combinatorics": "Colour a board in this game.",
        "geometry": "A line meets a circle and a triangle.",
        "number theory": "Which prime divides an integer?",
    }
    records = [{"post_canonical": text, "tags": [tag]} for tag, text in problems.items()] * 50
    pd.DataFrame(records).to_json(root / "text/olympiad/labeled_data.json", orient="records")
    return root


@pytest.mark.parametrize("name", NAMES)
def test_each_experiment_runs_at_a_tiny_size_and_its_claims_can_fail(name, made_up_data, tmp_path):
    try:
        checks = perform(name, Run("tiny", made_up_data), tmp_path)
    except MissingData as missing:
        if name != "olympiad_multilabel":  # which needs spaCy's English model
            raise
        pytest.skip(str(missing))
    assert len(Image.open(tmp_path / f"{name}.png").getcolors()) > 10
    assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    page = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert all(check.claim in page and "nan" not in check.ours.replace("dominant", "") for check in checks)

    results, (column, formula) = pd.read_csv(tmp_path / f"{name}.csv"), SPOILED[name]
    spoiled = results.assign(**{column: results[column] * 0 + results.eval(formula, engine="python")})
    assert "differs" in [check.verdict for check in load(name).judge(spoiled)]


def test_the_published_errors_on_bluebird_are_reproduced(data, tmp_path):
    perform("crowd_table", Run("tiny", data), tmp_path)
    errors = pd.read_csv(tmp_path / "crowd_table.csv", index_col="method")["error"]
    assert errors[["MajorityVote", "IBCC"]].round(1).tolist() == [24.1, 11.1]


def test_every_module_is_listed():
    assert {path.stem for path in (CHECKOUT / "experiments").glob("[!_]*.py")} == set(NAMES)


def test_the_numpy_sgd_model_gives_snorkels_weights():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=(500, 1))
    L = np.where(rng.random((500, 4)) < 0.7, y ^ (rng.random((500, 4)) > [0.6, 0.7, 0.8, 0.9]), -1)
    # From Snorkel 0.10.0's LabelModel().fit(L, seed=1), which scales its start by 0.417022.
    np.testing.assert_allclose(snorkel_sgd(L, 0.417022), [0.62952, 0.72437, 0.78793, 0.82618], atol=1e-5)


def test_slope_is_the_exponent_of_a_power_law():
    assert slope(pd.Series({n: 3 * n**-0.5 for n in (10, 50, 700)})) == pytest.approx(-0.5)


def test_the_map_marks_the_best_and_those_level_with_it_but_not_one_that_refused():
    gaps = {"best": [1, 2, 3], "level": [2, 1, 3.3], "behind": [1.2, 2.2, 3.3], "refused": [0, np.nan, 0]}
    results = pd.DataFrame(gaps).reset_index(names="seed").melt("seed", None, "method", "gap")
    _, level = standings(results.assign(setting="rows=100"), "gap")
    assert level.iloc[0].to_dict() == {"best": True, "level": True, "behind": False, "refused": False}
