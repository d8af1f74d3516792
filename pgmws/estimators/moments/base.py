"""What the moment estimators share: one pass, `partial_fit`, and the identifiability check."""

from __future__ import annotations

import warnings
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from pgmws._kernels.chunks import add
from pgmws._kernels.threads import serial_blas
from pgmws.data.sources import InMemory, as_source, conform_source, no_rows
from pgmws.data.votes import Votes
from pgmws.estimators.base import VoteEstimator
from pgmws.estimators.moments.central import MAX_COLUMNS, CentralMoments, check_columns
from pgmws.estimators.moments.gather import MomentSums, moment_sums
from pgmws.graph import CliqueTree
from pgmws.model.fit import Fit, FitWarning, Problem, TooFewVotesError
from pgmws.model.inference import Evidence
from pgmws.model.params import Params

# Of the correlation between groups. A true model leaves only noise; labels were usually worse than majority
# vote's on real data where it left more than this.
_MAX_UNEXPLAINED = 0.25
_THREADED_COLUMNS = 3_000  # smaller matrices are solved no faster on several threads


class MomentEstimator(VoteEstimator):
    """An estimator that is a function of `CentralMoments`."""

    _waiting: tuple[Problem, tuple[str, ...], MomentSums]  # early batches of `partial_fit`, with their notes

    def solve(self, moments: CentralMoments, balance: np.ndarray | None) -> Params:
        raise NotImplementedError

    def estimate(self, problem: Problem) -> Fit:
        return self._estimate(problem, _sums(problem))

    def partial_fit(self, L: Any, y: Any = None, classes: Any = None) -> Self:
        """Add a batch of rows. The result is that of one fit on all batches so far.

        The first batch fixes the LFs, the classes and a learned graph, so if it may lack a class, list
        them all in `classes` or set `n_classes`.
        While the rows are too few to identify the model, they are kept, with a warning, and it stays unfitted.
        """
        if hasattr(self, "fit_"):
            balance = self.class_balance_ if self.fit_.details["balance_is_given"] else None
            problem = Problem(
                self._source(L), self.graph_, self.params_.tree, balance, np.random.default_rng(0)
            )
            earlier = MomentSums.from_arrays(self.fit_.details, problem.schema)
            fit = self._estimate(problem, add(earlier, _sums(problem)))
            return self.adopt(replace(fit, notes=self.notes_))
        if hasattr(self, "_waiting"):
            problem, notes, earlier = self._waiting
            sums = add(earlier, _sums(replace(problem, source=conform_source(L, problem.schema))))
        else:
            L = L if classes is None else as_source(L, self.n_classes, classes=classes)
            problem, notes = self._pose(L, y, None, None)
            sums = _sums(problem)
        try:
            return self._finish(self._estimate(problem, sums), notes)
        except TooFewVotesError as error:
            warnings.warn(f"The rows are kept for the next batch. So far: {error}", FitWarning, stacklevel=2)
            self._waiting = replace(problem, source=InMemory(no_rows(problem.schema))), notes, sums
            return self

    def adopt(self, fit: Fit) -> Self:
        self.__dict__.pop("_waiting", None)
        return super().adopt(fit)

    def _estimate(self, problem: Problem, sums: MomentSums) -> Fit:
        moments = CentralMoments(problem.schema, problem.tree, sums)
        with serial_blas() if len(moments.columns) < _THREADED_COLUMNS else nullcontext():
            check_identifiable(moments)
            params = self.solve(moments, problem.balance)
            check_explained(moments, params)
        details = sums.to_arrays() | {"balance_is_given": problem.balance is not None}
        return Fit(params, Evidence.of(params), problem.graph, moments.state_counts, details=details)


def _sums(problem: Problem) -> MomentSums:
    sums = problem.source.sum(partial(_sums_within_limit, tree=problem.tree))
    return sums._replace(gram=sums.gram.matrix())


def _sums_within_limit(chunk: Votes, tree: CliqueTree) -> MomentSums:
    """A chunk that is past the limit by itself is refused before its Gram matrix is made."""
    if tree.n_lfs * (tree.n_states - 1) > MAX_COLUMNS:
        _, lfs, codes = chunk.entries()
        check_columns(int(np.count_nonzero(np.bincount(lfs * tree.n_states + codes))))
    return moment_sums(chunk, tree)


def check_identifiable(moments: CentralMoments) -> None:
    """Refuse votes with fewer than three independent groups, and warn of classes that have fewer.

    Covariances across groups are products of two unknown factors. They determine the factors exactly when
    the graph of such pairs has an odd cycle, which takes three groups.
    """
    varying = moments.variance > 1e-12
    if (n_groups := len(np.unique(moments.group[varying]))) < 3:
        raise TooFewVotesError(
            f"The model is not identifiable: the LFs whose votes vary form {n_groups} independent group(s), and "
            "moments need three. Add LFs, remove edges from the graph, or use LabelModel or EM."
        )
    weak = [moments.schema.classes[c] for c in np.flatnonzero(moments.voting_groups < 3)]
    # One class without any LF is identified, as what is left over.
    if len(weak) > 1 or (weak and moments.voting_groups.min() > 0):
        warnings.warn(
            f"Fewer than three independent groups of LFs vote for the classes {weak[:10]}, so their shares and "
            "accuracies are not identifiable and are partly guessed. Add LFs for them, or use LabelModel.",
            FitWarning,
            stacklevel=5,
        )


def check_explained(moments: CentralMoments, params: Params) -> None:
    """Warn when the fitted label does not account for how the groups' votes move together."""
    means = params.marginals[:, 1:].reshape(-1, params.schema.n_classes)[moments.columns]
    effects = (means - (means @ params.class_balance)[:, None]) * np.sqrt(params.class_balance)
    precision = 1 / np.maximum(moments.variance, 1 / moments.n_rows)
    total = left = 0.0
    for rows, seen in moments.covariance_rows():
        weights = (moments.group[rows, None] != moments.group) * precision
        total += precision[rows] @ np.einsum("ij,ij,ij->i", seen, seen, weights)
        gap = seen - effects[rows] @ effects.T
        left += precision[rows] @ np.einsum("ij,ij,ij->i", gap, gap, weights)
    noise = (len(precision) ** 2 - len(moments.within[0])) / moments.n_rows
    if left - noise > _MAX_UNEXPLAINED * total or left > (1 - _MAX_UNEXPLAINED) * total:
        warnings.warn(
            f"The fitted model explains only {max(1 - left / total, 0):.0%} of the correlation between LFs, so its "
            "labels may be worse than majority vote. The LFs depend on each other in ways that the graph lacks, "
            "or overlap on too few rows. Use LabelModel, or graph='auto'.",
            FitWarning,
            stacklevel=5,
        )
