import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from pgmws import LabelModel, Stream, as_votes
from pgmws.inspection.chance import lf_agreement


def crowd(seed, n_items, n_spammers, n_workers=50, k=2):
    """Five answers an item. Workers are 65% to 95% right, but for the first few, who guess with a bias."""
    rng = np.random.default_rng(seed)
    y, shape = rng.integers(k, size=(n_items, 1)), (n_items, n_workers)
    L = np.where(
        rng.random(shape) < rng.uniform(0.65, 0.95, n_workers), y, (y + rng.integers(1, k, shape)) % k
    )
    for j in range(n_spammers):
        L[:, j] = rng.choice(k, n_items, p=rng.dirichlet([3] * k))
    return np.where(rng.random(shape).argsort(axis=1) < 5, L, -1), y[:, 0]


def flags(*arguments):
    return lf_agreement(*arguments)["no_better_than_chance"].sort_index().to_numpy()


@pytest.mark.parametrize(("answers_each", "least_found"), [(10, 0.05), (30, 0.3), (100, 0.75), (200, 0.9)])
def test_false_alarms_are_rare_and_guessers_are_found(answers_each, least_found):
    flagged = np.array([flags(crowd(seed, 10 * answers_each, 10)[0]) for seed in range(100, 120)])
    assert flagged[:, 10:].mean() < 0.02
    assert flagged[:, :10].mean() > least_found


def test_kappas_are_cohens():
    L, y = crowd(0, 500, 0, n_workers=5, k=3)
    assert lf_agreement(L[:, :2])["kappa"][0] == pytest.approx(cohen_kappa_score(L[:, 0], L[:, 1]))
    table = lf_agreement(L, y)
    assert table["gold_kappa"].tolist() == pytest.approx(sorted(cohen_kappa_score(votes, y) for votes in L.T))


def test_every_form_of_the_votes_agrees():
    L, _ = crowd(0, 600, 2, n_workers=6)
    expected = lf_agreement(L).to_numpy(float)
    for form in as_votes(L).distinct(), as_votes(L).to_sparse(), Stream(lambda: np.array_split(L, 3)):
        np.testing.assert_allclose(lf_agreement(form).to_numpy(float), expected)


@pytest.mark.parametrize("seed", range(5))
def test_good_workers_who_agree_are_no_duplicates_but_a_copier_is(seed):
    rng = np.random.default_rng(seed)
    is_wrong = rng.random((1_000, 6)) > [0.97, 0.98, 0.98, 0.99, 0.99, 0.8]
    L = (rng.integers(2, size=(1_000, 1)) ^ is_wrong)[:, [*range(6), 5]]
    flagged = LabelModel().fit(L).summary()["flags"].tolist()
    assert flagged == [""] * 6 + ["duplicate"]


def test_rules_are_judged_by_gold_alone():
    rng = np.random.default_rng(0)
    y, topic = rng.integers(2, size=2_000), rng.integers(4, size=2_000)
    rules = [
        np.where((topic == t) & (y == t % 2), t % 2, -1) for t in range(4)
    ]  # perfect, and never together
    L = np.column_stack([*rules, np.where(rng.random(2_000) < 0.2, 1, -1)])
    assert not flags(L).any()
    assert flags(L, y).tolist() == [False] * 4 + [True]
