import pandas as pd
import pytest

from pgmws.labeling import (
    Candidate,
    Document,
    LabelingFunction,
    apply_lfs,
    between_lf,
    extract_candidates,
    knowledge_base_lfs,
    tag_documents,
)

TEXT = " Dr. Lee saw liver failure after ASA, e.g. in rats. St. John's wort caused no failure! Was it ASA?\n"
TERMS = {"Drug": {"asa": "aspirin", "St. John's wort": "hypericum"}, "Disease": ["failure", "liver failure"]}
(DOCUMENT,) = tag_documents({"d1": TEXT}, TERMS)


def test_sentences_hold_their_entities():
    assert [(s.text, [e.text for e in s.entities]) for s in DOCUMENT.sentences] == [
        ("Dr. Lee saw liver failure after ASA, e.g. in rats.", ["liver failure", "ASA"]),
        ("St. John's wort caused no failure!", ["St. John's wort", "failure"]),
        ("Was it ASA?", ["ASA"]),
    ]
    assert Document(" ").sentences == ()


def test_candidates_and_the_text_around_them():
    first, second = extract_candidates(DOCUMENT, "Drug", "Disease")
    assert (first.before, first.between, first.after) == ("Dr. Lee saw ", " after ", ", e.g. in rats.")
    assert (first.key, first.in_order, first.document.id) == (("aspirin", "liver failure"), False, "d1")
    assert (second.words_between, second.words_before(), first.words_before(2)) == (
        ["caused", "no"],
        [],
        ["Lee", "saw"],
    )
    wide = extract_candidates(DOCUMENT, "Drug", "Disease", within="document")
    assert len(wide) == 6
    assert wide[-1].text == "St. John's wort caused no failure! Was it ASA?"


def test_a_span_is_not_paired_with_itself():
    documents = tag_documents(["a b c"], {"P": ["a", "b", "c"]})
    assert len(extract_candidates(documents, "P", "P")) == 6
    assert len(extract_candidates(documents, "P", "P", symmetric=True)) == 3
    assert len(extract_candidates(documents, "P", "P", "P", symmetric=True)) == 1


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_lfs_on_candidates(n_jobs):
    def size(x):
        x.size = len(x[0].words)
        return x

    lfs = [
        between_lf("after|caused", 1),
        between_lf("after|caused", 1, order="forward"),
        between_lf("after|caused", 1, order="backward"),
        *knowledge_base_lfs({"known": [("Hypericum", "failure")]}),
        LabelingFunction("one_word", lambda x: int(x.size == 1), pre=[size]),
    ]
    votes = apply_lfs(lfs, extract_candidates(DOCUMENT, "Drug", "Disease"), n_jobs=n_jobs)
    assert [row.tolist() for row in votes[:, :]] == [[1, -1, 1, -1, 1], [1, 1, -1, 1, 0]]


def test_bad_offsets_and_texts():
    with pytest.raises(ValueError, match="3:9 does not lie"):
        Candidate.from_offsets("short", (0, 1), (3, 9))
    with pytest.raises(ValueError, match="Document 1 is a"):
        tag_documents(pd.Series(["a", None]), TERMS)
