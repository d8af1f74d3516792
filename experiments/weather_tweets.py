"""A text classifier trained on a crowd's probabilistic labels comes close to one trained on gold.

Each of 1,000 tweets has 20 answers, in five classes, from 102 workers. Each trial splits the tweets 700 to 300, and trains
TF-IDF logistic regression on one kind of label. Gold is the task's aggregated answer, and only test tweets whose
answer a second crowd confirmed are scored. That gold comes from the same votes, so it favours majority vote.
"""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from experiments.harness.checks import Check, listing
from experiments.harness.drawing import panels, published
from experiments.harness.run import Rows, Run
from pgmws import EndModel, LabelModel, Votes
from pgmws.estimators import MajorityVote
from pgmws.labeling import apply_lfs, crowd_lfs

SOURCE = "Ratner et al. 2018, Tables 4 and 5; Pal 2018"
CLASSIFIER = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=500))
SOFT, HARD, VOTE, GOLD = "probabilistic labels", "their top class", "majority vote", "gold labels"
PUBLISHED = {SOFT: 65.6, VOTE: 62.5, GOLD: 68.8}


def trial(tweets: pd.DataFrame, votes: Votes, seed: int) -> Rows:
    train, test = train_test_split(tweets, test_size=0.3, random_state=seed)
    test, L = test[test["correct_category"] == "Yes"], votes[train.index]
    model = LabelModel(random_state=seed).fit(L)
    training_labels = {
        SOFT: model.predict_proba(L),
        HARD: model.predict(L, tie_policy="random"),
        VOTE: MajorityVote(random_state=seed, tie_policy="random").fit_predict(L),
        GOLD: train["sentiment"],
    }
    for method, labels in training_labels.items():
        end_model = EndModel(CLASSIFIER, classes=votes.classes).fit(train["tweet_body"], labels)
        yield {"method": method, "accuracy": 100 * end_model.score(test["tweet_body"], test["sentiment"])}


def measure(run: Run) -> pd.DataFrame:
    answers = pd.read_csv(run.file("text/weather/weather-non-agg-DFE.csv"))
    answers = answers.rename(columns={"tweet_id": "item", "worker_id": "worker", "emotion": "label"})
    tweets = pd.read_csv(
        run.file("text/weather/weather-evaluated-agg-DFE.csv"), nrows=run.pick(1_000, tiny=200)
    )
    votes = apply_lfs(crowd_lfs(answers, field="tweet_id"), tweets, classes=sorted(set(answers["label"])))
    return run.grid(partial(trial, tweets, votes), seed=run.seeds())


def draw(results: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, width=5.5)
    scores = results.groupby("method", sort=False)["accuracy"]
    ax.errorbar(scores.mean().index, scores.mean(), scores.std(), fmt="o", capsize=3, label="ours")
    published(ax, list(PUBLISHED), list(PUBLISHED.values()), "published, another classifier and split")
    ax.set(xlabel="Trained on", ylabel="Test accuracy, %")
    ax.margins(0.15)
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    trials = results.pivot_table("accuracy", "seed", "method", sort=False)
    behind, ahead = trials[GOLD] - trials[SOFT], trials[SOFT] - trials[VOTE]
    return [
        Check(
            "Probabilistic labels lose no more to gold than the published 3.2 points.",
            "3.2 (Pal: 0.4)",
            f"{behind.mean():.1f}",
            behind.mean() <= 3.2,
        ),
        Check(
            "They beat the unweighted vote by at least half the published gain.",
            "+3.1",
            f"{ahead.mean():+.1f}",
            ahead.mean() >= 3.1 / 2,
            "With 20 answers a tweet the majority is nearly always the gold label, so there is little to gain. The "
            "paper's baseline is the unweighted average of the votes.",
        ),
        Check(
            "The accuracies are the published ones.",
            "probabilistic 65.6, unweighted 62.5, gold 68.8 (Pal: 92.3 and 92.7)",
            listing(trials.mean(), ".1f"),
            None,
            "The classifiers and the splits differ, and Pal scores each model against its own training labels.",
        ),
    ]
