"""The front door: `LabelModel`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import networkx as nx
import numpy as np

from pgmws import inspection
from pgmws._kernels.threads import serial_blas
from pgmws.data.sources import Source
from pgmws.estimators.base import VoteEstimator
from pgmws.estimators.settings import check_choice, per_lf_accuracy
from pgmws.graph import as_graph
from pgmws.inspection.survey import with_survey
from pgmws.model.fit import Fit, Problem
from pgmws.selection import Hints, select_model

if TYPE_CHECKING:
    import pandas as pd


class LabelModel(VoteEstimator):
    """The untuned default: probabilistic labels from the votes of rules, crowds or model judges.

    Parameters
    ----------
    n_classes, class_balance, random_state
        See `pgmws.estimators.VoteEstimator`, which also lists the fitted attributes.
    graph : "auto", nx.Graph, list of edges, structure learner or None
        "auto" finds the dependent LFs; None means none. Given edges count where the votes bear them out.
    known_edges : nx.Graph or list of edges, optional
        Dependencies to model beside those that `graph` gives.
    abstention : {"auto", "evidence", "missing"}
        Whether silence says something about the class. By default the votes decide.
    prior_accuracy : float, array-like of shape (m,) or mapping from LF name, optional
        How accurate you expect LFs to be.

    Examples
    --------
    >>> L = [["ham", "ham", None], ["spam", "spam", "spam"], ["ham", "spam", "ham"], [None, "spam", "spam"]]
    >>> LabelModel().fit(L).predict(L).tolist()
    ['ham', 'spam', 'ham', 'spam']
    """

    uses_gold = True

    def __init__(
        self,
        n_classes: int | None = None,
        class_balance: Any = None,
        graph: Any = "auto",
        random_state: Any = None,
        *,
        known_edges: Any = None,
        abstention: Literal["auto", "evidence", "missing"] = "auto",
        prior_accuracy: Any = None,
    ) -> None:
        super().__init__(n_classes, class_balance, graph, random_state)
        self.known_edges = known_edges
        self.abstention = abstention
        self.prior_accuracy = prior_accuracy

    def estimate(self, problem: Problem) -> Fit:
        check_choice("abstention", self.abstention, ("auto", "evidence", "missing"))
        accuracy = per_lf_accuracy(self.prior_accuracy, problem.schema, np.nan)
        with serial_blas():
            problem = replace(problem, source=problem.source.compact())
            fit = select_model(problem, Hints(self._learns_edges, self.abstention, accuracy))
            return with_survey(fit, problem)

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """Return each LF's coverage, accuracy with an interval, precisions, confusion matrix and flags.

        See `pgmws.inspection.summary` for the columns.
        """
        return inspection.summary(self, level=level)

    def explain(self, L: Any, row: int | None = None, *, against: Any = None) -> inspection.Explanation:
        """Return what each LF adds to the log-odds of one row: ``explain(votes)`` or ``explain(L, i)``.

        See `pgmws.inspection.explain`.
        """
        return inspection.explain(self, L, row, against=against)

    def report(self) -> inspection.FitReport:
        """Return what was chosen and why, how well it fits, and how it differs from majority vote.

        See `pgmws.inspection.fit_report`, and `pgmws.write_report` for a whole page.
        """
        return inspection.fit_report(self)

    def rows_to_label(self, L: Any, n: int = 10, *, y: Any = None) -> np.ndarray:
        """Return the positions of the `n` rows most worth labelling by hand, skipping those known in `y`.

        See `pgmws.inspection.rows_to_label`.
        """
        return inspection.rows_to_label(self, L, n, y=y)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, follow scikit-learn's view of the settings with the fit report."""
        bundle = super()._repr_mimebundle_(**options)
        if hasattr(self, "fit_") and "text/html" in bundle:
            bundle["text/html"] += self.report()._repr_html_()
        return bundle

    @property
    def _learns_edges(self) -> bool:
        return isinstance(self.graph, str) and self.graph == "auto"

    def _settle_graph(self, source: Source) -> tuple[nx.Graph, tuple[str, ...]]:
        known = as_graph(self.known_edges, source.schema.names)
        if self._learns_edges:
            return known, ()
        graph, notes = super()._settle_graph(source)
        return nx.compose(graph, known), notes
