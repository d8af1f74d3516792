"""The L1-penalised marginal pseudo-likelihood: predict each LF from the others, with the label summed out."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from pgmws._kernels.threads import serial_blas
from pgmws.model.edges import DIRECTED, KINDS
from pgmws.structure.base import CalibratedLearner, Threshold, check_positive
from pgmws.structure.score_test import settled_residuals
from pgmws.structure.survey import CannotLearnError, Survey
from pgmws.structure.thresholds import noise_level
from pgmws.structure.working_set import PenalisedLoss

MAX_TYPED_CELLS = 2**17  # LFs times states times classes: the table that is formed for each row


class PseudoLikelihood(CalibratedLearner):
    """Select the factors between LFs that help to predict each LF's vote from the others.

    Parameters
    ----------
    n_classes, threshold
        See `StructureLearner`, which also lists the common fitted attributes.
    false_edge_rate : float
        Sets the default threshold and penalty as for `ScoreTest`, but only approximately.
    typed : bool
        Choose among "similar", "fixing", "reinforcing" and "exclusive" factors; otherwise all are "similar".
    penalty : float, optional
        The score at which a factor's weight leaves zero. By default, the default threshold.
    max_iter : int
        The most passes over the rows.

    Attributes
    ----------
    graph_ : nx.Graph
        An edge also has its "kind", and for fixing(a, b) and reinforcing(a, b) the LF a as its "first".
    n_iter_ : int

    Notes
    -----
    Minimises -sum_j sum_i log sum_y P(vote_ij, y | the other votes of row i), plus an L1 penalty on the
    pair factors, with the exact gradient. Each pair's penalty is in proportion to its gradient's noise.

    Unlike the paper, all LFs share one set of weights, and each LF has a weight for every state and
    class, so that one-class LFs and uneven classes create no edges. The fit starts from EM. An LF that
    the score test ties to no other keeps its table from there, and those LFs are predicted as one block.
    Where weak edges join the ends of strong ones, the strong ones are fitted again without their
    penalty, whose shrinkage may be the cause.

    Reinforcing(a, b) and reinforcing(b, a) differ only in how often each LF votes, so the LF that votes
    more is named first.

    References
    ----------
    Bach et al. (2017), Learning the structure of generative models without labeled data.

    Examples
    --------
    >>> from pgmws import synthetic
    >>> L = synthetic.chain(5_000, 12, n_linked=4, random_state=0).L
    >>> list(PseudoLikelihood().fit(L).graph_.edges(data="kind"))
    [(0, 1, 'similar'), (1, 2, 'similar'), (2, 3, 'similar')]
    """

    def __init__(
        self,
        n_classes: int | None = None,
        *,
        threshold: Threshold = None,
        false_edge_rate: float = 0.01,
        typed: bool = False,
        penalty: float | None = None,
        max_iter: int = 2_000,
    ) -> None:
        super().__init__(n_classes, threshold=threshold, false_edge_rate=false_edge_rate)
        self.typed = typed
        self.penalty = penalty
        self.max_iter = max_iter

    def pair_scores(self, survey: Survey) -> np.ndarray:
        survey = replace(survey, source=survey.source.compact())
        schema, n_rows = survey.schema, survey.n_rows
        if self.typed and (cells := schema.n_lfs * schema.n_states * schema.n_classes) > MAX_TYPED_CELLS:
            raise CannotLearnError(
                f"Typed factors on {schema.n_lfs:,} LFs with {schema.n_classes} classes take {cells:,} cells for "
                f"each row, past the limit of {MAX_TYPED_CELLS:,}. Use typed=False, or merge classes."
            )
        level = noise_level(self.false_edge_rate, schema.n_lfs, n_rows)
        residuals, penalty = settled_residuals(survey, level), (self.penalty or level) * np.sqrt(n_rows)
        loss = PenalisedLoss(survey.source, residuals, self.typed, penalty)
        with serial_blas():
            self._factor_scores = loss.solve(self.max_iter)
        self.n_iter_ = loss.n_passes
        self._abstentions = survey.state_counts[:, 0]
        return self._factor_scores.max(axis=0)

    def _describe(self, a: int, b: int, names: tuple[Hashable, Hashable]) -> dict[str, Any]:
        if a == b:  # copies
            return {"kind": "similar"}
        both_ways = self._factor_scores[:, [a, b], [b, a]]
        number, first = divmod(int(both_ways.argmax()), 2)
        if KINDS[number] == "reinforcing":
            first = int(self._abstentions[b] < self._abstentions[a])
        directed = KINDS[number] in DIRECTED
        return {"kind": KINDS[number]} | ({"first": names[first]} if directed else {})

    def _check_settings(self) -> None:
        super()._check_settings()
        check_positive(self, ("max_iter",), optional=("penalty",))
