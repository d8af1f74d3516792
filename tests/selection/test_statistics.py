"""The statistics behind the default model's choices, against direct computations."""

from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from pgmws.data.sources import as_source
from pgmws.graph import CliqueTree
from pgmws.selection.census import Census
from pgmws.selection.columns import MAX_COLUMNS, most_active
from pgmws.selection.pairs import Pairs
from pgmws.selection.shrinkage import PRIOR_ACCURACY, Rules


def observe(L):
    source = as_source(L).compact()
    return Pairs.observe(source, Census.take(source, CliqueTree.from_graph(None, source.schema)))


@pytest.mark.parametrize("coverage", [0.9, 0.06], ids=["dense", "sparse"])
def test_correlations_are_pearson_on_the_rows_where_both_are_observed(world, coverage):
    w = world(20_000)
    L = w.add([*w.voters(2, coverage=coverage), w.keyword(1, 0.1, 0.01), w.keyword(0, 0.1, 0.01)]).L
    pairs, signed = observe(L), np.array([-1.0, 1.0, 0.0])[L]
    observed = np.c_[L[:, :2] >= 0, np.ones((len(L), 2), bool)]
    for a, b in [(0, 1), (0, 2), (2, 3)]:
        rows = observed[:, a] & observed[:, b]
        assert pairs.observed.overlap[a, b] == rows.sum()
        assert pairs.observed.votes[a, b] == pytest.approx(
            np.corrcoef(signed[rows, a], signed[rows, b])[0, 1]
        )
    assert pairs.kappa[2, 3] == pytest.approx(cohen_kappa_score(L[:, 2], L[:, 3]))


@pytest.mark.parametrize("m", [12, 300], ids=["double precision", "single precision"])
def test_pairs_in_bands_are_those_of_the_plain_columns(m, monkeypatch):
    monkeypatch.setattr("pgmws.selection.columns._BLOCK_CELLS", 100)
    rng = np.random.default_rng(0)
    L = np.where(
        rng.random((2_000, m)) < 0.3, -1, rng.integers(0, 2, (2_000, 1)) ^ (rng.random((2_000, m)) < 0.2)
    )
    L[:, ::2] = np.where(L[:, ::2] == 1, 1, -1)
    pairs, signed = observe(L), np.array([-1.0, 1.0, 0.0])[L]
    observed = (L >= 0) | (np.arange(m) % 2 == 0)
    for a, b in permutations([0, 1, 4, 5, m - 2, m - 1], 2):
        rows = observed[:, a] & observed[:, b]
        assert pairs.observed.overlap[a, b] == rows.sum()
        assert pairs.observed.together[a, b] == ((L[:, a] >= 0) & (L[:, b] >= 0)).sum()
        assert pairs.observed.votes[a, b] == pytest.approx(
            np.corrcoef(signed[rows, a], signed[rows, b])[0, 1]
        )
    assert pairs.kappa[0, m - 2] == pytest.approx(cohen_kappa_score(L[:, 0], L[:, m - 2]))


@pytest.mark.parametrize("k", [2, 6])
def test_precision_is_that_of_unrelated_voters(k):
    pairs = observe(np.random.default_rng(0).integers(-1, k, (3_000, 40)))
    z_squared = (pairs.observed.votes**2 * pairs.precision)[np.triu_indices(40, 1)]
    assert z_squared.mean() == pytest.approx(1, abs=0.15)


def test_a_worker_with_few_answers_is_no_rule_but_a_rare_keyword_is(world):
    def last_is_rule(build):
        w = world(2_000)
        L = w.add(build(w)).L
        return observe(np.c_[L, np.where(np.arange(len(L)) < 3, 1, -1)]).census.rules[-1]

    assert last_is_rule(lambda w: w.keywords(5))
    assert not last_is_rule(lambda w: w.voters(10))


def test_the_pairs_compared_stay_few_in_a_huge_crowd():
    schema = as_source(np.zeros((1, 10_000), int), 3).schema
    counts = np.random.default_rng(0).poisson([1e6, 200, 200, 200], (10_000, 4)).astype(float)
    assert 3 * len(most_active(Census(schema, counts))) <= MAX_COLUMNS


def test_a_rule_without_evidence_keeps_its_coverage_and_the_prior_odds_ratio():
    classes = np.array([0.7, 0.3]) * 1e-6
    rule = Rules(np.array([0.2]), classes.sum(), np.array([[False], [True]]), np.array([np.nan]))
    wrong, right = rule.rates(0.2 * classes[:, None], classes)[:, 0]
    assert 0.7 * wrong + 0.3 * right == pytest.approx(0.2)
    odds_ratio = right / (1 - right) * (1 - wrong) / wrong
    assert odds_ratio == pytest.approx(PRIOR_ACCURACY / (1 - PRIOR_ACCURACY), rel=1e-4)
