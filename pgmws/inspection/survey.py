"""One pass over the rows, which keeps what inspection needs of them: a few counts and a small sample."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pgmws._kernels.indicators import indicators
from pgmws.data.schema import ABSTAIN
from pgmws.data.sources import Source, conform_source
from pgmws.data.votes import Votes
from pgmws.estimators.base import VoteEstimator
from pgmws.estimators.decisions import top_classes
from pgmws.model.fit import Fit, Problem, count_states
from pgmws.model.inference import Evidence
from pgmws.model.statistics import vote_terms

SAMPLE_ROWS = 8_192  # an average over this many rows is known to about one percent
_ROWS_FOR_RARE_LF = 100  # and one over this many to about ten
_MOST_RARE_VOTES = 2**19  # a few megabytes, however many LFs are rare
_PRIOR_DRIFT = 0.02  # how far priors alone move a model's coverage from the one seen
_SAMPLE_PARTS = ("votes", "weights", "gold")
_FINDINGS = ("fits_votes", "trust", "balance_given")  # the other details that inspection reads
_ROUNDING = 1e-3  # between two sums of the same weights, single precision included


class RowCounts(NamedTuple):
    """How the model's labels stand to majority vote, in rows."""

    n_rows: float
    n_covered: float
    n_overruled: float  # the model picks a class that does not have the most votes
    n_ties_broken: float  # the model picks among the classes that share the most votes


@dataclass(frozen=True, eq=False)
class Survey:
    """Counts over all rows, and a sample of them whose weights make it stand for all."""

    counts: RowCounts
    sample: Votes


def with_survey(fit: Fit, problem: Problem) -> Fit:
    """Return `fit` with a survey of its training rows among its details, where saving keeps it."""
    survey = _survey(problem.source, fit, fit.state_counts, fit.evidence.log_odds)
    sample = survey.sample
    votes = sample.matrix
    if sample.is_sparse:
        votes = np.stack(sample.entries()).astype(
            np.min_scalar_type(max(*votes.shape, sample.schema.n_states))
        )
    arrays = zip(_SAMPLE_PARTS, (votes, sample.weights, sample.gold), strict=True)
    details: dict[str, Any] = {f"sample_{part}": array for part, array in arrays}
    details |= {"row_counts": list(survey.counts), "balance_given": problem.balance is not None}
    return replace(fit, details=fit.details | details)


def survey_of(model: VoteEstimator, L: Any = None) -> Survey | None:
    """Return a survey of `L`, or else the one that the fit kept, if it kept one."""
    fit = model.fitted()
    schema = fit.params.schema
    if L is not None:
        source = conform_source(L, schema)
        return _survey(source, fit, count_states(source), lambda chunk: model.predict_proba(chunk).T)
    try:
        _check_findings(fit)
        return Survey(_kept_counts(fit), _kept_sample(fit)) if "row_counts" in kept(fit) else None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise ValueError(
            f"What the model kept of its fit is damaged ({error}). Fit the model again."
        ) from None


def _check_findings(fit: Fit) -> None:
    for name in _FINDINGS:
        if not isinstance(kept(fit).get(name, 0), Real | np.bool_):
            raise ValueError(f"{name} is not a single number")


def _kept_counts(fit: Fit) -> RowCounts:
    counts = RowCounts(*map(float, fit.details["row_counts"]))
    if not (np.isfinite(counts).all() and min(counts) >= 0 and min(counts.n_rows, counts.n_covered) > 0):
        raise ValueError("its counts of rows are not counts")
    return counts


def _kept_sample(fit: Fit) -> Votes:
    """Return the sample in a fit's details, which may come from a file and so is checked."""
    schema = fit.params.schema
    votes, weights, gold = (fit.details[f"sample_{part}"] for part in _SAMPLE_PARTS)
    shape, codes = (len(weights), schema.n_lfs), votes
    if votes.dtype.kind == "u":  # the entries of sparse votes; a dense matrix needs a sign for its -1
        row, lf, code = votes.astype(np.int32)
        votes = sparse.csr_array(((code + 1).astype(schema.dtype), (row, lf)), shape)
        codes = votes.data - 1
    if votes.shape != shape or not _are_codes(codes, schema.n_states - 1):
        raise ValueError("its votes are not those of these LFs")
    if gold is not None and (gold.shape != shape[:1] or not _are_codes(gold, schema.n_classes)):
        raise ValueError("its gold labels are not those of its rows")
    most = fit.details["row_counts"][0] * (1 + _ROUNDING)  # no row stands for more rows than there were
    if weights.ndim != 1 or not 0 < weights.min() <= weights.max() <= most:
        raise ValueError("its weights are not numbers of rows")
    return Votes(votes, schema, weights, gold)


def _are_codes(values: np.ndarray, n_codes: int) -> bool:
    return values.dtype.kind == "i" and bool(((values >= ABSTAIN) & (values < n_codes)).all())


def modelled_rows(fit: Fit, rows: Votes) -> Votes:
    """Return `rows` weighted to stand for the training rows that the model describes.

    A model that takes some rows as closed to every LF describes only the others, and so expects more
    votes in a row than there were. Silent rows then lose the weight of the closed ones.
    """
    n_rows, weights = fit.state_counts[0].sum(), rows.row_weights
    weights = weights * n_rows / weights.sum()
    n_closed = n_rows - fit.state_counts[:, 1:].sum() / fit.params.coverages.sum()
    if n_closed > _PRIOR_DRIFT * n_rows and (silent := ~rows.covered).any():
        weights[silent] *= max(1 - n_closed / weights[silent].sum(), 0)
    return replace(rows, weights=weights)


def majority_of(fit: Fit) -> Evidence:
    """Return the rule that counts votes, on the fit's own tree, so that both read one encoding of a chunk."""
    schema, tree = fit.params.schema, fit.evidence.tree
    return Evidence(tree, np.zeros(schema.n_classes), vote_terms(schema, tree))


def against_majority(scores: np.ndarray, tally: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return on which rows the model overrules the majority, and on which it breaks the majority's tie.

    The model's `scores` and the `tally` of votes have the shape (k, n_rows).
    """
    ours, theirs = top_classes(scores.T).T, top_classes(tally.T).T
    overruled = ~(ours & theirs).any(axis=0)
    return overruled, ~overruled & (theirs & ~ours).any(axis=0) & tally.any(axis=0)


def _survey(
    source: Source, fit: Fit, state_counts: np.ndarray, score: Callable[[Votes], np.ndarray]
) -> Survey:
    n_rows, n_votes = state_counts[0].sum(), state_counts[:, 1:].sum(axis=1)
    rate = SAMPLE_ROWS / n_rows
    # A rare LF's rows are sampled more often, or the sample would say nothing of it.
    extra = np.maximum(_ROWS_FOR_RARE_LF / np.maximum(n_votes, _ROWS_FOR_RARE_LF) - rate, 0) * (n_votes > 0)
    extra /= max(extra @ n_votes * n_votes.sum() / n_rows / _MOST_RARE_VOTES, 1)
    by_state = np.outer(extra, np.arange(source.schema.n_states) > 0)
    by_pattern = fit.evidence.tree.spread(by_state[:, :, None]) if extra.any() else None
    visit = partial(_visit, score=score, majority=majority_of(fit), rate=rate, extra=by_pattern)
    counts, parts = source.sum(visit)
    if any(part.is_sparse for part in parts):
        matrix = sparse.vstack([sparse.csr_array(part.states()) for part in parts], format="csr")
    else:
        matrix = np.concatenate([part.matrix for part in parts])
    weights = np.concatenate([part.weights for part in parts])
    weights *= counts.n_rows / weights.sum()  # the sample's size is random, and would scale every total
    gold = np.concatenate([part.gold for part in parts]) if source.has_gold else None
    return Survey(counts, Votes(matrix, source.schema, weights, gold))


def _visit(
    chunk: Votes,
    score: Callable[[Votes], np.ndarray],
    majority: Evidence,
    rate: float,
    extra: np.ndarray | None,
) -> tuple[RowCounts, list[Votes]]:
    scores, tally = score(chunk), majority.scores(chunk)
    masks = tally.any(axis=0), *against_majority(scores, tally)
    weights = chunk.row_weights
    counts = RowCounts(chunk.total_weight, *(float(weights @ mask) for mask in masks))
    chance = weights * (rate if extra is None else rate + indicators(chunk, majority.tree).scores(extra)[0])
    # The chunk seeds its own draws, so that they differ between chunks and not between runs.
    rows = np.flatnonzero(np.random.default_rng(zlib.crc32(tally[0].tobytes())).random(len(chunk)) < chance)
    return counts, [replace(chunk[rows], weights=weights[rows] / np.minimum(chance[rows], 1), items=None)]


def kept(fit: Fit) -> dict[str, Any]:
    return fit.details if isinstance(fit.details, dict) else {}
