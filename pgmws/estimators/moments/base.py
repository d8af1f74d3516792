"""What the moment estimators share: one pass, `partial_fit`, and the identifiability check."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from pgmws._kernels.chunks import add
from pgmws._kernels.products import weighted_cube
from pgmws._kernels.threads import serial_blas
from pgmws.data.chunked import InMemory, no_rows
from pgmws.data.sources import as_source, conform_source
from pgmws.estimators.base import VoteEstimator
from pgmws.estimators.moments.central import CentralMoments
from pgmws.estimators.moments.sums import MomentSums, check_columns, moment_sums
from pgmws.model.fit import Fit, FitWarning, Problem, TooFewVotesError, require_votes
from pgmws.model.inference import Evidence
from pgmws.model.pairs import PairCounts
from pgmws.model.params import Params

# Of the correlation between groups. A true model leaves only noise; labels were usually worse than majority
# vote's on real data where it left more than this.
_MAX_UNEXPLAINED = 0.25


@dataclass(frozen=True)
class MomentDetails:
    """What `partial_fit` goes on from."""

    sums: MomentSums
    balance_is_given: bool


class MomentEstimator(VoteEstimator):
    """An estimator that is a function of `CentralMoments`."""

    fit_type = Fit[MomentDetails]
    _waiting: tuple[Problem, tuple[str, ...], MomentSums]  # early batches of `partial_fit`, with their notes

    def solve(self, moments: CentralMoments, balance: np.ndarray | None) -> Params:
        raise NotImplementedError

    def estimate(self, problem: Problem) -> Fit:
        return self._estimate(problem, moment_sums(problem))

    def partial_fit(self, L: Any, y: Any = None, classes: Any = None) -> Self:
        """Add a batch of rows. The result is that of one fit on all batches so far.

        The first batch fixes the LFs, the classes and a learned graph, so if it may lack a class, list
        them all in `classes` or set `n_classes`.
        While the rows are too few to identify the model, they are kept, with a warning, and it stays unfitted.
        """
        if hasattr(self, "fit_"):
            balance = self.class_balance_ if self.fit_.details.balance_is_given else None
            problem = Problem(
                self._source(L), self.graph_, self.params_.tree, balance, np.random.default_rng(0)
            )
            fit = self._estimate(problem, add(self.fit_.details.sums, moment_sums(problem)))
            return self.adopt(replace(fit, notes=self.notes_))
        if hasattr(self, "_waiting"):
            problem, notes, earlier = self._waiting
            sums = add(earlier, moment_sums(replace(problem, source=conform_source(L, problem.schema))))
        else:
            L = L if classes is None else as_source(L, self.n_classes, classes=classes)
            problem, notes = self._pose(L, y, None, None)
            sums = moment_sums(problem)
        try:
            return self._finish(self._estimate(problem, sums), notes)
        except TooFewVotesError as error:
            warnings.warn(f"The rows are kept for the next batch. So far: {error}", FitWarning, stacklevel=2)
            self._waiting = replace(problem, source=InMemory(no_rows(problem.schema))), notes, sums
            return self

    def adopt(self, fit: Fit) -> Self:
        self.__dict__.pop("_waiting", None)
        return super().adopt(fit)

    def details_from_format_1(self, fit: Fit) -> MomentDetails:
        old, d = fit.details, fit.state_counts[:, 1:].size
        for name, height in ("sum_gram", d), ("sum_pattern_gram", len(old["sum_pattern_counts"])):
            if (listed := old.get(f"{name}_listed")) is not None:  # as rows, columns and values
                old[name] = sparse.csr_array((listed[2], tuple(listed[:2].astype(int))), (height, d))
        n_rows, *arrays = (old[f"sum_{name}"].astype(float) for name in MomentSums._fields)
        return MomentDetails(MomentSums(float(n_rows), *arrays), old["balance_is_given"])

    def _estimate(self, problem: Problem, sums: MomentSums) -> Fit:
        schema = problem.schema
        pairs = PairCounts.of(sums.n_rows, np.ones((schema.n_lfs, schema.n_states - 1), bool), sums.gram)
        require_votes(pairs.state_counts)
        check_columns(len(pairs.lf))
        moments = CentralMoments(schema, problem.tree, sums, pairs)
        with serial_blas():
            check_identifiable(moments)
            params = self.solve(moments, problem.balance)
            check_explained(moments, params)
        details = MomentDetails(sums, problem.balance is not None)
        return Fit(params, Evidence.of(params), problem.graph, pairs.state_counts, details=details)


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
    means, lf = params.marginals[:, 1:][moments.pairs.cast], moments.pairs.lf
    scale = 1 / np.sqrt(np.maximum(moments.variance, 1 / moments.n_rows))[:, None]
    Z = scale * (means - (means @ params.class_balance)[:, None]) * np.sqrt(params.class_balance)
    R = moments.between * scale * scale.T
    total = np.vdot(R, R)
    left = total + np.vdot(Z, weighted_cube(Z, moments.apart, lf) - 2 * R @ Z)  # |R - Z Z'|^2 across groups
    noise = moments.apart[:, lf][lf].sum() / moments.n_rows
    if left - noise > _MAX_UNEXPLAINED * total or left > (1 - _MAX_UNEXPLAINED) * total:
        warnings.warn(
            f"The fitted model explains only {max(1 - left / total, 0):.0%} of the correlation between LFs, so its "
            "labels may be worse than majority vote. The LFs depend on each other in ways that the graph lacks, "
            "or overlap on too few rows. Use LabelModel, or graph='auto'.",
            FitWarning,
            stacklevel=5,
        )
