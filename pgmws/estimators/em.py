"""The EM estimator: maximum a posteriori tables, by `pgmws.model.em`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from pgmws.estimators.base import VoteEstimator
from pgmws.estimators.settings import check_choice, check_numbers, per_lf_accuracy
from pgmws.model.base import from_fit
from pgmws.model.dawid_skene import DawidSkene, prior_counts
from pgmws.model.em import EMResult, warn_unsettled
from pgmws.model.fit import Fit, Problem, states_of
from pgmws.model.inference import Evidence
from pgmws.model.sidedness import one_class_lfs
from pgmws.model.statistics import Counts

_PRIOR_ACCURACY = 0.7  # the customary guess for an LF that someone thought worth writing


@dataclass(frozen=True)
class EMDetails:
    n_iter: int
    log_likelihood: float


class EM(VoteEstimator):
    """Fit the class balance and each clique's table by expectation-maximisation.

    Parameters
    ----------
    n_classes, class_balance, graph, random_state
        See `VoteEstimator`.
    one_coin : bool
        Treat all classes alike, so that an LF has one accuracy in place of a confusion matrix.
    abstention : {"auto", "evidence", "missing"}
        Whether silence depends on the class (rules) or not (crowd workers). "auto" takes it as evidence
        from LFs that vote for one class, and from the rest when the Bayesian information criterion says so.
    prior_accuracy : float, array-like of shape (m,) or mapping from LF name, optional
        The accuracy that the prior expects, by default 0.7.
    prior_strength : float
        The prior's weight, as a number of votes for each LF.
    tol : float
        Stop when a step gains less than this in log posterior for each row.
    max_iter : int
        The most passes over the rows.

    Attributes
    ----------
    n_iter_ : int
    log_likelihood_ : float
        The mean over the rows.

    Notes
    -----
    With q the posterior and b the prior's counts, a step sets
    P(votes_C = x | y) in proportion to b(x, y) + sum_i q_iy [row i shows x].
    A higher likelihood need not mean better labels: where rules share their silences, the hidden
    variable may learn which rules fire. `pgmws.LabelModel` guards against that.

    References
    ----------
    Dawid and Skene (1979), Maximum likelihood estimation of observer error-rates using the EM algorithm.

    Examples
    --------
    >>> L = [[0, 0, 0], [1, 1, 1], [0, 0, 1], [1, 1, -1]]
    >>> EM().fit(L).predict(L).tolist()
    [0, 1, 0, 1]
    """

    uses_gold = True
    fit_type: ClassVar[Any] = Fit[EMDetails]
    n_iter_ = from_fit("details.n_iter")
    log_likelihood_ = from_fit("details.log_likelihood")

    def __init__(
        self,
        n_classes: int | None = None,
        class_balance: Any = None,
        graph: Any = None,
        random_state: Any = None,
        *,
        one_coin: bool = False,
        abstention: Literal["auto", "evidence", "missing"] = "auto",
        prior_accuracy: Any = None,
        prior_strength: float = 2.0,
        tol: float = 1e-7,
        max_iter: int = 500,
    ) -> None:
        super().__init__(n_classes, class_balance, graph, random_state)
        self.one_coin = one_coin
        self.abstention = abstention
        self.prior_accuracy = prior_accuracy
        self.prior_strength = prior_strength
        self.tol = tol
        self.max_iter = max_iter

    def estimate(self, problem: Problem) -> Fit:
        check_choice("abstention", self.abstention, ("auto", "evidence", "missing"))
        check_numbers(self, "prior_strength", "tol", "max_iter", zero=True)
        problem = replace(problem, source=problem.source.compact())
        counts = problem.first_counts()
        state_counts = states_of(counts.patterns, problem.tree)
        missing = np.full(problem.schema.n_lfs, self.abstention == "missing")
        if self.abstention == "auto":
            missing = ~one_class_lfs(state_counts)
        result = self._run(problem, counts, state_counts, missing)
        n_iter = result.n_passes
        if self.abstention == "auto" and not self.one_coin and _silence_is_informative(result, missing):
            missing = np.zeros_like(missing)
            result = self._run(problem, result.counts, state_counts, missing)
            n_iter += result.n_passes
        if not result.converged:
            warn_unsettled(f"EM did not settle in {self.max_iter} steps. Raise max_iter or tol.")
        anchored = problem.balance is not None or problem.source.has_gold
        params = result.model if anchored else result.model.aligned()
        notes = (f"Abstentions are evidence for {(~missing).sum()} of {len(missing)} LFs.",)
        details = EMDetails(n_iter, result.counts.log_likelihood / result.counts.n_rows)
        return Fit(params, Evidence.of(params), problem.graph, state_counts, notes, details)

    def _run(
        self, problem: Problem, start: Counts, state_counts: np.ndarray, missing: np.ndarray
    ) -> EMResult:
        schema, tree = problem.schema, problem.tree
        balance = (
            np.full(schema.n_classes, 1 / schema.n_classes) if problem.balance is None else problem.balance
        )
        accuracy = per_lf_accuracy(self.prior_accuracy, schema, _PRIOR_ACCURACY)
        prior = prior_counts(schema, tree, state_counts, balance, accuracy, self.prior_strength, missing)
        model = DawidSkene(schema, tree, prior, missing, self.one_coin, problem.balance)
        return model.fit(problem.source, start, tol=self.tol, max_passes=self.max_iter)


def _silence_is_informative(result: EMResult, missing: np.ndarray) -> bool:
    """Whether class-dependent coverage for the `missing` LFs gains more than its parameters cost (BIC)."""
    counts = result.counts
    by_state = result.model.tree.marginalize(counts.patterns)[missing]
    observed = np.stack([by_state[:, 0], by_state[:, 1:].sum(axis=1)], axis=1) + 1e-9
    expected = observed.sum(axis=2, keepdims=True) * (counts.classes + 1e-9) / counts.n_rows
    gain = (observed * np.log(observed / expected)).sum()
    return bool(gain > missing.sum() * (len(counts.classes) - 1) * np.log(counts.n_rows) / 2)
