"""Votes on an ordered scale: each judge has a leniency, cut points and a sharpness.

    P(judge j gives v | grade y)  ∝  exp(b_j v + c_jv - a_j (v - y)² / 2 + h_j 1[v = y])

This is the generalised partial credit model (Muraki 1992) with the true grade as the trait, and a bonus h
for the exact grade, which lets a careless judge's other answers spread widely. Under Gaussian priors the
judge's lean b and liking c for each grade are near 0, and a and h near the panel's means.

Judges who share errors make the fit overconfident, and let the whole scale drift. So their evidence is
divided by the design effect D (Kish 1965), and each step removes 1 - 1/D of the gap between the mean vote
and the mean grade. For independent judges D is 1, and this is plain EM.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pgmws._kernels.indicators import indicators
from pgmws.data.chunked import Source
from pgmws.data.schema import Schema
from pgmws.data.votes import Votes
from pgmws.default.odds import softmax
from pgmws.graph import CliqueTree
from pgmws.model.em import run_em
from pgmws.model.fit import check_array
from pgmws.model.inference import Evidence, posterior
from pgmws.model.params import TINY
from pgmws.model.statistics import count_expected, vote_counts

_PRIOR_SD, _LIKING_SD = 1.0, 0.7  # in log-odds: of b, a and h, and of c
_TOLERANCE, _MAX_PASSES = 5e-3, 200  # of a judge's parameters; far below their standard errors
_LEAN, _LIKING, _SHARPNESS, _HIT = 0, slice(1, -2), -2, -1  # where b, c, a and h stand among the parameters


class _Panel(NamedTuple):
    judges: np.ndarray  # (m, 3 + number of grades): b, c, a, h
    balance: np.ndarray


@dataclass(frozen=True, eq=False)
class GradeModel:
    """The fitted judges.

    Attributes
    ----------
    answers : ndarray of shape (m, k, k)
        P(vote | grade) for each judge.
    balance : ndarray of shape (k,)
    cut_points : ndarray of shape (m, k - 1)
        Where on the true scale, 0 to k - 1, a judge passes from each grade to the next. A fair judge's are
        0.5, 1.5 and so on. NaN for grades that nobody uses, and for a judge who does not follow the scale.
    powers : ndarray of shape (m,)
        Of each judge's likelihood: copies of one judge share a power of 1.
    design_effect : float
    """

    answers: np.ndarray
    balance: np.ndarray
    cut_points: np.ndarray
    powers: np.ndarray
    design_effect: float

    @property
    def leniency(self) -> np.ndarray:
        """By how many grades each judge's vote exceeds the true grade on average, shape (m,)."""
        return np.einsum("jvy,vy,y->j", self.answers, _gaps(len(self.balance)), self.balance)

    def evidence(self, tree: CliqueTree) -> Evidence:
        """Return the rule that predicts."""
        terms = _by_pattern(self.powers[:, None, None] * np.log(np.maximum(self.answers, TINY)), tree)
        return Evidence(tree, np.log(np.maximum(self.balance, TINY)), terms / self.design_effect)

    def check(self) -> None:
        m, k = len(self.answers), len(self.balance)
        check_array(self.answers, (m, k, k), 0, 1)
        check_array(np.nan_to_num(self.cut_points), (m, k - 1))


def grade_values(schema: Schema) -> np.ndarray:
    """Return the number that each class stands for: its name if all are numbers, or else its position."""
    try:
        values = np.array([float(name) for name in schema.classes])  # type: ignore[arg-type]
        is_scale = bool((np.diff(values) > 0).all() or (np.diff(values) < 0).all())
    except (TypeError, ValueError):
        values, is_scale = np.arange(float(schema.n_classes)), schema.ordered
    if not is_scale:
        raise ValueError(
            f"The order of the grades {list(schema.classes)} is not known. "
            "List them from lowest to highest, with as_votes(L, classes=[...]); in Python, add ordered=True."
        )
    if schema.sets:
        raise ValueError("With ordinal=True each vote is one grade, not a set. Make those votes abstain.")
    return values


def fit_grades(source: Source, powers: np.ndarray, balance: np.ndarray | None) -> GradeModel:
    """Fit the judges as if independent, measure their design effect, and fit again with it."""
    tree, k = CliqueTree.from_graph(None, source.schema), source.schema.n_classes
    counts = source.sum(partial(vote_counts, tree=tree))
    first = tree.marginalize(counts.patterns)[:, 1:]
    in_use = (first.sum(axis=(0, 2)) > 0) | (first.sum(axis=(0, 1)) > 0.5)  # by a vote, or by gold
    used = np.flatnonzero(in_use if balance is None else in_use | (balance > 0))
    scale = slice(used[0], used[-1] + 1)  # so that stars from 1 to 5 gain no grade 0

    def model(panel: _Panel, design_effect: float = 1.0) -> GradeModel:
        answers, shares = np.full(first.shape, TINY), np.zeros(k)
        answers[:, scale, scale], shares[scale] = _answers(panel.judges), panel.balance
        cut_points = np.full((len(first), k - 1), np.nan)
        cut_points[:, used[0] : used[-1]] = _cut_points(panel.judges)
        return GradeModel(answers, shares, cut_points, powers, design_effect)

    def improve(panel: _Panel, counts: np.ndarray, classes: np.ndarray, hold: float = 0.0) -> _Panel:
        counts, shares = counts[:, scale, scale], classes[scale] + 1 if balance is None else balance[scale]
        judges = _newton_step(panel.judges, counts)
        drift = (counts * _gaps(len(shares))).sum() / counts.sum()
        judges[:, _LEAN] -= hold * drift * judges[:, _SHARPNESS]
        return _Panel(judges, shares / shares.sum())

    def settle(start: _Panel, hold: float) -> _Panel:
        def step(panel: _Panel) -> _Panel:
            counts = count_expected(source, model(panel).evidence(tree))
            return improve(panel, tree.marginalize(counts.patterns)[:, 1:], counts.classes, hold)

        return run_em(
            start, lambda panel: panel, step, tol=_TOLERANCE, max_passes=_MAX_PASSES, norm=_size
        ).model

    judges = np.zeros((len(first), used[-1] - used[0] + 4))
    judges[:, _SHARPNESS:] = 0.5
    start = improve(_Panel(judges, np.empty(0)), first, counts.classes)
    together, apart, unlabelled = source.sum(partial(_errors, model=model(settle(start, 0)), tree=tree))
    design_effect = max(together / max(apart, TINY), 1.0)
    # Gold labels or a known balance place the scale themselves.
    hold = (1 - 1 / design_effect) * unlabelled / counts.n_rows * (balance is None)
    return model(settle(start, hold), float(design_effect))


def _gaps(k: int) -> np.ndarray:
    """Return v - y, shape (k, k)."""
    return np.subtract.outer(np.arange(k), np.arange(k))


def _statistics(k: int) -> np.ndarray:
    """Return what each parameter multiplies, shape (vote, grade, parameter)."""
    gaps, votes = _gaps(k), np.arange(k)[:, None].repeat(k, axis=1)
    return np.dstack([votes - (k - 1) / 2, np.eye(k)[votes], -(gaps**2) / 2, gaps == 0])


def _answers(judges: np.ndarray) -> np.ndarray:
    """Return P(vote | grade), shape (m, vote, grade)."""
    return softmax(_statistics(judges.shape[1] - 3) @ judges.T).transpose(2, 0, 1)


def _newton_step(judges: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return each judge's parameters after one step up the log posterior of `counts`, (m, vote, grade)."""
    (m, size), statistics, answers = judges.shape, _statistics(counts.shape[1]), _answers(judges)
    prior_mean, prior_precision = np.zeros(size), np.full(size, _PRIOR_SD**-2)
    prior_mean[_SHARPNESS:], prior_precision[_LIKING] = judges[:, _SHARPNESS:].mean(axis=0), _LIKING_SD**-2
    means = np.einsum("jvy,vyp->jyp", answers, statistics, optimize=True)
    centred = (statistics - means[:, None]).reshape(m, -1, size)
    expected = (answers * counts.sum(axis=1, keepdims=True)).reshape(m, 1, -1)
    gradient = (counts.reshape(m, 1, -1) @ centred)[:, 0] - prior_precision * (judges - prior_mean)
    information = (centred.mT * expected) @ centred + np.diag(prior_precision)
    step = np.linalg.solve(information, gradient[..., None])[..., 0]

    def log_posterior(judges: np.ndarray, answers: np.ndarray) -> np.ndarray:
        penalty = (judges - prior_mean) ** 2 @ prior_precision / 2
        return np.einsum("jvy,jvy->j", counts, np.log(answers + TINY)) - penalty

    before = log_posterior(judges, answers) - 1e-6
    while (overshot := log_posterior(judges + step, _answers(judges + step)) < before).any():
        step[overshot] /= 2
    return judges + step


def _cut_points(judges: np.ndarray) -> np.ndarray:
    """Return the y at which the grades v and v + 1 are equally likely, the bonus aside."""
    sharpness = np.where(judges[:, _SHARPNESS] > 0, judges[:, _SHARPNESS], np.nan)
    pull = judges[:, [_LEAN]] + np.diff(judges[:, _LIKING])
    return np.arange(pull.shape[1]) + 0.5 - pull / sharpness[:, None]


def _errors(chunk: Votes, model: GradeModel, tree: CliqueTree) -> tuple[float, float, float]:
    """Return the sums over rows of (Σ_j e_j)² and Σ_j e_j², for e = vote - E[vote | y], and the rows without gold."""
    grades = np.arange(chunk.n_classes)
    errors = _by_pattern(grades[:, None] - (grades @ model.answers)[:, None], tree)
    shares = posterior(model.evidence(tree), chunk, use_gold=True).by_class * chunk.row_weights
    add_up, powers = indicators(chunk, tree).scores, model.powers[tree.clique_of_pattern, None]
    unlabelled = chunk.total_weight if chunk.gold is None else chunk.row_weights @ (chunk.gold < 0)
    together, apart = add_up(powers * errors) ** 2, add_up(powers * errors**2)
    return np.vdot(shares, together), np.vdot(shares, apart), unlabelled


def _by_pattern(terms: np.ndarray, tree: CliqueTree) -> np.ndarray:
    """Lay out terms by judge, vote and grade as `Evidence` does. A missing vote says nothing."""
    return tree.spread(np.pad(terms, ((0, 0), (1, 0), (0, 0))))


def _size(change: _Panel) -> float:
    return float(np.linalg.norm(change.judges) / np.sqrt(len(change.judges)))
