import io
from xml.etree import ElementTree

import matplotlib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from pgmws import LabelModel, as_votes, plots, structure, synthetic

NAMES = ["$5 or $\\x", "_hidden", "a<b>&\nc", "long " * 40, "e", "f", "g"]


def texts_of(ax):
    """Return the strings that the saved figure really shows."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.BytesIO(), format="svg")
    return [node.text for node in ElementTree.fromstring(svg.getvalue()).iterfind(".//{*}text")]


@pytest.fixture(scope="module")
def votes():
    return as_votes(synthetic.chain(2_000, 7, n_linked=4, random_state=0).L, names=NAMES)


@pytest.mark.parametrize(
    "draw",
    [
        lambda L, ax: plots.dependency_graph(nx.path_graph(NAMES), ax),
        lambda L, ax: plots.covariance(structure.RobustPCA().fit(L), ax),
        lambda L, ax: plots.accuracies(LabelModel().fit(L), ax),
        lambda L, ax: plots.confusion_matrices(LabelModel().fit(L), ax),
        lambda L, ax: plots.benchmark_curves(pd.DataFrame({"x": 1, "y": 2, "g": NAMES}), "x", "y", "g", ax),
    ],
)
def test_names_stay_text_on_the_given_axes_and_settings_are_untouched(votes, draw):
    ax, settings = Figure((9, 6)).subplots(), matplotlib.rcParams.copy()
    assert draw(votes, ax) is ax
    shown = texts_of(ax)
    assert {"$5 or $\\x", "_hidden", "a<b>& c"} <= set(shown)
    assert max(map(len, shown)) <= 48
    assert dict.__eq__(matplotlib.rcParams, settings)


def test_a_hundred_long_names_fit_in_the_figure_without_touching():
    names = [f"keyword_rule_with_a_very_long_name_{j}" for j in range(100)]
    model = LabelModel().fit(as_votes(synthetic.independent(300, 100, random_state=0).L, names=names))
    ax, ring = plots.accuracies(model, Figure()), plots.dependency_graph(nx.path_graph(names), Figure())
    for figure, labels in (ax.figure, ax.get_yticklabels()), (ring.figure, ring.texts):
        figure.draw_without_rendering()
        assert len({label.get_text() for label in labels}) == 100
        assert min(label.get_fontsize() for label in labels) >= 6
        assert all(figure.bbox.count_contains(label.get_window_extent().corners()) == 4 for label in labels)
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_accuracies_and_confusions_show_the_summary(votes):
    table = LabelModel().fit(votes).summary()
    bars = np.array(plots.accuracies(table, Figure()).collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(bars, table.sort_values("accuracy")[["accuracy_low", "accuracy_high"]])
    assert "3 of 7" in plots.accuracies(table, Figure(), most=3).get_xlabel()
    (image,) = plots.confusion_matrices(table, Figure(), lfs=["e"]).images
    voting = np.asarray(table.loc["e", "confusion"])[:, 1:]
    np.testing.assert_allclose(image.get_array(), voting / voting.sum(axis=1).max())


def test_covariance_names_each_block_of_columns_and_skips_a_silent_lf():
    L = np.column_stack([np.full(2_000, -1), synthetic.independent(2_000, 5, n_classes=3, random_state=0).L])
    learner = structure.RobustPCA().fit(L)
    ax = plots.covariance(learner, Figure(), part="low_rank")
    assert [label.get_text() for label in ax.get_yticklabels()] == list("12345")
    assert [learner.columns_[int(tick)] for tick in ax.get_yticks()] == [1, 2, 3, 4, 5]
    np.testing.assert_array_equal(ax.images[0].get_array().data, learner.low_rank_)


def test_the_graph_tells_found_false_and_missed_edges_apart():
    ax = plots.dependency_graph([(0, 1), (1, 2)], Figure(), truth=[(1, 0), (2, 3), (3, 4)])
    assert sorted(edge.get_linestyle() for edge in ax.patches) == ["-", "--", ":", ":"]
    assert "No dependencies between LFs" in texts_of(plots.dependency_graph(nx.empty_graph(3), Figure()))


def test_the_sweep_shows_the_edges_and_marks_both_thresholds(votes):
    sweep = structure.sweep(structure.ScoreTest(), votes)
    edges, default, elbow = plots.threshold_sweep(sweep, Figure()).lines
    np.testing.assert_array_equal(edges.get_data(), [sweep.thresholds, sweep.n_edges])
    assert (default.get_xdata()[0], elbow.get_xdata()[0]) == (sweep.default, sweep.elbow)


def test_calibration_counts_ties_skips_unknown_rows_and_adds_models():
    proba = [[0.5, 0.5]] * 2 + [[0.1, 0.9]] * 3
    ax = plots.calibration(proba, ["a", "a", "b", "a", None], Figure(), classes=["a", "b"])
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[0.5, 0.5], [0.9, 0.5]])
    plots.calibration([[0, 1]], [1], ax, label="other")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        "model (ECE 0.200)",
        "other (ECE 0.000)",
    ]


@pytest.mark.parametrize(
    ("spread", "centre", "band"), [("sd", 4, (1, 4 + 19**0.5)), ("quartiles", 2, (1.5, 5.5))]
)
def test_curves_show_the_spread(spread, centre, band):
    trials = pd.DataFrame({"n": 10, "error": [1, 2, 9, np.nan]})
    ax = plots.benchmark_curves(trials, "n", "error", ax=Figure(), spread=spread)
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (*ax.lines[0].get_ydata(), heights.min(), heights.max()) == pytest.approx((centre, *band))


def test_refusals(votes):
    model = LabelModel().fit(votes)
    for draw, message in [
        (lambda: plots.benchmark_curves(pd.DataFrame({"x": [1]}), "x", "y"), "no column 'y'"),
        (lambda: plots.covariance(model), "RobustPCA"),
        (lambda: plots.accuracies(model, truth=[0.5]), "1 accuracies for 7"),
        (lambda: plots.confusion_matrices(model, lfs=["z"]), "'z'"),
        (lambda: plots.calibration([[0.5, 0.5]], [-1]), "no known label"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw()


def test_a_learner_given_for_its_sweep_is_told_how_to_get_one():
    with pytest.raises(ValueError, match=r"structure.sweep\(learner, L\)"):
        plots.threshold_sweep(structure.ScoreTest(), Figure())
