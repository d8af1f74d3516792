"""The label model that a graph is judged by: free tables, fitted by EM."""

from __future__ import annotations

from functools import partial

import numpy as np

from pgmws.data.sources import Source
from pgmws.graph import CliqueTree
from pgmws.model.dawid_skene import DawidSkene, prior_counts
from pgmws.model.em import EMResult
from pgmws.model.statistics import vote_counts

_PRIOR_ACCURACY = 0.7  # the customary guess
_PRIOR_VOTES = 1.0  # just enough to keep every cell positive
_SETTLED_NATS = 0.1  # a step that gains less, over all rows, moves no test statistic
_SETTLED_NATS_PER_ROW = 1e-12  # the rounding of a log likelihood
_MAX_PASSES = 40  # what EM has not settled by then is a direction that the votes hardly constrain


def fit_tables(
    source: Source, tree: CliqueTree, state_counts: np.ndarray, missing: np.ndarray | None = None
) -> EMResult:
    """Run EM on `tree` from the vote shares. Abstentions are evidence, but for the LFs marked `missing`."""
    schema, counts = source.schema, source.sum(partial(vote_counts, tree=tree))
    balance = (counts.classes + 1) / (counts.classes + 1).sum()
    missing = np.zeros(schema.n_lfs, bool) if missing is None else missing
    prior = prior_counts(schema, tree, state_counts, balance, _PRIOR_ACCURACY, _PRIOR_VOTES, missing)
    tol = max(_SETTLED_NATS / counts.n_rows, _SETTLED_NATS_PER_ROW)
    return DawidSkene(schema, tree, prior, missing).fit(source, counts, tol=tol, max_passes=_MAX_PASSES)
