"""The default model against the best other tools, on the real vote sets."""

import numpy as np
import pytest

from benchmarks.quality import VoteSet, markdown, measure, read_sets


# The best mean score and Brier score among Snorkel, HyperLM, Dawid-Skene, EBCC, BWA and majority vote.
@pytest.mark.parametrize(
    ("family", "score", "brier"), [("Rules and models", 66.93, 0.368), ("Crowds", 85.88, 0.25)]
)
def test_beats_the_best_peer_and_never_trails_the_vote_by_much(data, family, score, brier):
    rows = [measure(votes, ["LabelModel", "MajorityVote"]) for votes in read_sets(data / "votes")[family]]
    ours, vote = (np.array([row[method] for row in rows]) for method in ("LabelModel", "MajorityVote"))
    assert ours[:, 0].mean() > score
    assert ours[:, 1].mean() < brier
    assert (ours - vote)[:, 0].min() > -3


def test_scoring_splits_ties_and_skips_rows_without_gold_or_votes():
    L, y = np.array([[0], [1], [1], [-1], [0]]), np.array([0, 1, 1, 1, -1])
    proba = np.array([[1, 0], [0, 1], [0.5, 0.5], [1, 0], [0, 1]])
    assert VoteSet("toy", L, y, 2, "accuracy").score(proba) == pytest.approx((250 / 3, 0.5 / 3))
    assert VoteSet("toy", L, y, 2, "f1").score(proba)[0] == pytest.approx(300 / 3.5)


def test_a_method_that_missed_a_set_has_no_mean():
    lines = list(markdown("Sets", {"a": {"x": (80, 0.2), "z": (70, 0.3)}, "b": {"x": (90, 0.1)}}))
    assert lines[-2:] == ["| **Mean score** | 85.00 | – |", "| **Mean Brier** | 0.150 | – |"]
