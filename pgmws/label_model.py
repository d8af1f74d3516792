"""The front door: `LabelModel`, and `load` for any saved estimator."""

from __future__ import annotations

import os
from typing import Any, Literal

import networkx as nx
import numpy as np

from pgmws import estimators
from pgmws.data.sources import Source
from pgmws.estimators.base import VoteEstimator
from pgmws.estimators.settings import check_choice, from_plain, per_lf_accuracy
from pgmws.graph import as_graph
from pgmws.model.archive import read_archive
from pgmws.model.fit import Fit, Problem
from pgmws.selection import Hints, select_model


class LabelModel(VoteEstimator):
    """The untuned default: probabilistic labels from the votes of rules, crowds or model judges.

    Parameters
    ----------
    n_classes, class_balance, random_state
        See `pgmws.estimators.VoteEstimator`, which also lists the fitted attributes.
    graph : "auto", nx.Graph, list of edges, structure learner or None
        "auto" finds the dependent LFs; anything else is modelled as it is, and None means no dependencies.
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
        return select_model(problem, Hints(self._learns_edges, self.abstention, accuracy))

    @property
    def _learns_edges(self) -> bool:
        return isinstance(self.graph, str) and self.graph == "auto"

    def _settle_graph(self, source: Source) -> tuple[nx.Graph, tuple[str, ...]]:
        known = as_graph(self.known_edges, source.schema.names)
        if self._learns_edges:
            return known, ()
        graph, notes = super()._settle_graph(source)
        return nx.compose(graph, known), notes


def load(path: str | os.PathLike[str]) -> VoteEstimator:
    """Return the model that ``model.save(path)`` wrote. The file holds only data, so no code runs.

    Raises
    ------
    ValueError
        If the file is cut short, is not a pgmws model, or comes from a newer pgmws.
    """
    name, settings, fit = read_archive(path)
    kind = LabelModel if name == "LabelModel" else getattr(estimators, name, None)
    if not (isinstance(kind, type) and issubclass(kind, VoteEstimator)):
        return VoteEstimator().adopt(fit)  # a researcher's own estimator predicts from its fit alone
    try:
        return kind(**{key: from_plain(value) for key, value in settings.items()}).adopt(fit)
    except (TypeError, LookupError, AttributeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {name} does not take its settings ({error}).") from None
