import weakref
from collections import Counter, namedtuple
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pgmws import AnyOf, LabelModel, NoneOf
from pgmws._kernels import records
from pgmws.data.soft import Soft
from pgmws.labeling import (
    LabelingFunction,
    LFError,
    apply_lfs,
    apply_tfs,
    keyword_lf,
    labeling_function,
    lookup_lf,
    preprocessor,
    threshold_lf,
)

ROWS = [{"text": "buy now", "n": 3.0}, {"text": None, "n": 0.0}, {"text": "nice song", "n": None}]


def numbers(n):
    return pd.DataFrame({"n": np.arange(n)}, index=np.arange(n)[::-1])


def modulo(k):
    return LabelingFunction(f"mod{k}", lambda x: x.n % 2 if x.n % k else -1)


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows).convert_dtypes(),
        lambda rows: pd.DataFrame(rows).astype({"text": "category"}),
        lambda rows: pd.DataFrame(rows).astype({"text": object}),
        lambda rows: pd.concat([pd.DataFrame(rows)[:1], pd.DataFrame(rows)[1:]]),
        pl.DataFrame,
        pl.LazyFrame,
        pa.Table.from_pylist,
        list,
        iter,
        lambda rows: [SimpleNamespace(**row) for row in rows],
        lambda rows: [namedtuple("Row", row)(**row) for row in rows],
    ],
)
def test_every_container_gives_the_same_votes(make):
    lfs = [
        lambda x: 0 if x.text is None else None,
        lambda x: 1 if x.n is not None and x.n > 1 else -1,
        keyword_lf("song", 0),
        threshold_lf("n", 1, below=1),
        lookup_lf("text", {"buy now": 1}),
        lookup_lf("n", {0: 0}),
    ]
    expected = [[-1, 1, -1, -1, 1, -1], [0, -1, -1, 1, -1, 0], [-1, -1, 0, -1, -1, -1]]
    assert np.asarray(apply_lfs(lfs, make(ROWS))).tolist() == expected


def test_every_way_to_write_an_lf():
    @labeling_function
    def bare(x):
        return 0

    @labeling_function()
    def empty(x):
        return np.int64(1)

    @labeling_function(name="given", resources={"vote": 2})
    def full(x, vote):
        return vote

    votes = apply_lfs([bare, empty, full, LabelingFunction("made", f=lambda x: np.nan), lambda x: 1.0], ROWS)
    assert votes.names == ("bare", "empty", "given", "made", "lf_4")
    assert votes[0].tolist() == [0, 1, 2, -1, 1]


def test_a_subclass_is_called_its_own_way():
    class Flipped(LabelingFunction):
        def __call__(self, x):
            return 1 - super().__call__(x)

    assert apply_lfs([Flipped("flipped", lambda x: 0)], ROWS)[:, 0].tolist() == [1, 1, 1]


def test_names_and_sets_of_classes():
    lfs = [
        lambda x: "Cat ",
        lambda x: AnyOf("cat", "dog"),
        lambda x: NoneOf("owl"),
        lambda x: AnyOf("owl"),
        lambda x: 1,
    ]
    votes = apply_lfs(lfs, ROWS, classes=["owl", "dog", "cat"])
    assert (votes[0].tolist(), votes.schema.sets) == ([2, 3, 3, 0, 1], (frozenset({1, 2}),))


@pytest.mark.parametrize(
    "tags", [["cat", "dog"], ("cat", "dog"), {"cat", "dog"}, frozenset({"cat"}), ["cat"], []]
)
@pytest.mark.parametrize("classes", [None, ["cat", "dog", "owl"]])
def test_a_list_of_tags_is_no_vote(tags, classes):
    for lf in lambda x: tags, lookup_lf("text", {"buy now": tags}):
        with pytest.raises(LFError, match=r"AnyOf.*MultilabelModel"):
            apply_lfs([lf], ROWS, classes=classes)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_soft_votes_keep_their_probabilities(n_jobs):
    lfs = [lambda x: Soft({"ham": 1 - x.n / 8, "spam": x.n / 8}), lambda x: "spam" if x.n else None]
    votes = apply_lfs(lfs, numbers(8)[::3], n_jobs=n_jobs)
    assert np.asarray(votes).tolist() == [[0, -1], [0, 1], [1, 1]]
    assert votes.soft[:, :, 1].tolist() == [[0, 0], [3 / 8, 1], [6 / 8, 1]]
    with pytest.raises(LFError, match=r"row 0.*'spma'"):
        apply_lfs([lambda x: Soft("spma", 0.9)], ROWS, classes=["ham", "spam"])


@pytest.mark.parametrize(
    "column", [list, iter, np.array, pd.Series, lambda t: pd.Series(t, dtype="string"), pl.Series, pa.array]
)
def test_a_plain_column_of_texts(column):
    def shout(x):
        x.text = x.text and x.text.upper()
        return x

    lfs = [
        lambda x: 1 if "buy" in x else -1,
        lambda x: 0 if x.text is None else len(x["text"].split()) - 1,
        keyword_lf("song", 0),
        keyword_lf("SONG", 1, ignore_case=False, pre=[shout]),
    ]
    votes = apply_lfs(lfs, column(["buy now", None, "song"]))
    assert np.asarray(votes).tolist() == [[1, 1, -1, -1], [-1, 0, -1, -1], [-1, 0, 0, 1]]


def test_a_plain_column_has_one_field_and_stays_plain():
    body = pd.Series(["a song", "buy"], name="body")
    assert apply_lfs([keyword_lf("song", 0, field="body")], body, n_jobs=2)[:, 0].tolist() == [0, -1]
    assert keyword_lf("song", 0)("a song") == 0
    with pytest.raises(LFError, match="column 'author'"):
        apply_lfs([lookup_lf("author", {"ann": 1})], body)
    more = apply_tfs([str.upper], ["hi"])
    assert (more, set(map(type, more))) == (["hi", "HI"], {str})


def test_a_declared_label_is_a_class_even_if_it_gets_no_vote():
    assert apply_lfs([keyword_lf("buy", "spam"), keyword_lf("zzz", "ham")], ROWS).classes == ("ham", "spam")


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_order_is_kept_across_blocks_and_processes(n_jobs, monkeypatch):
    monkeypatch.setattr(records, "_BLOCK_ROWS", 18_000)
    n = np.arange(20_000)
    votes = apply_lfs(
        [modulo(3), modulo(7), threshold_lf("n", 1, above=3_000)], numbers(20_000), n_jobs=n_jobs
    )
    expected = np.c_[np.where(n % 3, n % 2, -1), np.where(n % 7, n % 2, -1), np.where(n > 3_000, 1, -1)]
    assert np.array_equal(votes, expected)
    assert LabelModel().fit(votes).lf_names_ == ("mod3", "mod7", "n > 3000")


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_fault_names_the_lf_and_the_row(n_jobs):
    lfs = {"fine": lambda x: 0, "divides": lambda x: int(1 / (x.n - 2_500) > 0)}
    with pytest.raises(LFError, match=r"(?s)'divides', row 2500.*ZeroDivisionError.*2500"):
        apply_lfs(lfs, numbers(2_501), n_jobs=n_jobs)


@pytest.mark.parametrize("vote", [0.7, -2, 5_000, np.inf, object(), {"a": 1}, np.ones(2), b"x", [0.5]])
def test_a_value_that_is_no_class_is_a_fault(vote):
    lfs = {"odd": lambda x: vote if x.n == 3 else 0}
    with pytest.raises(LFError, match=r"'odd', row 3: it returned"):
        apply_lfs(lfs, numbers(5))
    assert apply_lfs(lfs, numbers(5), tolerant=True).faults == {"odd": 1}


def test_votes_outside_the_given_classes_are_faults():
    with pytest.raises(LFError, match=r"'typo', row 0.*'spma'"):
        apply_lfs({"typo": lambda x: "spma"}, ROWS, classes=["ham", "spam"])
    with pytest.raises(LFError, match="'high', row 0"):
        apply_lfs({"high": lambda x: 2}, ROWS, n_classes=2)
    with pytest.raises(LFError, match="keyword_a"):
        apply_lfs([keyword_lf("a", 2)], ROWS, n_classes=2)
    with pytest.raises(ValueError, match=r"'number' votes 1 in row 0, but LF 'name'"):
        apply_lfs({"name": lambda x: "spam", "number": lambda x: 1}, ROWS)
    with pytest.raises(LFError, match="'echo' returns so many"):
        apply_lfs({"fine": lambda x: "a", "echo": lambda x: f"text {x.n}"}, numbers(1_200))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_tolerant_mode_abstains_and_counts(n_jobs):
    lfs = {"fine": lambda x: 1, "stops": lambda x: 0 if x.n % 10 != 9 else next(iter(()))}
    votes = apply_lfs(lfs, numbers(2_000), tolerant=True, n_jobs=n_jobs)
    assert votes.faults == {"stops": 200}
    assert "row 9:" in votes.first_faults["stops"]
    assert np.array_equal(votes[:, 1] == -1, np.arange(2_000) % 10 == 9)


def test_a_declarative_fault_is_traced_to_its_row():
    frame = pd.DataFrame({"text": ["a", "b", 7, "a", 8]})
    with pytest.raises(LFError, match="'keyword_a', row 2"):
        apply_lfs([keyword_lf("a", 1)], frame)
    votes = apply_lfs([keyword_lf("a", 1)], frame, tolerant=True)
    assert (votes.faults, votes[:, 0].tolist()) == ({"keyword_a": 2}, [1, -1, -1, 1, -1])
    with pytest.raises(LFError, match="column 'body'"):
        apply_lfs([keyword_lf("a", 1, field="body")], frame, tolerant=True)


def test_preprocessors_run_once_and_leave_the_data_alone():
    calls = Counter()

    @preprocessor(memoize=True)
    def first(x):
        calls["first"] += 1
        x.words.append("added")
        return x

    @preprocessor(pre=[first])
    def second(x):
        calls["second"] += 1
        x.text = " ".join(x.words)
        return x

    lfs = [
        LabelingFunction("a", lambda x: len(x.words), pre=[first]),
        LabelingFunction("b", lambda x: len(x.words), pre=[first, second]),
        keyword_lf("added", 1, pre=[second]),
        LabelingFunction("untouched", lambda x: len(x.words)),
    ]
    rows = [{"words": ["one"]} for _ in range(5)]
    assert np.asarray(apply_lfs(lfs, rows)).tolist() == [[2, 2, 1, 1]] * 5
    assert (calls, rows[0]) == ({"first": 5, "second": 5}, {"words": ["one"]})


def test_preprocessed_records_are_dropped_batch_by_batch():
    alive, most = weakref.WeakSet(), []

    class Parse:
        pass

    def parse(x):
        x.parse = Parse()
        alive.add(x.parse)
        most.append(len(alive))
        return x

    apply_lfs([LabelingFunction("a", lambda x: 0, pre=[parse])], numbers(4 * 1_024))
    assert max(most) <= 1_024


def test_a_failing_preprocessor_is_named():
    def forgetful(x):
        return x if x.n else None

    lf = LabelingFunction("a", lambda x: 0, pre=[forgetful])
    with pytest.raises(LFError, match=r"'a', row 0.*'forgetful'.*return x"):
        apply_lfs([lf], numbers(3))
    assert apply_lfs([lf], numbers(3), tolerant=True)[:, 0].tolist() == [-1, 0, 0]


def test_many_silent_lfs_give_sparse_votes(monkeypatch):
    monkeypatch.setattr(records, "_SMALL_CELLS", 10)
    votes = apply_lfs([lookup_lf("n", {j: j % 2, 50: -1}, name=j) for j in range(40)], numbers(100))
    assert votes.is_sparse
    assert np.array_equal(votes, np.where(np.eye(100, 40), np.arange(40) % 2, -1))


def test_no_rows():
    assert apply_lfs([modulo(2), keyword_lf("a", 1, field="n")], numbers(0), n_jobs=2).shape == (0, 2)


def test_progress_is_drawn_only_when_watched_or_asked_for(capsys):
    apply_lfs([modulo(2)], numbers(10))
    assert capsys.readouterr() == ("", "")
    apply_lfs([modulo(2)], numbers(10), progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("lfs", "data", "message"),
    [
        ([modulo(2), modulo(2)], ROWS, "'mod2' occurs twice"),
        ([], ROWS, "0 LFs"),
        ([[modulo(2)]], ROWS, "flat list"),
        (numbers(2), [modulo(2)], "come first"),
        ([modulo(2)], {"n": [1]}, "table or a list"),
    ],
)
def test_bad_arguments(lfs, data, message):
    with pytest.raises(ValueError, match=message):
        apply_lfs(lfs, data)


def test_comparisons_are_those_of_the_plain_matrix():
    L = apply_lfs([lambda x: 1 if x > 0 else -1, lambda x: x % 2], [0, 1, 2, 3])
    assert (L != -1).mean(axis=0).tolist() == [0.75, 1]
    assert (L == 1).sum() == 5
    assert (L >= 0).all(axis=1).tolist() == [False, True, True, True]
