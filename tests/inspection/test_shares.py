import numpy as np
import pytest
from scipy.stats import binomtest

from pgmws import LabelModel, synthetic
from pgmws.inspection.shares import class_shares, draw_rows

N = 3_000


@pytest.fixture(scope="module")
def planted():
    L, y, *_ = synthetic.independent(N, 8, class_balance=[0.7, 0.3], random_state=0)
    return LabelModel().fit(L), L, y


def only(y, rows):
    return np.where(np.isin(np.arange(len(y)), rows), y, -1)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("truth", "widest"), [("planted", 0.8), ("inverted", 0.8), ("unrelated", 1.15)])
def test_intervals_hold_however_wrong_the_model_is(planted, truth, widest, is_weighted):
    model, L, y = planted
    rng = np.random.default_rng(0)
    y = {"planted": y, "inverted": 1 - y, "unrelated": (rng.random(N) < 0.6).astype(int)}[truth]
    found = []
    for _ in range(150):
        weights = draw_rows(model, L, 100, random_state=rng) if is_weighted else None
        rows = weights.index if is_weighted else rng.choice(N, 100, replace=False)
        found.append(class_shares(model, L, only(y, rows), weights=weights).loc[1])
    share, low, high = np.transpose(found)
    wilson = binomtest(round(100 * y.mean()), 100).proportion_ci(method="wilson")
    assert share.mean() == pytest.approx(y.mean(), abs=0.012)
    assert ((low <= y.mean()) & (y.mean() <= high)).mean() >= 0.92
    assert (high - low).mean() < widest * (wilson.high - wilson.low)


def test_a_model_that_learned_from_the_gold_rows_earns_no_false_precision():
    rng = np.random.default_rng(0)
    L, y = rng.integers(2, size=(N, 60)), (rng.random(N) < 0.3).astype(int)
    for gold in (only(y, rng.choice(N, 100, replace=False)) for _ in range(3)):
        _, low, high = class_shares(LabelModel().fit(L, gold), L, gold).loc[1]
        wilson = binomtest(int((gold == 1).sum()), 100).proportion_ci(method="wilson")
        assert high - low == pytest.approx(wilson.high - wilson.low, rel=0.05)


def test_gold_on_every_row_gives_the_binomial_interval(planted):
    model, L, y = planted
    wilson = binomtest(int(y.sum()), N).proportion_ci(0.9, method="wilson")
    assert class_shares(model, L, y, level=0.9).loc[1].tolist() == pytest.approx(
        [y.mean(), *wilson], abs=1e-4
    )


def test_a_class_that_the_sample_lacks_keeps_room(planted):
    model, L, y = planted
    shares = class_shares(model, L, only(y, np.flatnonzero(y == 0)[:50]))
    assert shares.loc[1].tolist() == pytest.approx(
        [0, 0, binomtest(0, 50).proportion_ci(method="wilson").high]
    )


@pytest.mark.parametrize("n", [5, 18, 20])
def test_a_weight_is_one_over_the_chance_of_its_row(planted, n):
    model, L, _ = planted
    totals = np.zeros(20)
    for seed in range(600):
        drawn = draw_rows(model, L[:20], n, random_state=seed)
        assert drawn.index.nunique() == n
        totals[drawn.index] += drawn
    np.testing.assert_allclose(totals / 600, 1, atol=0.3)


def test_refusals(planted):
    model, L, y = planted
    for call, message in [
        (lambda: class_shares(model, L, only(y, [0])), "at least 3"),
        (lambda: class_shares(model, L, y[:100]), "100 labels for 3000 rows"),
        (lambda: class_shares(model, L, y, weights=np.ones(100)), "what draw_rows returned"),
        (lambda: draw_rows(model, L, N + 1), "from 1 to 3,000"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
