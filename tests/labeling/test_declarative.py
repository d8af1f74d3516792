import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from pgmws import from_answers
from pgmws.labeling import (
    LFError,
    apply_lfs,
    classifier_lf,
    crowd_lfs,
    keyword_lf,
    keyword_lfs,
    knowledge_base_lfs,
    lookup_lf,
    regex_lf,
    threshold_lf,
)

PIECES = [
    *"abAB  .\n_1$+[{",
    "ab",
    "é",
    "É",
    "٣",
    "😀",
    "\ufeff",
    "\xa0",
    "\v",
    "ж",
    "Ж",
    "\u0131",
    "I",
    "\U00010400",
]
rng = np.random.default_rng(0)
TEXTS = ["".join(rng.choice(PIECES, rng.integers(7))) for _ in range(3_000)] + [None]
TABLE = pa.table({"text": pa.chunked_array([["cut off", *TEXTS[:900]], TEXTS[900:]])})[1:]


def fires(lf, data=TABLE):
    return (apply_lfs([lf], data)[:, 0] >= 0).tolist()


def by_python(pattern):
    return [text is not None and bool(pattern.search(text)) for text in TEXTS]


@pytest.mark.parametrize("ignore_case", [False, True])
@pytest.mark.parametrize("whole_words", [False, True])
@pytest.mark.parametrize(
    "words",
    [["a"], ["Ab", "b a"], ["aba"], ["$1", "a+", "."], ["é", "aЖ"], ["😀"], [f"a{i}" for i in range(600)]],
)
def test_keywords_match_as_python_does(words, whole_words, ignore_case):
    def edge(character, lookaround):
        return lookaround if whole_words and re.match(r"\w", character) else ""

    source = "|".join(edge(w[0], r"(?<!\w)") + re.escape(w) + edge(w[-1], r"(?!\w)") for w in words)
    expected = by_python(re.compile(source, re.I * ignore_case))
    assert any(expected)
    assert fires(keyword_lf(words, 1, whole_words=whole_words, ignore_case=ignore_case)) == expected


@pytest.mark.parametrize("flags", [0, re.I, re.M | re.S, re.A])
@pytest.mark.parametrize(
    "source",
    [
        *[
            r"a.*b",
            r"\ba\b",
            r"\d",
            r"\w\s\W",
            r"b$",
            r"^a",
            r"a{,1}b",
            r"(a)\1",
            r"a(?!b)",
            r"[é-ж]",
            r"[^a]b",
            r"\B",
            r"(?i)É",
            r"i",
            r"[h-j]",
            r"^.{3}\Z",
            r"a*+b",
            r"\$1",
            r"\x41",
            r"^$",
        ],
        "",
    ],
)
def test_patterns_match_as_python_does(source, flags):
    pattern = re.compile(source, flags)
    assert fires(regex_lf(pattern, 1)) == by_python(pattern)


def test_a_keyword_does_not_span_two_rows():
    assert fires(keyword_lf("abc", 1, whole_words=False), [{"text": t} for t in ["a", "bc", "", "abc"]]) == [
        0,
        0,
        0,
        1,
    ]
    assert fires(keyword_lf("long word", 1), [{"text": ""}, {"text": None}]) == [0, 0]


def test_thresholds():
    frame = pd.DataFrame({"x": [1, 2, 3, None], "small": np.float32([0.1, 0, 0, 0])})
    assert fires(threshold_lf("x", 1, above=1, at_most=3), frame) == [0, 1, 1, 0]
    assert fires(threshold_lf("x", 1, at_least=1, below=3), frame) == [1, 1, 0, 0]
    assert fires(threshold_lf("small", 1, above=0.1), frame) == [float(v) > 0.1 for v in frame.small]


def test_lookups():
    frame = pd.DataFrame({"a": ["X", "x", None, "y"], "b": [1, 2, 1, 1]})
    assert fires(lookup_lf("a", {"x"}, 1, ignore_case=True), frame) == [1, 1, 0, 0]
    assert fires(lookup_lf(["a", "b"], [("x", 2), ("y", 2)], 1), frame) == [0, 1, 0, 0]
    assert apply_lfs([lookup_lf("b", pd.Series({1: 0, 2: 1}))], frame)[:, 0].tolist() == [0, 1, 0, 0]
    with pytest.raises(LFError, match="can never equal"):
        apply_lfs([lookup_lf("b", {"1": 0})], frame)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: keyword_lf(["a", ""], 1), "none of them empty"),
        (lambda: regex_lf("(", 1), "no regular expression"),
        (lambda: threshold_lf("x", 1), "needs a number"),
        (lambda: lookup_lf("x", {"a"}), "and a label"),
        (lambda: lookup_lf("x", {"a": 0, "A": 1}, ignore_case=True), "two different votes"),
        (lambda: knowledge_base_lfs({"a": []}, {"b": 1}), "must name the subsets"),
        (lambda: keyword_lfs(pd.DataFrame({"word": ["a"]})), "no column 'keyword'"),
        (lambda: keyword_lfs(pd.DataFrame({"keyword": ["a"], "label": [None]})), "Row 0"),
        (lambda: classifier_lf(LogisticRegression()), "Fit a probabilistic"),
    ],
)
def test_bad_declarations(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_knowledge_base_gives_one_lf_for_each_subset():
    base = pd.DataFrame({"subset": ["wed", "kin", "wed"], "a": ["Ann", "Ann", "Di"], "b": ["Bo", "Cy", "Ed"]})
    lfs = knowledge_base_lfs(base, {"wed": 1, "kin": 0}, field=["p", "q"], symmetric=True)
    votes = apply_lfs(lfs, pd.DataFrame({"p": ["bo", "Ann", "Di"], "q": ["ann", "Cy", "Bo"]}))
    assert (votes.names, np.asarray(votes).tolist()) == (("kb_wed", "kb_kin"), [[1, -1], [-1, 0], [-1, -1]])


def test_a_keyword_table_groups_by_name():
    table = pd.DataFrame(
        {"keyword": ["win", "free", "song"], "label": [1, 1, 0], "name": ["bait", "bait", None]}
    )
    votes = apply_lfs(keyword_lfs(table, field="body"), [{"body": "Free song"}, {"body": "win"}])
    assert (votes.names, np.asarray(votes).tolist()) == (("bait", "keyword_song"), [[1, 0], [1, -1]])
    assert [lf.name for lf in keyword_lfs({"a": ["x"], "b": ["x"]})] == ["keyword_x_a", "keyword_x_b"]


def test_crowd_lfs_vote_as_the_workers_did():
    answers = pd.DataFrame({"task": rng.integers(40, size=99), "worker": rng.integers(9, size=99)})
    answers["label"] = rng.choice(["no", "yes", "maybe"], 99)
    expected = from_answers(answers.task, answers.worker, answers.label, repeats="last")
    votes = apply_lfs(crowd_lfs(answers, repeats="last"), pd.DataFrame({"task": expected.items}))
    assert votes.schema == expected.schema
    assert np.array_equal(votes, expected)


def test_a_classifier_votes_when_it_is_confident():
    model = make_pipeline(CountVectorizer(), LogisticRegression(C=100)).fit(["buy", "song"], ["spam", "ham"])
    rows = [{"text": text} for text in ["buy it", "a song", "buy song", None]]
    assert apply_lfs([classifier_lf(model)], rows)[:, 0].tolist() == [1, 0, -1, -1]
    assert fires(classifier_lf(model, confidence=0.5), rows) == [1, 1, 1, 0]


@pytest.mark.parametrize("kind", [list, frozenset, np.array, pd.Series])
def test_a_labels_keywords_come_in_any_collection(kind):
    assert [lf.name for lf in keyword_lfs({"spam": kind(["free", "win"])})] == ["keyword_free", "keyword_win"]


def test_a_crowds_minus_one_gets_advice_that_can_be_followed():
    with pytest.raises(ValueError, match="Drop those rows"):
        crowd_lfs(pd.DataFrame({"item": [1, 2], "worker": ["a", "a"], "label": [-1, 1]}))
