"""Bayesian classifier combination: IBCC, and EBCC, which splits each class into hidden subtypes."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar, Literal, Self

import numpy as np

from pgmws._kernels.threads import serial_blas
from pgmws.data.sources import Source
from pgmws.data.votes import Votes
from pgmws.estimators.base import VoteEstimator
from pgmws.estimators.bcc_updates import DirichletModel, SubtypeCounts
from pgmws.estimators.settings import check_choice, check_numbers
from pgmws.graph import CliqueTree
from pgmws.model.base import from_fit
from pgmws.model.dawid_skene import DawidSkene, prior_counts
from pgmws.model.em import EMResult, warn_unsettled
from pgmws.model.fit import Fit, FitWarning, Problem, check_array, states_of
from pgmws.model.inference import Evidence, posterior
from pgmws.model.sidedness import one_class_lfs
from pgmws.model.statistics import Counts

_RIGHT_VOTES = 4.0
_SUBTYPE_CELLS = 2**24  # in all the subtypes' tables; a step holds about ten such arrays, or 1.3 GB
_SCREENING_TOL = 1e-4  # nats for each row: restarts differ by far more, so only the best one is finished


@dataclass(frozen=True, eq=False)
class IBCCDetails:
    n_iter: int
    lower_bound: float


@dataclass(frozen=True, eq=False)
class EBCCDetails(IBCCDetails):
    subtype_prior: np.ndarray
    subtype_terms: np.ndarray
    subtype_classes: np.ndarray


class IBCC(VoteEstimator):
    """Independent Bayesian classifier combination: Dawid and Skene's model with Dirichlet priors.

    Parameters
    ----------
    n_classes, class_balance, graph, random_state
        See `VoteEstimator`. Dependent LFs share a table, whose prior weighs as much as one LF's.
    right_votes, wrong_votes : float
        The prior of each confusion row, as imaginary votes for the true class and for each other one. By
        default `right_votes` is the paper's 4, or k - 1 past five classes: a prior under which LFs are mostly
        wrong lets one class swallow the others.
    abstention : {"auto", "evidence", "missing"}
        "missing" leaves abstentions out, as the paper does. An LF that votes for a single class would
        then say nothing, so "auto" takes the silence of such LFs as evidence.
    tol : float
        Stop when a step gains less than this in the evidence lower bound for each row.
    max_iter : int
        The most passes over the rows.

    Attributes
    ----------
    n_iter_ : int
    lower_bound_ : float
        The evidence lower bound, as a mean over the rows.

    Notes
    -----
    Mean-field variational Bayes is EM with each log probability replaced by its expectation,
    digamma(count + prior) - digamma(sum of those). Each class has one imaginary row.

    References
    ----------
    Li et al. (2019), ICML, where it is the baseline for `EBCC`.

    Examples
    --------
    >>> L = [[0, 0, 0], [1, 1, 1], [0, 0, 1], [1, 1, -1]]
    >>> IBCC().fit(L).predict(L).tolist()
    [0, 1, 0, 1]
    """

    uses_gold = True
    fit_type: ClassVar[Any] = Fit[IBCCDetails]
    n_iter_ = from_fit("details.n_iter")
    lower_bound_ = from_fit("details.lower_bound")

    def __init__(
        self,
        n_classes: int | None = None,
        class_balance: Any = None,
        graph: Any = None,
        random_state: Any = None,
        *,
        right_votes: float | None = None,
        wrong_votes: float = 1.0,
        abstention: Literal["auto", "evidence", "missing"] = "auto",
        tol: float = 1e-7,
        max_iter: int = 1_000,
    ) -> None:
        super().__init__(n_classes, class_balance, graph, random_state)
        self.right_votes = right_votes
        self.wrong_votes = wrong_votes
        self.abstention = abstention
        self.tol = tol
        self.max_iter = max_iter

    def estimate(self, problem: Problem) -> Fit:
        check_choice("abstention", self.abstention, ("auto", "evidence", "missing"))
        check_numbers(self, "wrong_votes", "max_iter", *["right_votes"] * (self.right_votes is not None))
        check_numbers(self, "tol", zero=True)
        problem = replace(problem, source=problem.source.compact())
        schema, tree, k = problem.schema, problem.tree, problem.schema.n_classes
        start = problem.first_counts()
        state_counts = states_of(start.patterns, tree)
        missing = np.full(schema.n_lfs, self.abstention == "missing")
        if self.abstention == "auto":
            missing = ~one_class_lfs(state_counts)
        right = self.right_votes or max(_RIGHT_VOTES, k - 1)
        model = DirichletModel(schema, tree, missing, right, self.wrong_votes, np.ones(k), problem.balance)
        model, result = self._infer(problem, replace(model, varying=_varying(tree, state_counts)), start)
        if not result.converged:
            warn_unsettled(
                f"{type(self).__name__} did not settle in {self.max_iter} steps. Raise max_iter or tol."
            )

        merge = np.eye(k)[result.counts.class_of_subtype]
        counts = Counts(result.counts.classes @ merge, result.counts.patterns @ merge)
        weight = right + (k - 1) * self.wrong_votes
        prior = prior_counts(
            schema, tree, state_counts, np.full(k, 1 / k), right / weight, k * weight, missing
        )
        merged = DawidSkene(
            schema, tree, prior._replace(classes=np.ones(k)), missing, balance=problem.balance
        )
        notes = (f"Abstentions are evidence for {(~missing).sum()} of {len(missing)} LFs.",)
        evidence = model.expectations(result.counts)[0]
        details = IBCCDetails(result.n_passes, result.objective / counts.n_rows)
        fit = Fit(merged.maximize(counts), evidence, problem.graph, state_counts, notes, details)
        return self._for_prediction(fit, model)

    def _infer(
        self, problem: Problem, model: DirichletModel, start: Counts
    ) -> tuple[DirichletModel, EMResult]:
        counts = SubtypeCounts(start.classes, start.patterns, np.arange(problem.schema.n_classes))
        return model, model.fit(problem.source, counts, tol=self.tol, max_passes=self.max_iter)

    def _for_prediction(self, fit: Fit, model: DirichletModel) -> Fit:
        return replace(fit, evidence=replace(fit.evidence, classes=None))


class EBCC(IBCC):
    """Enhanced Bayesian classifier combination: hidden subtypes of each class absorb correlated errors.

    Parameters
    ----------
    n_classes, class_balance, graph, random_state, right_votes, wrong_votes, abstention
        See `IBCC`.
    n_subtypes : int
        The most subtypes in one class. Each has its own confusion row for every LF, so a very
        large model gets fewer, with a warning.
    concentration : float
        The Dirichlet weight that the subtypes of a class share; a small one leaves most of them empty.
    n_init : int
        Random starts, of which the one with the highest evidence lower bound is kept.
    tol : float
        As in `IBCC`, but looser: twin subtypes merge for thousands of steps, without changing a label.
    max_iter : int
        The most passes over the rows for one start.

    Attributes
    ----------
    subtype_classes_ : ndarray of shape (s,)
        The class code of each subtype that kept any rows.
    subtype_prior_, subtype_terms_ : ndarray of shape (s,) and (n_patterns, s)
        Their expected log shares and log tables, which predict. `params_` merges the subtypes of a class.
    n_iter_, lower_bound_
        As in `IBCC`, for the start that was kept.

    Notes
    -----
    The prior of the class balance is the summed vote shares. The paper starts from a random split of
    each row among the subtypes; here the counts are split, with as much noise, so that the order of the
    rows does not matter. Empty subtypes leave the sums, and only the best start runs on to `tol`.

    References
    ----------
    Li et al. (2019), ICML.

    Examples
    --------
    >>> L = [[0, 0, 0], [1, 1, 1], [0, 0, 1], [1, 1, -1]]
    >>> EBCC(random_state=0).fit(L).predict(L).tolist()
    [0, 1, 0, 1]
    """

    fit_type = Fit[EBCCDetails]
    subtype_prior_ = from_fit("details.subtype_prior")
    subtype_terms_ = from_fit("details.subtype_terms")
    subtype_classes_ = from_fit("details.subtype_classes")

    def __init__(
        self,
        n_classes: int | None = None,
        class_balance: Any = None,
        graph: Any = None,
        random_state: Any = None,
        *,
        n_subtypes: int = 10,
        concentration: float = 0.1,
        n_init: int = 10,
        right_votes: float | None = None,
        wrong_votes: float = 1.0,
        abstention: Literal["auto", "evidence", "missing"] = "auto",
        tol: float = 1e-5,
        max_iter: int = 1_000,
    ) -> None:
        super().__init__(
            n_classes,
            class_balance,
            graph,
            random_state,
            right_votes=right_votes,
            wrong_votes=wrong_votes,
            abstention=abstention,
            tol=tol,
            max_iter=max_iter,
        )
        self.n_subtypes = n_subtypes
        self.concentration = concentration
        self.n_init = n_init

    def adopt(self, fit: Fit) -> Self:
        prior, terms, classes = (
            fit.details.subtype_prior,
            fit.details.subtype_terms,
            fit.details.subtype_classes,
        )
        check_array(terms, (fit.params.tree.n_patterns, len(classes)))
        self._subtypes = Evidence(fit.params.tree, prior, terms)
        self._merge = np.eye(fit.params.schema.n_classes)[classes]
        return super().adopt(fit)

    def _infer(
        self, problem: Problem, model: DirichletModel, start: Counts
    ) -> tuple[DirichletModel, EMResult]:
        check_numbers(self, "n_subtypes", "concentration", "n_init")
        n_subtypes = min(self.n_subtypes, max(_SUBTYPE_CELLS // start.patterns.size, 1))
        model = replace(
            model,
            class_prior=np.maximum(start.classes, 1),
            n_subtypes=n_subtypes,
            concentration=self.concentration,
        )
        run = partial(model.fit, problem.source.finer(n_subtypes // 2 + 1))
        starts = (_split_at_random(start, n_subtypes, problem.rng) for _ in range(self.n_init))
        screened = (
            run(counts, tol=max(self.tol, _SCREENING_TOL), max_passes=self.max_iter) for counts in starts
        )
        with serial_blas():
            best = max(screened, key=attrgetter("objective"))
            if best.n_passes == self.max_iter:
                return model, best._replace(converged=False)
            final = run(best.counts, tol=self.tol, max_passes=self.max_iter - best.n_passes)
        return model, final._replace(n_passes=best.n_passes + final.n_passes)

    def _for_prediction(self, fit: Fit, model: DirichletModel) -> Fit:
        subtypes: Any = fit.evidence
        details = EBCCDetails(
            fit.details.n_iter, fit.details.lower_bound, subtypes.prior, subtypes.terms, subtypes.classes
        )
        notes = fit.notes
        if model.n_subtypes < self.n_subtypes:
            notes += (
                f"Each class got {model.n_subtypes} subtype(s), since {self.n_subtypes} need too much memory.",
            )
            warnings.warn(notes[-1], FitWarning, stacklevel=4)
        return replace(fit, evidence=Evidence.of(fit.params), notes=notes, details=details)

    def _source(self, L: Any, features: Any = None) -> Source:
        return super()._source(L, features).finer(len(self._merge) // len(self.classes_))

    def _proba(self, chunk: Votes) -> np.ndarray:
        return posterior(self._subtypes, chunk).by_class.T @ self._merge


def _varying(tree: CliqueTree, state_counts: np.ndarray) -> np.ndarray | bool:
    """Return for each pattern whether its clique has an LF that is neither silent nor constant, if any has."""
    varies = state_counts.max(axis=1) < state_counts.sum(axis=1) - 0.5  # by at least one row
    pattern, lf, _ = tree.members
    return np.bincount(pattern, varies[lf])[:, None] > 0 if varies.any() else True


def _split_at_random(counts: Counts, n_subtypes: int, rng: np.random.Generator) -> SubtypeCounts:
    """Split each count among its class's subtypes; n rows with Dirichlet(1) shares add up to about Gamma(n)."""
    classes = np.repeat(np.arange(len(counts.classes)), n_subtypes)
    rows, patterns = (rng.standard_gamma(values[..., classes]) / n_subtypes for values in counts[:2])
    return SubtypeCounts(rows, patterns, classes)
