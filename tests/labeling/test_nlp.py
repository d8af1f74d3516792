import sys
from importlib.util import find_spec

import numpy as np
import pytest

from pgmws.labeling import (
    LabelingFunction,
    SpacyPreprocessor,
    apply_lfs,
    extract_candidates,
    nlp,
    nlp_labeling_function,
    parse_documents,
)

spacy = pytest.importorskip("spacy")
needs_model = pytest.mark.skipif(not find_spec("en_core_web_sm"), reason="en_core_web_sm is not installed")


@needs_model
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_lfs_see_the_real_models_parse(n_jobs):
    @nlp_labeling_function
    def person(x):
        return 1 if any(entity.label_ == "PERSON" for entity in x.doc.ents) else -1

    @nlp_labeling_function(resources={"lemma": "be"})
    def copula(x, lemma):
        return 0 if any(token.lemma_ == lemma for token in x.doc) else -1

    rows = [{"text": "Barack Obama spoke."}, {"text": "The roads were wet."}, {"text": None}]
    assert np.asarray(apply_lfs([person, copula], rows, n_jobs=n_jobs)).tolist() == [
        [1, -1],
        [-1, 0],
        [-1, -1],
    ]


@needs_model
def test_documents_get_spacys_sentences_and_entities():
    documents = parse_documents(
        ["Barack Obama married Michelle Robinson in Chicago. Angela Merkel stayed home."]
    )
    (candidate,) = extract_candidates(documents, "PERSON", "PERSON", symmetric=True)
    assert (candidate.key, candidate.between) == (("Barack Obama", "Michelle Robinson"), " married ")


def test_each_text_is_parsed_once_in_one_batch(monkeypatch):
    language, batches = spacy.blank("en"), []
    pipe = language.pipe
    monkeypatch.setattr(
        language, "pipe", lambda texts, **options: batches.append(texts) or pipe(texts, **options)
    )
    lfs = [
        LabelingFunction("a", lambda x: len(x.doc), pre=[SpacyPreprocessor(language=language)]),
        LabelingFunction("b", lambda x: len(x.doc), pre=[lambda x: x, SpacyPreprocessor(language=language)]),
    ]
    votes = apply_lfs(lfs, [{"text": text} for text in ["a b", "c", "a b", 7]], tolerant=True)
    assert np.asarray(votes).tolist() == [[2, 2], [1, 1], [2, 2], [-1, -1]]
    assert [texts for texts in batches if texts != [7]] == [["a b", "c"]]


def test_the_kept_parses_are_bounded():
    lf = nlp_labeling_function(lambda x: 0, language="blank:en")
    apply_lfs([lf], [{"text": str(i)} for i in range(2_048 + 100)])
    assert len(nlp._parser("blank:en", ()).recent) == 2_048


def test_what_is_missing_names_its_install_command(monkeypatch):
    with pytest.raises(OSError, match="python -m spacy download xx_absent"):
        SpacyPreprocessor(language="xx_absent")
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[spacy\]"'):
        SpacyPreprocessor(language="xx_absent")
