"""A text classifier trained on a crowd's probabilistic labels comes close to one trained on gold.

Each tweet has 20 answers, in five classes, from 102 workers. TF-IDF logistic regression learns from one kind of label,
and predicts each of the 632 tweets with confirmed gold once, by cross-validation. Gold is the task's aggregated answer,
which comes from the same votes, so the labels differ little and mostly in how sure they are.
"""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from pgmws import EndModel, LabelModel, datasets
from pgmws.experiments.claims import Claim, jackknife, listing, not_comparable, paper_claim
from pgmws.experiments.drawing import bars, panels
from pgmws.experiments.setups import Grid, Rows, block_counts, percent_scores

SOURCE = "Ratner et al. 2018, Tables 4 and 5"
QUICK = {"folds": 4}
TINY = {"folds": 2}
CLASSIFIER = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=500))
SOFT, SHARES, GOLD = "LabelModel", "MajorityVote's shares", "gold labels"
PUBLISHED = {SOFT: 65.6, SHARES: 62.5, GOLD: 68.8}


def trial(tweets: datasets.Dataset, folds: int) -> Rows:
    known, k = tweets.y >= 0, tweets.n_classes
    L, y, texts = tweets.L[known], tweets.y[known], np.asarray(tweets.texts)[known]
    counts = (L[:, :, None] == np.arange(k)).sum(axis=1)
    predicted = {method: np.zeros((len(y), k)) for method in PUBLISHED}
    for train, test in KFold(folds, shuffle=True, random_state=0).split(y):
        labels = {
            SOFT: LabelModel(k, random_state=0).fit_predict_proba(L[train]),
            SHARES: counts[train] / counts[train].sum(axis=1, keepdims=True),
            GOLD: np.eye(k)[y[train]],
        }
        for method, proba in labels.items():
            predicted[method][test] = EndModel(CLASSIFIER).fit(texts[train], proba).predict_proba(texts[test])
    for method, proba in predicted.items():
        yield from block_counts(proba, y, method=method)


def measure(grid: Grid, *, folds: int = 10) -> pd.DataFrame:
    return grid(partial(trial, datasets.load("text/weather")), folds=[folds])


def accuracies(results: pd.DataFrame) -> pd.Series:
    return percent_scores(results, "method")["accuracy"]


def draw(results: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, width=5.5)
    group = "The labels that the classifier learned from"
    heights = jackknife(results, lambda table: pd.concat({group: accuracies(table)}), "block")
    bars(ax, heights, pd.concat({group: pd.Series(PUBLISHED)}), ylabel="Test accuracy, %", xlim=(-0.8, 0.8))
    return figure


def judge(results: pd.DataFrame) -> list[Claim]:
    lead = jackknife(results, lambda table: accuracies(table)[SOFT] - accuracies(table), "block")
    return [
        paper_claim(
            "Probabilistic labels lose no more to gold than the published 3.2 points.",
            "-3.2",
            f"{lead[GOLD]:+.1f}",
            lead[GOLD].above(-3.2),
        ),
        paper_claim(
            "They beat the unweighted average of the votes.",
            "+3.1",
            f"{lead[SHARES]:+.1f}",
            lead[SHARES].above(0),
            "With 20 answers a tweet the majority is nearly always the gold label, so there is little to gain.",
        ),
        not_comparable(
            "The accuracies are the published ones.",
            listing(pd.Series(PUBLISHED), ".1f")
            .replace(SOFT, "generative model")
            .replace(SHARES, "unweighted"),
            listing(accuracies(results), ".1f"),
            "The classifiers and the splits differ.",
        ),
    ]
