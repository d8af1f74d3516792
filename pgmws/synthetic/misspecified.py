"""Votes that break the label model in the ways that real ones do, which is where estimators differ.

No label model on a graph describes them, so they come with their labels and no true parameters.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from pgmws.data.schema import ABSTAIN, check_size
from pgmws.synthetic.planted import lf_shares, lf_values, planted_balance


class LabelledVotes(NamedTuple):
    """Votes of shape (n, m), with -1 for an abstention, and the true class of each row."""

    L: np.ndarray
    y: np.ndarray


def hard_rows(
    n_rows: int,
    n_lfs: int,
    *,
    spread: float = 1.5,
    accuracy: Any = (0.6, 0.9),
    coverage: Any = 0.7,
    n_classes: int = 2,
    class_balance: Any = None,
    random_state: Any = None,
) -> LabelledVotes:
    """Draw from LFs that all find the same rows hard, so that every pair of them errs together.

    Each row adds a normal term of standard deviation `spread` to every LF's log-odds of being right. `accuracy`
    holds on the median row. The other settings are those of `on_graph`.

    Examples
    --------
    >>> L, y = hard_rows(100, 5, random_state=0)
    >>> L.shape, y.shape
    ((100, 5), (100,))
    """
    rng, y = _start(n_rows, n_lfs, n_classes, class_balance, random_state)
    log_odds = logit(lf_shares("accuracy", accuracy, n_lfs, rng)) + rng.normal(0, spread, (n_rows, 1))
    votes = _noisy(y[:, None], expit(log_odds), n_classes, rng)
    return LabelledVotes(_thinned(votes, coverage, rng), y)


def confounded(
    n_rows: int,
    n_lfs: int,
    *,
    share: float = 0.5,
    pull: float = 0.4,
    accuracy: Any = (0.6, 0.9),
    coverage: Any = 0.7,
    n_classes: int = 2,
    class_balance: Any = None,
    random_state: Any = None,
) -> LabelledVotes:
    """Draw from LFs of which some follow a hidden confounder, as judges who all prefer the longer answer do.

    The confounder is a second class for each row, independent of the label. The first `share` of the LFs report
    it instead of the label on a share `pull` of the rows, each on rows of its own. The other settings are those
    of `on_graph`.
    """
    rng, y = _start(n_rows, n_lfs, n_classes, class_balance, random_state)
    follows = (np.arange(n_lfs) < share * n_lfs) & (rng.random((n_rows, n_lfs)) < pull)
    seen = np.where(follows, rng.integers(n_classes, size=(n_rows, 1)), y[:, None])
    votes = _noisy(seen, lf_shares("accuracy", accuracy, n_lfs, rng), n_classes, rng)
    return LabelledVotes(_thinned(votes, coverage, rng), y)


def worker_batches(
    n_rows: int,
    n_lfs: int,
    *,
    batch_size: int = 100,
    team_size: int = 4,
    concentration: float = 1.0,
    accuracy: Any = (0.55, 0.9),
    n_classes: int = 2,
    class_balance: Any = None,
    random_state: Any = None,
) -> LabelledVotes:
    """Draw from workers who answer in batches, so that who is silent says nothing about a single row.

    Each run of `batch_size` rows goes to `team_size` random workers. A batch has its own class balance, drawn
    from a Dirichlet distribution with mean `class_balance`; a lower `concentration` makes batches more one-sided.
    """
    check_size(n_lfs, n_classes)
    if min(batch_size, team_size, concentration) <= 0:
        raise ValueError("batch_size, team_size and concentration must all be above 0.")
    rng, batch = np.random.default_rng(random_state), np.arange(n_rows) // batch_size
    n_batches = -(-n_rows // batch_size)
    balances = rng.dirichlet(concentration * n_classes * planted_balance(class_balance, n_classes), n_batches)
    y = rng.multinomial(1, balances[batch]).argmax(axis=1)
    teams = rng.permuted(np.tile(np.arange(n_lfs) < team_size, (n_batches, 1)), axis=1)
    votes = _noisy(y[:, None], lf_shares("accuracy", accuracy, n_lfs, rng), n_classes, rng)
    return LabelledVotes(np.where(teams[batch], votes, ABSTAIN), y)


def shifted_scales(
    n_rows: int,
    n_lfs: int,
    *,
    shift: Any = (-1.0, 1.0),
    noise: Any = (0.4, 1.0),
    coverage: Any = 0.7,
    n_classes: int = 5,
    class_balance: Any = None,
    random_state: Any = None,
) -> LabelledVotes:
    """Draw from graders on an ordinal scale, of whom some are harsh and some lenient.

    A row's quality lies anywhere within half a grade of its label. A grader adds their own `shift` and a normal
    error of standard deviation `noise`, both in grades, and gives the nearest grade.
    """
    rng, y = _start(n_rows, n_lfs, n_classes, class_balance, random_state)
    quality = y[:, None] + rng.uniform(-0.5, 0.5, (n_rows, 1))
    shifts, noises = lf_values("shift", shift, n_lfs, rng), lf_values("noise", noise, n_lfs, rng)
    grades = np.rint(rng.normal(quality + shifts, noises)).clip(0, n_classes - 1).astype(int)
    return LabelledVotes(_thinned(grades, coverage, rng), y)


def _start(
    n_rows: int, n_lfs: int, n_classes: int, class_balance: Any, random_state: Any
) -> tuple[np.random.Generator, np.ndarray]:
    check_size(n_lfs, n_classes)
    rng = np.random.default_rng(random_state)
    return rng, rng.choice(n_classes, n_rows, p=planted_balance(class_balance, n_classes))


def _noisy(seen: np.ndarray, right: np.ndarray, n_classes: int, rng: np.random.Generator) -> np.ndarray:
    """Return the class seen with probability `right`, and otherwise a random other one."""
    shape = np.broadcast_shapes(seen.shape, right.shape)
    return (seen + (rng.random(shape) >= right) * rng.integers(1, n_classes, shape)) % n_classes


def _thinned(votes: np.ndarray, coverage: Any, rng: np.random.Generator) -> np.ndarray:
    voting = lf_shares("coverage", coverage, votes.shape[1], rng)
    return np.where(rng.random(votes.shape) < voting, votes, ABSTAIN)
