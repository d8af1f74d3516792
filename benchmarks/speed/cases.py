"""What is timed. A model's work is fit plus predict_proba, and its quality is the labels' accuracy."""

from __future__ import annotations

import compileall
import subprocess
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

import pgmws
from benchmarks.lf_workloads import WORKLOADS
from benchmarks.speed import peers
from benchmarks.speed.timing import Case
from pgmws import LabelModel, datasets, estimators, structure, synthetic
from pgmws.estimators import EM, InverseCovariance, Triplets
from pgmws.labeling import apply_lfs, lf_summary


def models(
    kinds: list[Any], planted: synthetic.Planted, rivals: list[Any], note: str = "", **settings: Any
) -> Iterator[Case]:
    """Yield one case for each estimator, all against the same rivals."""
    L, k = planted.L, planted.params.schema.n_classes
    jobs = {rival.__name__: rival(L, k) for rival in rivals}
    for kind in kinds:
        name = f"{kind.__name__}, {len(L):,} × {L.shape[1]:,}{note}"
        yield Case(name, partial(_fit_predict, kind(k, **settings), L), jobs, partial(_accuracy, y=planted.y))


def large(scratch: Path) -> Iterator[Case]:
    planted = _independent(1_000_000, 50, accuracy=(0.55, 0.75))
    yield from models([Triplets, InverseCovariance, LabelModel], planted, [peers.snorkel])
    wide = replace(planted, L=planted.L.astype(np.int64))
    yield from models([Triplets, LabelModel], wide, [peers.snorkel], ", from int64")
    planted = _independent(100_000, 30, accuracy=(0.55, 0.75))
    yield from models([Triplets], planted, [peers.flyingsquid])
    for case in models([EM], planted, [peers.dawid_skene], abstention="missing"):
        yield replace(case, quality=partial(_accuracy_and_likelihood, planted=planted))


def nearby(scratch: Path) -> Iterator[Case]:
    """The large case with other numbers of rows, LFs and classes."""
    kinds, weak = [Triplets, InverseCovariance, LabelModel], {"accuracy": (0.55, 0.75)}
    for n, m in ((1_100_000, 46), (2_000_000, 30), (400_000, 80), (500_000, 20), (300_000, 50)):
        yield from models(kinds, _independent(n, m, **weak), [peers.snorkel])
    planted = _independent(600_000, 40, n_classes=3, accuracy=(0.4, 0.7))
    yield from models(kinds, planted, [peers.snorkel], ", 3 classes")


def shapes(scratch: Path) -> Iterator[Case]:
    main, both = [Triplets, InverseCovariance, EM, LabelModel], [peers.snorkel, peers.dawid_skene]
    weak = {"accuracy": (0.55, 0.75)}
    yield from models(main, _independent(100, 10), both)
    yield from models(
        main, _independent(200_000, 30, n_classes=5, accuracy=(0.3, 0.6)), [peers.snorkel], ", 5 classes"
    )
    yield from models(main, _independent(20_000, 20, n_classes=50, accuracy=(0.2, 0.5)), both, ", 50 classes")
    yield from models(main, _independent(10_000, 1_000, coverage=0.2, accuracy=(0.5, 0.6)), both)
    yield from models(main, _independent(100_000, 300, coverage=0.01), both, ", 1% density")
    planted = synthetic.cliques(200_000, 30, sizes=[2, 2, 3, 4], strength=1.5, random_state=0, **weak)
    yield from models(main[:3], planted, [peers.snorkel], ", cliques given", graph=planted.graph)
    yield from models([LabelModel], planted, [peers.snorkel], ", cliques unknown")
    others = [
        estimators.MajorityVote,
        estimators.Spectral,
        estimators.FactorGraph,
        estimators.IBCC,
        estimators.EBCC,
    ]
    yield from models(others, _independent(20_000, 20, **weak), [peers.dawid_skene])
    crowd = _independent(2_000, 50, coverage=0.1)
    yield from models([estimators.GLAD], crowd, [peers.glad])
    yield from models([estimators.MACE], crowd, [peers.mace])


def real(scratch: Path) -> Iterator[Case]:
    for name in datasets.names("rules", "crowd", "models"):
        data = datasets.load(name)
        L, y, k = np.asarray(data.L), data.y, data.n_classes
        jobs = {"snorkel": peers.snorkel(L, k), "dawid_skene": peers.dawid_skene(L, k)}
        quality = partial(_accuracy, y=np.where((L >= 0).any(axis=1), y, -1))
        yield Case(
            f"LabelModel, {name}",
            partial(_fit_predict, LabelModel(k), L),
            jobs,
            quality,
        )


def learners(scratch: Path) -> Iterator[Case]:
    for n, m in ((10_000, 100), (20_000, 120), (10_000, 70), (30_000, 40)):
        planted = synthetic.factor_graph(n, m, sizes=[2, 2, 3, 4], random_state=0)
        L, quality = planted.L, partial(_edge_f1, true=planted.graph)
        baseline = {"nodewise_logistic": peers.nodewise_logistic(L)}
        for kind in (structure.PseudoLikelihood, structure.ScoreTest):
            yield Case(f"{kind.__name__}, {n:,} × {m}", partial(kind().fit, L), baseline, quality)
        reference = {"its cvxpy solver": partial(structure.RobustPCA(solver="cvxpy").fit, L)}
        yield Case(f"RobustPCA, {n:,} × {m}", partial(structure.RobustPCA().fit, L), reference, quality)


def labeling(scratch: Path) -> Iterator[Case]:
    """Applying LFs in one process. Equal checksums mean identical votes."""
    for name, make in WORKLOADS.items():
        work = make()
        rival = {"snorkel": peers.snorkel_applier(work.plain, work.frame)}
        for style, lfs in (("plain", work.plain), ("declarative", work.declarative())):
            label = f"apply_lfs, {len(lfs)} {style} LFs on {len(work.frame):,} {name}"
            yield Case(label, partial(apply_lfs, lfs, work.frame), rival, _checksum)
    L = _independent(200_000, 30).L
    yield Case("lf_summary, 200,000 × 30", partial(lf_summary, L), {"snorkel": peers.snorkel_summary(L)})


def commands(scratch: Path) -> Iterator[Case]:
    """From the start of a process to its output."""
    compileall.compile_dir(Path(pgmws.__file__).parent, quiet=1)  # as installing does, and did for the peer
    command, out = [sys.executable, "-m", "pgmws"], scratch / "labels.csv"
    for n in (1_000, 1_000_000):
        planted = _independent(n, 10)
        path = _write_votes(planted.L, scratch / f"{n}.csv")

        def quality(_: Any, y: np.ndarray = planted.y) -> str:
            return _accuracy(pd.read_csv(out)[["p_0", "p_1"]].to_numpy(), y)

        script = {"a Snorkel script": _process(sys.executable, "-c", peers.SNORKEL_SCRIPT, path, out)}
        yield Case(
            f"pgmws label, {n:,}-row CSV", _process(*command, "label", path, "-o", out), script, quality
        )
    small = scratch / "1000.csv"
    yield Case(
        "pgmws label --report, 1,000 rows",
        _process(*command, "label", small, "-o", out, "--report", out.with_suffix(".html")),
    )
    yield Case(
        "pgmws structure, 1,000 rows",
        _process(*command, "structure", small, "-o", out.with_suffix(".graphml")),
    )


def inspection(scratch: Path) -> Iterator[Case]:
    """What no peer has, and files."""
    for n, m in ((1_000, 10), (200_000, 50), (5_000, 1_000)):
        L, size = _independent(n, m).L, f"{n:,} × {m:,}"
        model = LabelModel().fit(L)
        saved = scratch / "model.npz"
        model.save(saved)
        path = _write_votes(L, scratch / "votes.csv")
        yield Case(f"summary, {size}", model.summary)
        yield Case(f"explain, {size}", partial(model.explain, L, 5))
        yield Case(f"rows_to_label, {size}", partial(model.rows_to_label, L, 20))
        yield Case(f"write_report, {size}", partial(pgmws.write_report, model, L, scratch / "report.html"))
        yield Case(f"load, {size}", partial(pgmws.load, saved))
        yield Case(
            f"read_votes, {size} CSV",
            partial(pgmws.io.read_votes, path),
            {"pandas": partial(pd.read_csv, path)},
        )


SUITES: dict[str, Callable[[Path], Iterator[Case]]] = {
    suite.__name__: suite for suite in (large, nearby, shapes, real, learners, labeling, commands, inspection)
}


def _independent(n_rows: int, n_lfs: int, **settings: Any) -> synthetic.Planted:
    return synthetic.independent(n_rows, n_lfs, random_state=0, **settings)


def _fit_predict(model: Any, L: np.ndarray) -> np.ndarray:
    return model.fit(L).predict_proba(L)


def _accuracy(proba: np.ndarray, y: np.ndarray) -> str:
    return f"{(proba.argmax(axis=1) == y)[y >= 0].mean():.1%}" if (y >= 0).any() else ""


def _accuracy_and_likelihood(proba: np.ndarray, planted: synthetic.Planted) -> str:
    """Dawid and Skene's log likelihood for each row, of the confusion matrices that proba implies."""
    cast = (planted.L[:, :, None] == np.arange(proba.shape[1])).astype(float)
    counts = np.einsum("ijv,iy->jvy", cast, proba)
    scores = np.einsum("ijv,jvy->iy", cast, np.log(counts / counts.sum(axis=1, keepdims=True)))
    likelihood = np.logaddexp.reduce(scores + np.log(proba.mean(axis=0)), axis=1).mean()
    return f"{_accuracy(proba, planted.y)}, {likelihood:.6f}"


def _checksum(L: Any) -> str:
    return f"{zlib.crc32(np.asarray(L).astype(np.int8, order='C').tobytes()):08x}"


def _edge_f1(result: Any, true: nx.Graph) -> str:
    """Bare pair scores are cut where they give the true number of edges, which flatters them."""
    if isinstance(result, np.ndarray):
        cut = np.sort(np.triu(result), axis=None)[-true.number_of_edges()]
        return f"F1 {structure.edge_scores(nx.Graph(result >= cut), true).f1:.2f}"
    return f"F1 {structure.edge_scores(result.graph_, true).f1:.2f}"


def _write_votes(L: np.ndarray, path: Path) -> Path:
    frame = pd.DataFrame(L).add_prefix("lf_").astype("Int8")
    frame.mask(frame < 0).to_csv(path, index_label="id")
    return path


def _process(*arguments: Any) -> Callable[[], Any]:
    return partial(subprocess.run, list(map(str, arguments)), check=True, capture_output=True)
