import numpy as np
import pandas as pd
import pytest

import pgmws
from pgmws.inspection import item_summary, krippendorff_alpha

ACCURACIES = {"ann": 0.9, "bo": 0.75, "guesser": 0.5, "cy": 0.97, "di": 0.83}


@pytest.fixture
def answers(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=800)
    rows = [
        (f"i{i}", worker, "ab"[y[i] ^ (rng.random() > accuracy)])
        for i in range(800)
        for worker, accuracy in ACCURACIES.items()
        if rng.random() < 0.8
    ]
    answers = pd.DataFrame(rows, columns=["item", "worker", "label"])
    answers.to_csv(tmp_path / "answers.csv", index=False)
    gold = pd.DataFrame({"item": [f"i{i}" for i in range(800)], "truth": np.array(["a", "b"])[y]})
    gold.to_csv(tmp_path / "gold.csv", index=False)
    return answers


@pytest.mark.parametrize("gold", ["", "--gold gold.csv"])
def test_workers_come_worst_first_and_only_the_guesser_is_flagged(run, answers, gold):
    shown = run(f"label answers.csv --lf-table lfs.csv {gold}").out
    lines = [line for line in shown.splitlines() if line.split(" ")[0] in ACCURACIES]
    expected = sorted(ACCURACIES, key=ACCURACIES.get)
    assert [line.split()[0] for line in lines] == pd.read_csv("lfs.csv")["lf"].tolist() == expected
    assert ["no better than chance" in line for line in lines] == [True] + [False] * 4
    assert f"Krippendorff's alpha is {krippendorff_alpha(answers):.2f}" in shown
    assert ("majority vote gets" in shown) == ("on gold" in shown) == bool(gold)


def test_the_unsettled_items_are_written_least_certain_first(run, answers):
    shown = run("label answers.csv --unsettled more.csv --confidence 0.95").out
    items = item_summary(pgmws.LabelModel().fit(answers), answers, 0.95)
    more = pd.read_csv("more.csv")
    assert set(more["item"]) == set(items.query("not settled").index) != set()
    assert more["probability"].is_monotonic_increasing
    assert f"At 95% confidence, {items['settled'].sum()} of 800 rows are settled" in shown
