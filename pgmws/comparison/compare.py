"""Methods by data sets by repeats, to a table with one row for each run."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pgmws.comparison import choices
from pgmws.comparison.choices import Choice, as_list, by_label, choose, spelled
from pgmws.comparison.runs import EstimatorRuns, attempt, learner_runs
from pgmws.comparison.samples import Sample, real_sets, takes_size
from pgmws.comparison.scores import ESTIMATOR_SCORES, NOT_SCORES
from pgmws.comparison.trials import Progress, Row, run_points

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_SIZES = (1_000, 10_000, 100_000)
DEFAULT_N_LFS = 12
DEFAULT_REPEATS = 5


def compare_estimators(
    estimators: Choice = choices.DEFAULT_ESTIMATORS,
    generators: Choice | None = None,
    sizes: int | Iterable[int] = DEFAULT_SIZES,
    *,
    datasets: Any = None,
    n_lfs: int | Iterable[int] = DEFAULT_N_LFS,
    graphs: str | Iterable[str] | None = None,
    scores: Choice | None = None,
    rows: Literal["all", "voted"] = "all",
    parts: int = 1,
    repeats: int = DEFAULT_REPEATS,
    n_jobs: int = 1,
    random_state: int = 0,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Fit each estimator to each set of votes, without the labels, and score the labels that it gives those rows.

    Parameters
    ----------
    estimators : list, or dict from label to item
        Each item is a name in `ESTIMATORS`, ``"module:Class"``, or a class or an instance with ``fit(L)`` and
        ``predict_proba(L)``. A copy is fitted, and is given `n_classes`, `graph` and `random_state` if it has
        those attributes.
    generators : list, or dict from label to item, optional
        Each item is a name in `GENERATORS`, ``"module:function"``, or a function of ``(n_rows, n_lfs,
        random_state)``, or of `random_state` alone. It returns ``(L, y)``, a `Dataset` or a `Planted`.
        By default `DEFAULT_GENERATORS`, unless there are `datasets`.
    sizes, n_lfs : int or list of int
        The numbers of rows and of LFs, for the generators that take them. The others are listed at their mean size.
    datasets : list, or dict from label to item, optional
        Each item is a name in `pgmws.datasets.names()`, a family ("rules", "crowd", "models" or "all"), either
        with a change as in ``"crowd+stray_votes"``, a file with gold labels (its path, or from
        `pgmws.io.open_votes`), a `Dataset`, or ``(L, y)``.
    graphs : list of {"none", "learned", "true", "own"}, optional
        What each estimator is told of the dependencies; "own" leaves it as it is. By default "own" if there are
        `datasets`, and otherwise those of the first three that are possible. An estimator that was given edges
        runs as "own", and one that was given a structure learner also as "learned", whatever else is asked.
    scores : list, or dict from name to item, optional
        Further scores, each a function of ``(proba, y)`` on the scored rows, or ``"module:function"``.
    rows : {"all", "voted"}
        Score all rows with a known label, or only those that also have a vote.
    parts : int
        Score the one fit to an unchanged set on this many random parts of its rows, which then stand as its
        repeats. This gives paired intervals and tests on a single set.
    repeats : int
        The number of draws from each generator and changed set. All estimators see the same ones. An unchanged
        set is run once.
    n_jobs : int
        The number of processes, or -1 for one on each core. Only the times depend on it.
    random_state : int
    progress : callable, optional
        Called with the data sets done and the data sets in all.

    Returns
    -------
    DataFrame
        One row for each ``generator`` (or data set), ``n_rows``, ``n_lfs``, ``repeat``, ``estimator`` and
        ``graph``. It has ``accuracy``, ``f1`` and ``macro_f1`` (tied classes share the credit), ``score`` (the
        one of those that the set's ``metric`` names), ``brier``, ``log_loss``, ``seconds`` (fit and prediction
        on one thread, after a warm-up) and ``warning``. Where the true model is known it has
        ``parameter_error`` (the RMSE of the LFs' accuracies) and ``oracle_distance`` (the mean total variation
        from the Bayes posterior). A run that cannot be done has no scores and says why in ``reason``.

    Examples
    --------
    >>> results = compare_estimators(["MajorityVote", "EM"], "independent", 2_000, graphs="none")
    >>> results.groupby("estimator")["oracle_distance"].mean().idxmin()
    'EM'
    """
    modes = [spelled("graph", name, [*choices.GRAPHS, "own"]) for name in as_list(graphs or ())]
    scorers = choose("score", scores, {}) if scores else {}
    if taken := [name for name in scorers if name in (*ESTIMATOR_SCORES, *NOT_SCORES)]:
        raise ValueError(f"The results already have a column {taken[0]!r}. Give your score another name.")
    runs = EstimatorRuns(
        _methods("estimator", estimators, choices.ESTIMATORS),
        list(dict.fromkeys(modes)) or (choices.GRAPHS if datasets is None else ["own"]),
        graphs_were_chosen=bool(modes),
        scorers=scorers,
        voted_rows_only=spelled("choice of rows", rows, ["all", "voted"]) == "voted",
    )
    _whole_numbers("parts", [parts])
    real = [
        (label, data if callable(data) else replace(data, n_parts=parts))
        for label, data in real_sets(() if datasets is None else datasets)
    ]
    if datasets is not None and not real:
        raise ValueError("No data set was chosen. pgmws.datasets.names() lists the public ones.")
    return _compare(runs, generators, real, sizes, n_lfs, repeats, n_jobs, random_state, progress)


def compare_learners(
    learners: Choice = choices.DEFAULT_LEARNERS,
    generators: Choice | None = None,
    sizes: int | Iterable[int] = DEFAULT_SIZES,
    *,
    n_lfs: int | Iterable[int] = DEFAULT_N_LFS,
    repeats: int = DEFAULT_REPEATS,
    n_jobs: int = 1,
    random_state: int = 0,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Fit each structure learner to each planted model, and score the edges that it finds.

    Parameters
    ----------
    learners : list, or dict from label to item
        Each item is a name in `LEARNERS`, ``"module:Class"``, or a class or an instance whose ``fit(L)`` sets
        ``graph_``.
    generators, sizes, n_lfs, repeats, n_jobs, random_state, progress
        As in `compare_estimators`, which sees the same data under the same settings. What a generator returns
        must have the true ``graph``.

    Returns
    -------
    DataFrame
        One row for each ``generator``, ``n_rows``, ``n_lfs``, ``repeat`` and ``learner``, with the edges'
        ``precision``, ``recall`` and ``f1``, ``exact`` (1 for the true graph, else 0), the
        ``average_precision`` of its ``scores_`` where there are true edges, ``seconds``, ``warning`` and ``reason``.

    Examples
    --------
    >>> compare_learners("ScoreTest", "cliques", 5_000, repeats=1)["recall"].tolist()
    [1.0]
    """
    runs = partial(learner_runs, _methods("learner", learners, choices.LEARNERS))
    return _compare(runs, generators, [], sizes, n_lfs, repeats, n_jobs, random_state, progress)


def _compare(
    runs: Callable[[Sample | None, int], Iterable[Row]],
    generators: Choice | None,
    real: list[tuple[str, Any]],
    sizes: int | Iterable[int],
    n_lfs: int | Iterable[int],
    repeats: int,
    n_jobs: int,
    random_state: int,
    progress: Progress | None,
) -> pd.DataFrame:
    """Draw each sample once, and make every run on it. A size of 0 stands for one that the source chooses."""
    shapes = list(product(_whole_numbers("sizes", sizes), _whole_numbers("n_lfs", n_lfs)))
    _whole_numbers("repeats", [repeats])
    _whole_numbers("random_state", [random_state], least=0)
    if generators is None and not real:
        generators = choices.DEFAULT_GENERATORS
    drawn = {} if generators is None else choose("generator", generators, choices.GENERATORS)
    sources = by_label("data set", [*real, *drawn.items()])
    points = [
        {"generator": label, "n_rows": n, "n_lfs": m, "repeat": repeat}
        for label, source in sources.items()
        for n, m in (shapes if callable(source) and takes_size(source) else [(0, 0)])
        for repeat in range(repeats if callable(source) else 1)
    ]

    def trial(generator: str, n_rows: int, n_lfs: int, repeat: int) -> Iterator[Row]:
        # The seed leaves out the size and the rest of the grid: a curve over sizes follows the same
        # planted models, and adding a generator changes no other row.
        key = [random_state, zlib.crc32(generator.encode()), repeat]
        data_seed, fit_seed = map(int, np.random.SeedSequence(key).generate_state(2))
        got = attempt(partial(_draw, sources[generator], (n_rows, n_lfs) if n_rows else (), data_seed))
        sample, shared = got.get("sample"), dict[str, Any]()
        if sample is None:
            shared = {"warning": "", "reason": f"The generator failed. {got['reason']}"}
        elif not n_rows:
            shared = dict(zip(("n_rows", "n_lfs"), sample.votes.shape, strict=True))
        return (row | shared for row in runs(sample, fit_seed))

    results = run_points(trial, points, n_jobs, progress)
    # Repeats are pooled by size, so those of a source that chooses its own all get their mean size.
    is_unsized = results["generator"].isin([point["generator"] for point in points if not point["n_rows"]])
    for size in ("n_rows", "n_lfs"):
        mean = results[size].where(results[size] > 0).groupby(results["generator"]).transform("mean")
        results.loc[is_unsized, size] = mean.fillna(0).round().astype(int)
    last = ["seconds", "warning", "reason"]
    return results[[*results.columns.drop(last), *last]]


def _draw(source: Any, shape: tuple[int, ...], seed: int) -> Row:
    return {"sample": Sample.of(source(*shape, random_state=seed) if callable(source) else source)}


def _methods(kind: str, choice: Choice, known: dict[str, Callable[[], Any]]) -> dict[str, Any]:
    """Return an unfitted instance for each label."""
    methods = {}
    for label, item in choose(kind, choice, known).items():
        is_factory = isinstance(item, type) or (callable(item) and not hasattr(item, "fit"))
        try:
            methods[label] = item() if is_factory else item
        except TypeError as error:
            raise ValueError(f"The {kind} {label!r} needs arguments ({error}). Give an instance.") from error
        if not hasattr(methods[label], "fit"):
            raise ValueError(
                f"The {kind} {label!r} has no method fit(L). Give a name, a class or an instance."
            )
    return methods


def _whole_numbers(name: str, values: Any, least: int = 1) -> list[int]:
    listed = as_list(values)
    if not listed:
        raise ValueError(f"{name} is empty. Give at least one number.")
    for value in listed:
        if not isinstance(value, Integral) or int(value) < least:
            raise ValueError(f"{name} takes whole numbers from {least} up, not {value!r}.")
    return list(dict.fromkeys(map(int, listed)))
