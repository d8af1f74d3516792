"""Methods by generators by sizes by repeats, to a table with one row for each run."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Integral
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from pgmws.comparison import choices
from pgmws.comparison.choices import Choice, choose, spelled
from pgmws.comparison.grid import Progress, Row, Trial, run_grid
from pgmws.comparison.scores import ESTIMATOR_SCORES, LEARNER_SCORES, parameter_error, score_labels

if TYPE_CHECKING:
    import pandas as pd

    from pgmws.synthetic import Planted

DEFAULT_SIZES = (1_000, 10_000, 100_000)
DEFAULT_N_LFS = 12
DEFAULT_REPEATS = 5
_WARM_UP_ROWS = 1_000  # enough to reach the code that a full run reaches
_warm: set[tuple[Any, ...]] = set()  # the kinds of run whose imports and caches this process has paid for

Run = Callable[["Planted", int], Row]  # from a planted model and a seed to scores


def compare_estimators(
    estimators: Choice = choices.DEFAULT_ESTIMATORS,
    generators: Choice = choices.DEFAULT_GENERATORS,
    sizes: int | Iterable[int] = DEFAULT_SIZES,
    *,
    n_lfs: int | Iterable[int] = DEFAULT_N_LFS,
    graphs: str | Iterable[str] = choices.GRAPHS,
    repeats: int = DEFAULT_REPEATS,
    n_jobs: int = 1,
    random_state: int = 0,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Fit each estimator to each planted model, and score the labels that it gives those rows.

    Parameters
    ----------
    estimators : list, or dict from label to item
        Each item is a name in `ESTIMATORS`, or a class or an instance with ``fit(L)`` and ``predict_proba(L)``.
        A copy is fitted, and is given `n_classes`, `graph` and `random_state` if it has those attributes.
    generators : list, or dict from label to item
        Each item is a name in `GENERATORS`, or a function ``(n_rows, n_lfs, random_state=...) -> Planted``.
    sizes, n_lfs : int or list of int
        The numbers of rows and of LFs.
    graphs : list of {"none", "learned", "true"}
        What each estimator is told of the dependencies. "learned" uses the estimator's own structure learner
        if it was given one, and otherwise ``graph="auto"``.
    repeats : int
        The number of planted models for each setting. All estimators see the same ones.
    n_jobs : int
        The number of processes, or -1 for one on each core. Only the times depend on it.
    random_state : int
    progress : callable, optional
        Called with the data sets done and the data sets in all.

    Returns
    -------
    DataFrame
        One row for each ``generator``, ``n_rows``, ``n_lfs``, ``repeat``, ``estimator`` and ``graph``, with
        ``parameter_error`` (the RMSE of the LFs' accuracies), ``accuracy`` (tied classes share the credit),
        ``log_loss``, ``oracle_distance`` (the mean total variation from the Bayes posterior), ``seconds``
        (fit and prediction on one thread, after a warm-up) and ``warning``. A run that cannot be done has no
        scores and says why in ``reason``, which is otherwise empty.

    Examples
    --------
    >>> results = compare_estimators(["MajorityVote", "EM"], "independent", 2_000, graphs="none")
    >>> results.groupby("estimator")["oracle_distance"].mean().idxmin()
    'EM'
    """
    modes = choose("graph", [spelled("graph", g, choices.GRAPHS) for g in _listed(graphs)], _GRAPH_MODES)
    runs: list[tuple[Row, Run]] = [
        ({"estimator": label, "graph": mode}, partial(_run_estimator, model, graph_for))
        for label, model in _methods("estimator", estimators, choices.ESTIMATORS).items()
        for mode, graph_for in modes.items()
    ]
    trial, grid = _plan(runs, ESTIMATOR_SCORES, generators, sizes, n_lfs, repeats, random_state)
    return run_grid(trial, grid, n_jobs=n_jobs, progress=progress)


def compare_learners(
    learners: Choice = choices.DEFAULT_LEARNERS,
    generators: Choice = choices.DEFAULT_GENERATORS,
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
        Each item is a name in `LEARNERS`, or a class or an instance whose ``fit(L)`` sets ``graph_``.
    generators, sizes, n_lfs, repeats, n_jobs, random_state, progress
        As in `compare_estimators`, which sees the same data under the same settings.

    Returns
    -------
    DataFrame
        One row for each ``generator``, ``n_rows``, ``n_lfs``, ``repeat`` and ``learner``, with the edges'
        ``precision``, ``recall`` and ``f1``, ``exact`` (1 for the true graph, else 0), ``seconds``,
        ``warning`` and ``reason``.

    Examples
    --------
    >>> compare_learners("ScoreTest", "cliques", 5_000, repeats=1)["recall"].tolist()
    [1.0]
    """
    runs: list[tuple[Row, Run]] = [
        ({"learner": label}, partial(_run_learner, learner))
        for label, learner in _methods("learner", learners, choices.LEARNERS).items()
    ]
    trial, grid = _plan(runs, LEARNER_SCORES, generators, sizes, n_lfs, repeats, random_state)
    return run_grid(trial, grid, n_jobs=n_jobs, progress=progress)


def _plan(
    runs: list[tuple[Row, Run]],
    scores: tuple[str, ...],
    generators: Choice,
    sizes: int | Iterable[int],
    n_lfs: int | Iterable[int],
    repeats: int,
    random_state: int,
) -> tuple[Trial, dict[str, Iterable[Any]]]:
    """Return the trial that draws one data set and makes every run on it, and its grid."""
    chosen = choose("generator", generators, choices.GENERATORS)
    grid: dict[str, Iterable[Any]] = {
        "generator": chosen,
        "n_rows": _whole_numbers("sizes", sizes),
        "n_lfs": _whole_numbers("n_lfs", n_lfs),
        "repeat": range(*_whole_numbers("repeats", [repeats])),
    }
    _whole_numbers("random_state", [random_state], least=0)
    blank: Row = dict.fromkeys(scores, np.nan) | {"warning": "", "reason": ""}

    def trial(generator: str, n_rows: int, n_lfs: int, repeat: int) -> Iterator[Row]:
        # The seed leaves out the size and the rest of the grid: a curve over sizes follows the same
        # planted models, and adding a generator changes no other row.
        key = [random_state, zlib.crc32(generator.encode()), repeat]
        data_seed, fit_seed = map(int, np.random.SeedSequence(key).generate_state(2))
        drawn = _attempt(partial(_draw, chosen[generator], n_rows, n_lfs, data_seed))
        for labels, run in runs:
            if "planted" in drawn:
                yield labels | blank | _attempt(partial(run, drawn["planted"], fit_seed))
            else:
                yield labels | blank | {"reason": f"The generator failed. {drawn['reason']}"}

    return trial, grid


def _draw(generator: Callable[..., Planted], n_rows: int, n_lfs: int, seed: int) -> Row:
    planted = generator(n_rows, n_lfs, random_state=seed)
    if not hasattr(planted, "L"):
        raise ValueError(
            f"It returned a {type(planted).__name__}, and the scores need the true model. Return a "
            "pgmws.synthetic.Planted, as on_graph and from_params do."
        )
    return {"planted": planted}


def _attempt(work: Callable[[], Row]) -> Row:
    """Return the result with its first warning, or the reason why there is none."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = work()
        except Exception as error:  # whatever one method does, the others still run
            return {"reason": str(error) if isinstance(error, ValueError) and str(error) else repr(error)}
    return result | {"warning": str(caught[0].message) if caught else ""}


def _run_estimator(
    template: Any, graph_for: Callable[[Any, Planted], Any], planted: Planted, seed: int
) -> Row:
    graph = graph_for(getattr(template, "graph", None), planted)
    if graph is not None and not hasattr(template, "graph"):
        raise ValueError(f"{type(template).__name__} takes no graph.")
    oracle = planted.oracle()

    def label(L: Any) -> tuple[Any, Any]:
        model = _fitted(template, L, n_classes=oracle.shape[1], graph=graph, random_state=seed)
        return model, model.predict_proba(L)

    (model, proba), seconds = _timed(label, planted.L, (type(template), type(graph)))
    error = parameter_error(model, planted.accuracies)
    return {"parameter_error": error, **score_labels(proba, planted.y, oracle), "seconds": seconds}


def _run_learner(template: Any, planted: Planted, seed: int) -> Row:
    from pgmws.structure import edge_scores

    learner, seconds = _timed(partial(_fitted, template, random_state=seed), planted.L, (type(template),))
    edges = edge_scores(learner.graph_, planted.graph)
    return {name: float(getattr(edges, name)) for name in LEARNER_SCORES[:-1]} | {"seconds": seconds}


_GRAPH_MODES: dict[str, Callable[[Any, Planted], Any]] = {
    "none": lambda own, planted: None,
    "learned": lambda own, planted: own if hasattr(own, "fit") else "auto",
    "true": lambda own, planted: planted.graph.copy(),
}


def _fitted(template: Any, L: Any, **settings: Any) -> Any:
    method = clone(template, safe=False)
    for name, value in settings.items():
        if hasattr(method, name):
            setattr(method, name, value)
    method.fit(L)
    return method


def _timed(work: Callable[[Any], Any], L: Any, kind: tuple[Any, ...]) -> tuple[Any, float]:
    """Return the result and its seconds, leaving out what only the first call of its kind costs."""
    if kind not in _warm and "reason" not in _attempt(lambda: {"result": work(L[:_WARM_UP_ROWS].copy())}):
        _warm.add(kind)
    L = L.copy()  # a method that writes to its input must not spoil it for the next
    start = perf_counter()
    result = work(L)
    return result, perf_counter() - start


def _methods(kind: str, choice: Choice, known: dict[str, Callable[[], Any]]) -> dict[str, Any]:
    """Return an unfitted instance for each label."""
    methods = {}
    for label, item in choose(kind, choice, known).items():
        is_factory = isinstance(item, type) or (callable(item) and not hasattr(item, "fit"))
        methods[label] = item() if is_factory else item
        if not hasattr(methods[label], "fit"):
            raise ValueError(
                f"The {kind} {label!r} has no method fit(L). Give a name, a class or an instance."
            )
    return methods


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _whole_numbers(name: str, values: Any, least: int = 1) -> list[int]:
    listed = _listed(values)
    if not listed:
        raise ValueError(f"{name} is empty. Give at least one number.")
    for value in listed:
        if not isinstance(value, Integral) or int(value) < least:
            raise ValueError(f"{name} takes whole numbers from {least} up, not {value!r}.")
    return list(dict.fromkeys(map(int, listed)))
