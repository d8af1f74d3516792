import numpy as np
import pytest
from scipy import sparse

from pgmws import AnyOf, Stream, as_votes
from pgmws.inspection.reliability import fleiss_kappa, krippendorff_alpha

# Four observers on twelve units: an example of Krippendorff's "Computing Krippendorff's Alpha-Reliability".
OBSERVERS = (
    np.array(
        [
            [1, 2, 3, 3, 2, 1, 4, 1, 2, 0, 0, 0],
            [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, 0, 3],
            [0, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, 0],
            [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, 0],
        ]
    ).T
    - 1
)
# Fourteen raters on ten subjects, as counts for five categories: Wikipedia's worked example.
COUNTS = [
    [0, 0, 0, 0, 14],
    [0, 2, 6, 4, 2],
    [0, 0, 3, 5, 6],
    [0, 3, 9, 2, 0],
    [2, 2, 8, 1, 1],
    [7, 7, 0, 0, 0],
    [3, 2, 6, 3, 0],
    [2, 5, 3, 2, 2],
    [6, 5, 2, 1, 0],
    [0, 2, 2, 3, 7],
]
FORMS = [np.array, lambda L: sparse.csr_array(L + 1), lambda L: Stream(lambda: np.array_split(L, 3), 5)]


@pytest.mark.parametrize("form", FORMS)
def test_published_examples(form):
    assert krippendorff_alpha(form(OBSERVERS)) == pytest.approx(0.743, abs=5e-4)
    assert krippendorff_alpha(form(OBSERVERS), "ordinal") == pytest.approx(0.815, abs=5e-4)
    raters = np.array([np.repeat(range(5), row) for row in COUNTS])
    assert fleiss_kappa(form(raters)) == pytest.approx(0.210, abs=5e-4)


@pytest.mark.parametrize("measure", [krippendorff_alpha, fleiss_kappa])
def test_weights_are_repeats_and_sets_are_left_out(measure):
    repeated = as_votes(np.repeat(OBSERVERS, np.arange(1, 13), axis=0))
    assert measure(repeated.distinct()) == pytest.approx(measure(repeated))
    assert measure([[*row, AnyOf(0, 1)] for row in OBSERVERS.tolist()]) == pytest.approx(measure(OBSERVERS))


@pytest.mark.parametrize("measure", [krippendorff_alpha, fleiss_kappa])
def test_agreement_is_undefined_without_pairs_or_without_variation(measure):
    assert np.isnan(measure([[0, -1], [-1, 1]]))
    assert np.isnan(measure([[1, 1], [1, 1]]))


def test_grades_in_words_need_their_order():
    grades = ["awful", "poor", "fair", "good", "excellent"]
    words = np.array([*grades, None])[OBSERVERS]
    with pytest.raises(ValueError, match="lowest to highest"):
        krippendorff_alpha(words, "ordinal")
    assert krippendorff_alpha(words, "ordinal", classes=grades) == pytest.approx(0.815, abs=5e-4)
