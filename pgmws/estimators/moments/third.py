"""Third moments of the votes, which tell how common the classes are."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pgmws.estimators.moments.central import CentralMoments

_UNEVEN_ERROR = 3.0  # each of the three pairs in a third moment adds the error of uneven overlap


class ThirdMoments(NamedTuple):
    """E[g_A sum g_B g_C] for the groups' centred contrasts g, shape (groups, n_contrasts, n_contrasts).

    The sum is over pairs of groups other than A, in the contrast of the last axis. `noise` is the variance,
    as many times over as there are groups, since they share their errors.
    """

    value: np.ndarray
    noise: np.ndarray


def third_moments(moments: CentralMoments) -> ThirdMoments:
    """Return the third moments, and how far to rely on them."""
    contrast = moments.contrasts[moments.pairs.vote]
    own = moments.by_group(moments.by_lf(moments.mean) @ moments.contrasts**2 * moments.varies[:, None])
    total = (contrast * (moments.covariance @ contrast)).sum(axis=0)
    variance = np.count_nonzero(own.any(axis=1)) * (own[:, :, None] * total**2 / 2 + 1 / moments.n_rows)
    error = 1 / moments.n_rows + (_UNEVEN_ERROR * _unevenness(moments)) ** 2
    return ThirdMoments(_centred_triples(moments.unmasked or moments), variance * error)


def pair_sums(values: np.ndarray) -> np.ndarray:
    """Return for each row A the sum of ``values[B] * values[C]`` over the pairs of other rows."""
    others = values.sum(axis=0) - values
    return (others**2 - (values**2).sum(axis=0) + values**2) / 2


def _centred_triples(moments: CentralMoments) -> np.ndarray:
    """Take from the uncentred moment each term in which one factor, or all three, is replaced by its mean."""
    pairs, between, group, mean = moments.pairs, moments.between, moments.group, moments.mean[:, None]
    contrast, group_mean = moments.contrasts[pairs.vote], moments.group_contrasts(mean)[:, :, 0]
    own_mean, with_others = group_mean[group], between @ contrast
    linked = moments.group_contrasts(with_others).diagonal(axis1=1, axis2=2)
    pair_mean = linked.sum(axis=0) / 2 - linked + pair_sums(group_mean)
    centring = (group_mean.sum(axis=0) - own_mean) * with_others - between @ (contrast * own_mean)
    centring += mean * pair_mean[group]
    # The pass left in the terms where a lone LF meets itself, since the pairs tell what they are.
    lone = contrast * (moments.tree.home_of_lf[pairs.lf] < moments.tree.n_lone)[:, None]
    repeats = (pairs.joint @ lone**2 / 2 + lone * (pairs.joint @ contrast)) / moments.n_rows - mean * lone**2
    uncentred = moments.by_group(moments.sums.triples) / moments.n_rows
    return uncentred - moments.group_contrasts(centring + repeats)


def _unevenness(moments: CentralMoments) -> float:
    """Return the variance of `lift` beyond chance, which is zero unless some LFs work together more than others.

    The pass does not count the rows that three LFs share, so third moments are off in proportion.
    """
    if not moments.missing.any():
        return 0.0
    seen, apart = moments.n_observed / moments.n_rows, moments.apart
    excess = seen @ (moments.lift - apart) ** 2 @ seen - (1 - seen) @ apart @ (1 - seen) / moments.n_rows
    return max(excess, 0) / (seen @ apart @ seen)
