"""A classifier trained on weak tags is more precise than the vote that it learns from, and recalls less.

Fourteen LFs, those of `examples/olympiad.py`, tag olympiad problems with four subjects. The vote gives a problem every
tag tied for the most votes. The end model is TF-IDF with balanced logistic regression, on `MultilabelModel`'s
probabilities. This sample is not the published split, and the keywords are not the published ones: each trial draws
135 training and 46 test problems, the published numbers, from a sample of 300.
"""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from experiments.harness.checks import Check, means
from experiments.harness.drawing import bars, panels
from experiments.harness.run import MissingData, Rows, Run
from pgmws import EndModel, MultilabelModel, Votes
from pgmws.labeling import apply_lfs
from pgmws.multilabel import TiedVote, multilabel_scores

SOURCE = "Uzila 2022"
N_TRAIN, N_TEST = 135, 46
CLASSIFIER = make_pipeline(TfidfVectorizer(), LogisticRegression(class_weight="balanced"))
VOTE, END = "vote", "end model"
PUBLISHED = pd.DataFrame({VOTE: [0.70, 0.90, 0.77], END: [0.83, 0.80, 0.79]}, ["precision", "recall", "f1"])


def trial(problems: pd.DataFrame, votes: Votes, seed: int) -> Rows:
    train, test = train_test_split(problems, train_size=N_TRAIN, test_size=N_TEST, random_state=seed)
    L_train, L_test = votes[train.index], votes[test.index]
    model = MultilabelModel().fit(L_train)
    end_model = EndModel(CLASSIFIER, classes=votes.classes, multilabel=True)
    end_model.fit(train["text"], model.predict_proba(L_train), L_train.covered)
    results = {
        VOTE: TiedVote().fit(L_train).score(L_test, test["tags"]),
        END: multilabel_scores(test["tags"], end_model.predict(test["text"]), tags=votes.classes),
        "label model": model.score(L_test, test["tags"]),
    }
    for method, scores in results.items():
        for metric, score in scores._asdict().items():
            yield {"method": method, "metric": metric, "score": score}


def measure(run: Run) -> pd.DataFrame:
    problems = pd.read_json(run.file("text/olympiad/labeled_data.json")).rename(
        columns={"post_canonical": "text"}
    )
    try:
        from examples.olympiad import LFS, TAGS
    except (ImportError, OSError) as missing:  # spaCy or its English model, for the LF that finds people
        raise MissingData(str(missing)) from None
    votes = apply_lfs(LFS, problems, classes=TAGS)
    return run.grid(partial(trial, problems, votes), seed=run.seeds(40, quick=10))


def draw(results: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, width=6)
    marks = PUBLISHED.stack().to_dict()
    bars(
        ax,
        results,
        "metric",
        "score",
        marks,
        xlabel="Metric, weighted over the tags",
        ylabel="Score",
        ylim=(0, 1),
    )
    return figure


def judge(results: pd.DataFrame) -> list[Check]:
    scores = means(results, "score", "metric")
    f1 = means(results[results["metric"] == "f1"], "score", "seed")
    gain, spread = scores[END] - scores[VOTE], (f1[END] - f1[VOTE]).std(ddof=0)
    why = "The sample, the split and the keywords are not the published ones."

    def both(table: pd.DataFrame, metric: str) -> str:
        return f"{table.loc[metric, END]:.2f} against {table.loc[metric, VOTE]:.2f}"

    return [
        Check(
            "The end model is more precise than the vote.",
            both(PUBLISHED, "precision"),
            both(scores, "precision"),
            gain["precision"] > 0,
            why,
        ),
        Check("It recalls less.", both(PUBLISHED, "recall"), both(scores, "recall"), gain["recall"] < 0, why),
        Check(
            "Its F1 is 0.02 higher.",
            both(PUBLISHED, "f1"),
            f"{both(scores, 'f1')}; the gap has a standard deviation of {spread:.2f} over splits",
            None,
            f"{why} One test set of {N_TEST} problems cannot separate F1s that close.",
        ),
    ]
