"""Gathering the parts of the report, and filling its template."""

from __future__ import annotations

import base64
import io
import os
import warnings
from collections.abc import Callable, Hashable
from typing import Any

import networkx as nx

from pgmws import __version__, plots
from pgmws.atomic import atomic_path
from pgmws.data.sources import InMemory, conform_source
from pgmws.estimators.base import VoteEstimator
from pgmws.inspection.findings import appraised_report
from pgmws.inspection.lfs import lf_table
from pgmws.inspection.survey import survey_of
from pgmws.report.gold import GoldCheck, check_against_gold
from pgmws.report.rows import notable_rows

_MOST_ACCURACIES, _MOST_CONFUSIONS, _MOST_NODES = 60, 36, 120  # LFs in a figure as wide as the page
_MOST_PRECISIONS = 6  # classes, with a column each in the LF table
_SVG: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pgmws",
}  # the browser's fonts; same bytes each time


def write_report(
    model: VoteEstimator,
    L: Any,
    path: str | os.PathLike[str],
    *,
    y: Any = None,
    texts: Any = None,
    ids: Any = None,
) -> None:
    """Write one self-contained page on a fitted model and its votes. It works offline and runs no script.

    The page shows what the model chose and how well it fits, the LF table, the dependent groups, where
    the model differs from majority vote, and the least certain rows with their explanations.

    Parameters
    ----------
    model : fitted estimator
    L : votes of shape (n, m)
        For a stream or Dask input, the rows shown come from a sample.
    path : path-like
    y : array-like of shape (n,), optional
        Gold labels, with -1 or None where unknown. They add scores and calibration.
    texts, ids : array-like of shape (n,), optional
        What to show of each row, and what to call it. By default a row goes by its item or its position.

    Examples
    --------
    >>> from pgmws import LabelModel, synthetic
    >>> L, y, *_ = synthetic.independent(500, 5, random_state=0)
    >>> path = getfixture("tmp_path") / "report.html"
    >>> write_report(LabelModel().fit(L), L, path, y=y)
    >>> "Against gold" in path.read_text(encoding="utf-8")
    True
    """
    import jinja2

    if not hasattr(model, "fitted"):
        raise ValueError(
            f"A report describes LabelModel or one of pgmws.estimators, not a {type(model).__name__}. "
            "The model comes first: write_report(model, L, path)."
        )
    source = conform_source(L, model.fitted().params.schema)
    if in_memory := isinstance(source, InMemory):
        votes = source.votes
    elif texts is None and ids is None:
        votes = survey_of(model, source).sample  # type: ignore[union-attr]
    else:
        raise ValueError(
            "texts and ids need votes in memory. Leave them out, or report on one batch of rows."
        )
    gold = None if y is None else check_against_gold(model, source, y)
    rows = notable_rows(model, votes, texts, ids, gold.codes if gold and in_memory else None)
    report, appraisal = appraised_report(model, source)
    table = lf_table(model, appraisal)
    if gold:
        table = table.assign(gold_votes=gold.n_votes, gold_accuracy=gold.accuracies)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pgmws.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = environment.get_template("page.html").render(
        version=__version__,
        report=report,
        lfs=table.to_dict("index"),
        classes=list(report.balance) if len(report.balance) <= _MOST_PRECISIONS else [],
        rows=rows,
        sampled=not in_memory,
        gold=gold,
        figures=_figures(model, table, report.groups, gold),
    )
    with atomic_path(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _figures(
    model: VoteEstimator, table: Any, groups: list[list[Hashable]], gold: GoldCheck | None
) -> dict[str, str]:
    truth = gold.accuracies if gold else None
    figures = {
        "accuracies": _image(
            lambda figure: plots.accuracies(table, figure, truth=truth, most=_MOST_ACCURACIES)
        ),
        "confusions": _image(lambda figure: plots.confusion_matrices(table, figure, most=_MOST_CONFUSIONS)),
    }
    if groups:
        shown = [lf for group in groups for lf in group][:_MOST_NODES]
        graph = nx.subgraph(model.graph_, shown)
        figures["graph"] = _image(lambda figure: plots.dependency_graph(graph, figure))
    if gold:
        figures["calibration"] = _image(lambda figure: plots.calibration(gold.proba, gold.codes, figure))
    return figures


def _image(draw: Callable[[Any], Any]) -> str:
    """Return a figure as the address of an image, inside which a browser runs nothing."""
    import matplotlib
    from matplotlib.figure import Figure

    figure, svg = Figure(), io.BytesIO()
    with matplotlib.rc_context(plots.STYLE | _SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw(figure)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
