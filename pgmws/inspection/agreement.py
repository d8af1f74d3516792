"""How pairs of LFs agree: which are copies, and how much the fitted model leaves unexplained.

The measures are those by which `pgmws.selection` chooses the default model, here taken on a sample.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy import sparse

from pgmws.data.sources import InMemory
from pgmws.data.votes import Votes
from pgmws.graph import CliqueTree
from pgmws.inspection.survey import SAMPLE_ROWS, kept, modelled_rows
from pgmws.model.fit import Fit
from pgmws.model.params import Params
from pgmws.selection.census import Census
from pgmws.selection.checks import vote_misfit
from pgmws.selection.columns import MIN_OVERLAP
from pgmws.selection.dependence import SIGNIFICANCE, find_copies
from pgmws.selection.pairs import Pairs

_MOST_PAIRS = 5  # to name in a report
_ROUNDING = 1e-9  # of a probability


class Pair(NamedTuple):
    """Two LFs, with the correlation of their votes as seen and as the model expects it."""

    first: Hashable
    second: Hashable
    seen: float
    expected: float


def originals_of(fit: Fit, sample: Votes) -> np.ndarray:
    """Return for each LF the first one that casts the same votes, or nearly: itself, unless it is a copy."""
    pairs = _pairs(sample)
    # Only the most active LFs are compared in pairs. Among all, exact copies share a random fingerprint.
    salt = np.random.default_rng(0).integers(0, 2**64, len(sample), dtype=np.uint64)
    fingerprints = salt @ sparse.csr_array(sample.states()).astype(np.uint64)
    keys = np.column_stack([fingerprints, np.rint(fit.state_counts).astype(np.uint64)])
    _, first, group = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    originals = np.where(pairs.census.n_votes >= MIN_OVERLAP, first[group.ravel()], np.arange(len(keys)))
    copy, original = pairs.lfs[np.array(np.nonzero(find_copies(pairs)))]
    np.minimum.at(originals, copy, original)
    return originals


def unexplained(fit: Fit, sample: Votes) -> tuple[float | None, tuple[Pair, ...]]:
    """Return the share of the correlation between LFs that the model leaves unexplained, and the worst pairs.

    Pairs that the model takes as dependent are left out. The share is None if no pair can be tested.
    """
    if isinstance(share := kept(fit).get("gate_misfit"), float):
        return share, ()
    params, names = fit.params, sample.names
    # The tests must expect the noise of the sample, and not that of all the rows it stands for.
    n_rows, weights = sample.total_weight, np.asarray(modelled_rows(fit, sample).weights)
    weights *= n_rows / fit.state_counts[0].sum()  # the votes tested need not be the training votes
    n_drawn = max(SAMPLE_ROWS, weights.sum() ** 2 / (weights @ weights))
    pairs = _pairs(replace(sample, weights=weights * min(n_drawn / n_rows, 1)))
    pairs = replace(pairs, selective=pairs.selective | heeds_silence(params))
    component = params.tree.component_of_lf[pairs.lfs]
    linked = nx.to_numpy_array(fit.graph, pairs.names, weight=None) > 0
    modelled = linked | (component[:, None] == component)
    if not pairs.precision[~modelled].any():
        return None, ()
    share = vote_misfit(pairs, params, modelled, np.ones(len(names))).share
    seen, expected = pairs.observed.votes, pairs.implied(params)
    gaps = np.abs(seen - expected)
    met = ~pairs.both_rules | (pairs.observed.together >= MIN_OVERLAP)
    a, b = np.nonzero(np.triu(~modelled & met & (gaps * np.sqrt(pairs.precision) > SIGNIFICANCE)))
    worst = np.argsort(-gaps[a, b], kind="stable")[:_MOST_PAIRS]
    return min(share, 1.0), tuple(
        Pair(names[pairs.lfs[i]], names[pairs.lfs[j]], float(seen[i, j]), float(expected[i, j]))
        for i, j in zip(a[worst], b[worst], strict=True)
    )


def heeds_silence(params: Params) -> np.ndarray:
    """Return for each LF whether the model lets its abstentions depend on the class."""
    return np.ptp(params.marginals[:, 0], axis=1) > _ROUNDING


def _pairs(sample: Votes) -> Pairs:
    source = InMemory(sample)
    return Pairs.observe(source, Census.take(source, CliqueTree.from_graph(None, sample.schema)))
