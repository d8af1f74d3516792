"""The mood of weather tweets, with crowd workers as LFs: soft labels against hard ones.

    python examples/weather.py FOLDER

The folder holds the two files of CrowdFlower's weather sentiment task: the workers' answers
(weather-non-agg-DFE.csv), and a label for each tweet from all 20 answers, which a second crowd checked
(weather-evaluated-agg-DFE.csv). With 20 answers little doubt is left, so we keep 3, as a small budget would.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from pgmws import EndModel, LabelModel
from pgmws.estimators import MajorityVote
from pgmws.labeling import apply_lfs, crowd_lfs

ANSWERS_PER_TWEET = 3


def main(path: Path) -> pd.DataFrame:
    answers = pd.read_csv(path / "weather-non-agg-DFE.csv")
    answers = answers.rename(columns={"tweet_id": "item", "worker_id": "worker", "emotion": "label"})
    answers = answers.sample(frac=1, random_state=0).groupby("item").head(ANSWERS_PER_TWEET)
    train, test = train_test_split(
        pd.read_csv(path / "weather-evaluated-agg-DFE.csv"), test_size=0.3, random_state=0
    )
    test = test[test.correct_category == "Yes"]

    lfs, classes = crowd_lfs(answers, field="tweet_id"), sorted(answers.label.unique())
    L_train, L_test = apply_lfs(lfs, train, classes=classes), apply_lfs(lfs, test, classes=classes)
    majority, label_model = MajorityVote().fit(L_train), LabelModel().fit(L_train)
    accuracy: dict[str, float] = {
        "majority vote": majority.score(L_test, test.sentiment),
        "label model": label_model.score(L_test, test.sentiment),
    }

    # The end models read only the text, so they can label tweets that no worker has seen.
    classifier = make_pipeline(
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5)), LogisticRegression(C=10)
    )
    training_labels = {
        "end model": label_model.predict_proba(L_train),
        "end model, hard": label_model.predict(L_train, tie_policy="random"),
        "end model, gold": train.sentiment,
    }
    for name, labels in training_labels.items():
        end_model = EndModel(classifier, classes=classes).fit(train.tweet_body, labels)
        accuracy[name] = end_model.score(test.tweet_body, test.sentiment)

    scores = pd.DataFrame(accuracy, index=["accuracy"], dtype=float)
    print(f"On {len(test)} held-out tweets, from {len(lfs)} workers; the first end model has soft labels:")
    print(scores.round(3).to_string())
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=Path)
    main(parser.parse_args().path)
