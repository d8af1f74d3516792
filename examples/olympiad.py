"""Tagging olympiad problems, each with several subjects or none, from LFs that only vote for their tag.

The problems are from the tagolym project, and are downloaded on the first run. The person LF needs spaCy and its
model en_core_web_sm.
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from pgmws import EndModel, MultilabelModel, datasets
from pgmws.datasets.originals import tagged_texts
from pgmws.labeling import (
    apply_lfs,
    keyword_lf,
    labeling_function,
    lf_summary,
    nlp_labeling_function,
    preprocessor,
)
from pgmws.multilabel import TiedVote, multilabel_scores

KEYWORDS = {
    "algebra": [["real", "reals"], ["polynomial", "polynomials"], ["function", "functions", "equation"]],
    "combinatorics": [
        ["color", "colors", "colored", "colour", "colours", "coloured"],
        ["board", "grid", "cells", "table"],
        ["game", "player", "players", "move", "moves"],
    ],
    "geometry": [
        ["triangle", "quadrilateral"],
        ["circle", "circles", "circumcircle", "tangent"],
        ["angle", "line", "lines", "midpoint"],
    ],
    "number theory": [
        ["prime", "primes"],
        ["integer", "integers"],
        ["divisible", "divides", "divisor", "divisors"],
    ],
}
TAGS = list(KEYWORDS)


@preprocessor
def prose(x: Any) -> Any:
    """Leave out the formulas, in which spaCy would find people."""
    x.prose = " ".join(x.text.split("$")[::2])
    return x


@labeling_function(pre=[prose])
def long_story(x: Any) -> str | None:
    return "combinatorics" if len(x.prose.split()) > 60 else None


@nlp_labeling_function(pre=[prose], text_field="prose", disable=["parser", "lemmatizer"])
def names_a_person(x: Any) -> str | None:
    return "combinatorics" if any(entity.label_ == "PERSON" for entity in x.doc.ents) else None


LFS = [
    *(keyword_lf(words, tag) for tag, groups in KEYWORDS.items() for words in groups),
    long_story,
    names_a_person,
]


def main(path: Path | None = None) -> pd.DataFrame:
    olympiad = tagged_texts(path / "labeled_data.json") if path else datasets.load("text/olympiad")
    problems = pd.DataFrame(olympiad.y, columns=olympiad.classes).assign(text=olympiad.texts)
    train, test = train_test_split(problems, test_size=1 / 3, random_state=0)
    L_train, L_test = apply_lfs(LFS, train, classes=TAGS), apply_lfs(LFS, test, classes=TAGS)
    print(lf_summary(L_train).round(2), end="\n\n")

    label_model = MultilabelModel().fit(L_train)
    classifier = make_pipeline(
        TfidfVectorizer(sublinear_tf=True), LogisticRegression(class_weight="balanced")
    )
    end_model = EndModel(classifier, classes=TAGS, multilabel=True)
    end_model.fit(train.text, label_model.predict_proba(L_train), L_train.covered)

    results = {
        "majority vote": TiedVote().fit(L_train).score(L_test, test[TAGS]),
        "label model": label_model.score(L_test, test[TAGS]),
        "end model": multilabel_scores(test[TAGS], end_model.predict(test.text), tags=TAGS),
    }
    scores = pd.DataFrame({name: result._asdict() for name, result in results.items()})
    print(f"On {len(test)} held-out problems, weighted over the tags:")
    print(scores.round(3))
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "path",
        type=Path,
        nargs="?",
        help="a folder with your own labeled_data.json, of post_canonical and tags",
    )
    main(parser.parse_args().path)
