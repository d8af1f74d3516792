import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from pgmws import EndModel

rng = np.random.default_rng(0)
X = rng.normal(size=(80, 3))
PROBA = np.array([rng.dirichlet(np.exp(row)) for row in X])
EXACT = LogisticRegression(C=1e10, tol=1e-10, max_iter=1_000)


def least_cross_entropy(proba, weights):
    scores = np.c_[X, np.ones(len(X))] @ cp.Variable((4, proba.shape[1]))
    losses = cp.log_sum_exp(scores, axis=1) - cp.sum(cp.multiply(proba, scores), axis=1)
    return cp.Problem(cp.Minimize(weights @ losses)).solve(canon_backend="SCIPY")


@pytest.mark.parametrize("form", [np.array, sparse.coo_array, sparse.csr_matrix, pd.DataFrame])
def test_it_minimises_the_soft_cross_entropy(form):
    weights = np.arange(80) % 3
    fitted = EndModel(EXACT).fit(form(X), PROBA, weights).predict_proba(form(X))
    loss = -weights @ (PROBA * np.log(fitted)).sum(axis=1)
    assert loss == pytest.approx(least_cross_entropy(PROBA, weights), rel=1e-6)


def test_each_tag_minimises_its_own_cross_entropy():
    tags = np.c_[np.sqrt(PROBA[:, :2]), np.zeros(80)]
    model = EndModel(EXACT, multilabel=True).fit(sparse.csr_array(X), tags)
    fitted = model.predict_proba(X)
    for q, p in zip(tags.T[:2], fitted.T[:2], strict=True):
        loss = -(q * np.log(p) + (1 - q) * np.log(1 - p)).sum()
        assert loss == pytest.approx(least_cross_entropy(np.c_[1 - q, q], np.ones(80)), rel=1e-6)
    assert not fitted[:, 2].any()
    assert np.array_equal(model.predict(X), fitted > 0.5)
    assert model.score(X, fitted > 0.5) == 1


def test_hard_labels_train_as_usual_without_the_abstentions():
    labels = np.array(["a", "b", "c", None])[np.where(np.arange(80) < 70, PROBA.argmax(axis=1), 3)]
    model, usual = EndModel().fit(X, labels), LogisticRegression().fit(X[:70], labels[:70])
    np.testing.assert_allclose(model.predict_proba(X), usual.predict_proba(X), atol=1e-6)
    assert model.score(X, labels) == pytest.approx(usual.score(X[:70], labels[:70]))


@pytest.mark.parametrize(
    "classifier",
    [
        GaussianNB(),
        LinearSVC(),
        RandomForestClassifier(10, random_state=0),
        HistGradientBoostingClassifier(max_iter=20),
    ],
)
def test_any_classifier_with_sample_weight(classifier):
    model = EndModel(classifier).fit(X, PROBA)
    assert (model.predict(X) == PROBA.argmax(axis=1)).mean() > 0.6
    assert hasattr(model, "predict_proba") == hasattr(classifier, "predict_proba")


def test_inside_and_around_a_pipeline():
    texts, proba = (
        ["buy now", "nice song", "buy it", "a song"] * 3,
        [[0, 1], [0.9, 0.1], [0.2, 0.8], [1, 0]] * 3,
    )
    inside = make_pipeline(TfidfVectorizer(), EndModel(LogisticRegression())).fit(texts, proba)
    around = EndModel(make_pipeline(TfidfVectorizer(), LogisticRegression())).fit(texts, proba)
    np.testing.assert_allclose(inside.predict_proba(texts), around.predict_proba(texts))
    search = GridSearchCV(inside, {"endmodel__classifier__C": [0.1, 10]}, cv=3).fit(texts, np.array(proba))
    assert search.best_score_ == pytest.approx((1 + 0.9 + 0.8 + 1) / 4)


@pytest.mark.filterwarnings("ignore")
def test_it_follows_scikit_learns_rules():
    failed = {
        check["check_name"]
        for check in check_estimator(EndModel(), on_fail=None)
        if check["status"] == "failed"
    }
    assert failed <= {"check_classifiers_classes"}  # which uses -1 as a class; here it abstains


def test_balanced_class_weights_follow_the_probabilities():
    model = EndModel(LogisticRegression(class_weight="balanced")).fit(np.zeros((10, 1)), [[0.9, 0.1]] * 10)
    np.testing.assert_allclose(model.predict_proba([[0]]), [[0.5, 0.5]], atol=1e-4)


def test_columns_keep_their_names_and_places():
    frame = pd.DataFrame({"z": PROBA[:, 0], "never": 0.0, "a": 1 - PROBA[:, 0]})
    model = EndModel().fit(X, frame)
    assert (model.classes_.tolist(), model.predict_proba(X)[:, 1].max()) == (["z", "never", "a"], 0)
    reordered = EndModel(classes=["a", "z", "never"]).fit(X, frame)
    assert np.array_equal(reordered.predict(X), model.predict(X))
    assert model.score(X, model.predict(X)) == model.score(X[:1], model.predict(X[:1])) == 1
    assert model.score(X[:2], [model.predict(X)[0], "unseen"]) == 0.5


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (EndModel(KNeighborsClassifier()), PROBA, "takes no sample_weight"),
        (EndModel(), PROBA / 2, "multilabel=True"),
        (EndModel(), PROBA[1:], "80 rows and y has 79"),
        (EndModel(), PROBA[:, 0], "np.c_"),
        (EndModel(), PROBA * np.nan, "nan in row 0"),
        (EndModel(), np.sign(X[:, 0]), "-1 abstains"),
        (EndModel(classes=["a", "b"]), PROBA, "3 columns"),
    ],
)
def test_bad_input(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("classes", [[1, 2, 3], ["a", "b", "c"]])
def test_class_weight_is_keyed_by_class(classes):
    classifier = make_pipeline(LogisticRegression(class_weight={classes[0]: 20}))
    assert EndModel(classifier).fit(np.zeros((3, 1)), classes).predict([[0]])[0] == classes[0]


def test_pandas_labels_go_by_their_index():
    X, y = pd.DataFrame({"x": np.arange(20.0)}), pd.Series(np.arange(20) > 9).astype(int)
    assert EndModel().fit(X, y[::-1]).score(X, y.sample(frac=1, random_state=0)) == 1


def test_a_frame_whose_columns_name_no_class_is_scored_by_position():
    proba = np.eye(2)[(X[:, 0] > 0) * 1]
    model = EndModel().fit(X, pd.DataFrame(proba, columns=["ham", "spam"]))
    assert model.score(X, pd.DataFrame(proba)) == model.score(X, proba) > 0.9
    with pytest.raises(ValueError, match="no known label"):
        model.score(X, [None] * len(X))


def test_a_missing_hard_label_adds_no_class():
    assert EndModel().fit(X[:3], [None, 1, 2]).classes_.tolist() == [1, 2]
