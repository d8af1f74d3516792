import os
import warnings
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from pgmws import synthetic
from pgmws.comparison import (
    ESTIMATORS,
    GENERATORS,
    LEARNERS,
    compare,
    compare_estimators,
    compare_learners,
    run_grid,
    summarize,
)
from pgmws.estimators import EM
from pgmws.structure import ScoreTest

once = partial(compare_estimators, generators="independent", sizes=400, n_lfs=6, graphs="none", repeats=1)


class Constant:
    """An estimator that shares no code with pgmws."""

    def __init__(self, row=(0.5, 0.5)):
        self.row = row

    def fit(self, L):
        return self

    def predict_proba(self, L):
        return np.tile(self.row, (len(L), 1))


class FixedEdges:
    def fit(self, L):
        self.graph_ = nx.Graph([(0, 1), (5, 6)])


def test_scores_are_those_of_a_fit_by_hand():
    planted = synthetic.independent(500, 5, n_classes=3, random_state=0)
    (row,) = once(EM, generators=lambda *size, random_state: planted).itertuples()
    model = EM().fit(planted.L)
    proba = model.predict_proba(planted.L)
    assert row.accuracy == pytest.approx(model.score(planted.L, planted.y))
    assert row.log_loss == pytest.approx(log_loss(planted.y, proba))
    assert row.parameter_error == pytest.approx(
        np.linalg.norm(model.accuracies_ - planted.accuracies) / 5**0.5
    )
    assert row.oracle_distance == pytest.approx(np.maximum(proba - planted.oracle(), 0).sum() / 500)


def test_a_plain_class_is_scored_and_its_ties_earn_half():
    (row,) = once(Constant).itertuples()
    assert (row.estimator, row.accuracy, row.reason) == ("Constant", 0.5, "")
    assert row.log_loss == pytest.approx(np.log(2))
    assert np.isnan(row.parameter_error)


def test_the_learned_and_the_true_graph_beat_none_on_strong_cliques():
    strong = partial(synthetic.cliques, sizes=[4], strength=2.0)
    results = compare_estimators("EM", strong, 5_000, n_lfs=9, repeats=2)
    distance = summarize(results).set_index("graph")["oracle_distance"]
    assert distance["none"] > 3 * max(distance["learned"], distance["true"])


def test_an_estimators_own_learner_gives_its_learned_graph():
    models = {"blind": EM(graph=ScoreTest(threshold=10.0))}
    none, learned = once(
        models, generators="cliques", sizes=3_000, n_lfs=9, graphs=["none", "learned"]
    ).log_loss
    assert none == learned
    assert not hasattr(models["blind"], "params_")


def test_learners_are_scored_by_their_edges():
    (row,) = compare_learners(FixedEdges, "cliques", 50, repeats=1).itertuples()  # which has four edges
    assert (row.precision, row.recall, row.f1, row.exact) == pytest.approx((1 / 2, 1 / 4, 1 / 3, 0))


def test_every_name_runs():
    tables = [
        once(list(ESTIMATORS)),
        once("EM", generators=list(GENERATORS)),
        compare_learners(list(LEARNERS), "cliques", 400, repeats=1),
    ]
    assert [len(table) for table in tables] == [len(ESTIMATORS), len(GENERATORS), len(LEARNERS)]
    for table in tables:
        assert set(table["reason"]) == {""}
        assert table.notna().all(axis=None)


@pytest.mark.parametrize(
    ("estimator", "settings", "reason"),
    [
        (Constant((np.nan, 1)), {}, "not probabilities"),
        (Constant((1, 0, 0)), {}, "shape"),
        (Constant(None), {}, "shape"),
        (Constant(), {"graphs": "true"}, "Constant takes no graph"),
        (EM(abstention="maybe"), {}, "abstention"),
    ],
)
def test_a_run_that_cannot_be_done_says_why_and_the_rest_go_on(estimator, settings, reason):
    results = once({"bad": estimator, "good": "EM"}, **settings)
    bad, good = summarize(results).itertuples()
    assert reason in bad.reason
    assert (bad.runs, bad.failed, good.runs, good.failed, good.reason) == (0, 1, 1, 0, "")


def test_a_generator_that_fails_costs_only_its_own_rows():
    cliques, independent = once("EM", generators=["cliques", "independent"], n_lfs=4)["reason"]
    assert cliques.startswith("The generator failed")
    assert "n_lfs" in cliques
    assert independent == ""


def test_warnings_are_recorded_and_votes_are_not_shared():
    class Rude(Constant):
        def fit(self, L):
            warnings.warn("careful", stacklevel=1)
            L[:] = 0

    results = once([Rude, "EM"])
    assert results["warning"].tolist() == ["careful", ""]
    assert results["log_loss"][1] == once("EM")["log_loss"][0]


def test_warm_up_is_not_timed(monkeypatch):
    costs, clock = [100, 1, 1], [0]

    class SlowAtFirst(Constant):
        def fit(self, L):
            clock[0] += costs.pop(0)

    monkeypatch.setattr(compare, "perf_counter", lambda: clock[0])
    assert once(SlowAtFirst, repeats=2)["seconds"].tolist() == [1, 1]


def test_results_depend_on_the_seed_and_not_on_the_jobs_or_the_rest_of_the_grid():
    def scores(**settings):
        results = once(["EM", "EBCC"], **{"generators": "cliques", "repeats": 2} | settings)
        return results.query("generator == 'cliques'").drop(columns="seconds").reset_index(drop=True)

    alone = scores()
    pd.testing.assert_frame_equal(alone, scores(n_jobs=2, generators=["chain", "cliques"]), check_exact=True)
    assert alone["log_loss"].nunique() == 4
    assert set(alone["log_loss"]).isdisjoint(scores(random_state=1)["log_loss"])


def test_the_grid_reports_progress_and_uses_other_processes():
    seen = []
    table = run_grid(
        lambda a: [{"pid": os.getpid()}], {"a": [3, 1]}, n_jobs=2, progress=lambda *at: seen.append(at)
    )
    assert seen == [(0, 2), (1, 2), (2, 2)]
    assert table["a"].tolist() == [3, 1]
    assert os.getpid() not in set(table["pid"])


def test_the_summary_holds_the_mean_and_the_spread_of_the_repeats():
    results = once("em", repeats=3, sizes=[200, 400])
    summary = summarize(results)
    losses = results["log_loss"].to_numpy().reshape(2, 3)
    assert summary["n_rows"].tolist() == [200, 400]
    np.testing.assert_allclose(summary["log_loss"], losses.mean(axis=1))
    np.testing.assert_allclose(summary["log_loss_sd"], losses.std(axis=1, ddof=1))
    assert summarize(results, by="estimator")["runs"].tolist() == [6]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimators": "Snorkel"}, "no estimator called 'Snorkel'. Choose from MajorityVote"),
        ({"estimators": []}, "No estimator was chosen"),
        ({"estimators": [EM(), EM(one_coin=True)]}, "listed twice"),
        ({"estimators": [3]}, "no method fit"),
        ({"generators": "grid"}, "no generator called"),
        ({"graphs": "oracle"}, "no graph called"),
        ({"sizes": [100, 0]}, "sizes takes whole numbers"),
        ({"sizes": []}, "sizes is empty"),
        ({"repeats": 1.5}, "repeats takes whole numbers"),
        ({"random_state": -1}, "random_state takes whole numbers"),
        ({"n_jobs": 0}, "n_jobs is 0"),
    ],
)
def test_bad_settings_are_refused_before_any_run(settings, message):
    with pytest.raises(ValueError, match=message):
        compare_estimators(**{"estimators": "EM"} | settings)


def test_a_generator_that_returns_only_votes_and_labels_is_told_what_to_return():
    def pair(n_rows, n_lfs, random_state):
        return tuple(synthetic.independent(n_rows, n_lfs, random_state=random_state))[:2]

    (reason,) = compare_estimators("EM", pair, 100, graphs="none", repeats=1)["reason"]
    assert "Return a pgmws.synthetic.Planted" in reason
