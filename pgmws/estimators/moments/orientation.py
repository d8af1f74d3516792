"""Naming the directions of a factor: which rotation of it is the classes, and how common they are.

Second moments give F with ``F F' = D diag(p) D'``, D being E[column | Y] - E[column]. Every solution is
``D = F Q[1:] / Q[0]`` with ``p = Q[0]^2``, for an orthogonal k-by-k matrix Q.
"""

from __future__ import annotations

import numpy as np

from pgmws.estimators.moments.central import CentralMoments, pair_sums

_PRIOR_ANGLE = 0.05  # radians; about how far uneven confusions turn Q, so that noise cannot turn it further


def balance_from_skew(moments: CentralMoments, loadings: np.ndarray) -> np.ndarray:
    """Return the class balance, given each group's loadings, shape (groups, n_contrasts).

    A loading is the covariance of a contrast with its class's standardised indicator. Three groups with
    loadings u have the third central moment ``rho u u' u''``, where rho is that indicator's skewness,
    ``(1 - 2p) / sqrt(p (1 - p))``. It is fitted by least squares over all groups.
    """
    observed = moments.third.diagonal(axis1=1, axis2=2)
    predicted = loadings * pair_sums(loadings)
    size = (predicted**2).sum(axis=0)
    known = (moments.voting_groups >= 3) & (size > 1e-30)
    rho = (observed * predicted).sum(axis=0) / np.where(known, size, 1)
    shares = (1 - rho / np.sqrt(4 + rho**2)) / 2
    k = moments.schema.n_classes
    if k == 2:
        shares = np.array([1 - shares[0], shares[0]]) if known[0] else np.full(2, 0.5)
    elif not known.all():  # the classes that the votes cannot size share what is left
        shares[~known] = max(1 - shares[known].sum(), 0.1 * (~known).mean()) / (~known).sum()
    shares = np.maximum(shares, 1 / (moments.n_rows + k))
    return shares / shares.sum()


def orient(
    moments: CentralMoments, factor: np.ndarray, balance: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return D, shape (d, k), and the class balance."""
    by_group = moments.group_contrasts(factor)
    direction = by_group.sum(axis=0)  # the votes for a class point roughly at it
    direction /= np.maximum(np.linalg.norm(direction, axis=1, keepdims=True), 1e-15)
    p = balance_from_skew(moments, (by_group * direction).sum(axis=2)) if balance is None else balance
    root = np.sqrt(np.maximum(p, 1e-12))
    complement = np.linalg.svd(root[None])[2][1:]
    pull = (direction.T * np.sqrt(1 - p[-len(direction) :])) @ complement.T[-len(direction) :]
    left, _, right = np.linalg.svd(pull)
    Q = np.vstack([root, left @ right @ complement])
    if len(p) > 2:
        Q = _match_third_moments(moments, by_group, Q, fixed_balance=balance is not None)
    return factor @ Q[1:] / Q[0], Q[0] ** 2


def _match_third_moments(
    moments: CentralMoments, by_group: np.ndarray, start: np.ndarray, fixed_balance: bool
) -> np.ndarray:
    """Turn `start` until the model has the observed third moments.

    With e[A, c] = by_group[A, c] Q[1:], the moment of group A's contrast b with the other groups' pairs in
    contrast c is ``sum_y e[A, b, y] pair_sums(e)[A, c, y] / Q[0, y]``. Q is a Cayley transform times `start`.
    """
    from scipy.optimize import minimize

    k, identity = len(start), np.eye(len(start))
    active = np.flatnonzero(by_group.any(axis=(1, 2)))
    observed, by_group = moments.third[active], by_group[active]
    contrast = moments.contrasts[moments.pairs.vote]
    own_variance = moments.group_contrasts(moments.mean[:, None])[active, :, 0]
    total_variance = (contrast * (moments.covariance @ contrast)).sum(axis=0)
    # The groups' errors are shared, so together they count as one measurement.
    noise = (
        len(active) * (own_variance[:, :, None] * total_variance**2 / 2 + 1 / moments.n_rows) / moments.n_rows
    )
    weights, prior = noise.min() / noise, noise.min() / _PRIOR_ANGLE**2
    scale = prior + (weights * observed**2).sum() / k**2
    free = np.triu(np.ones((k, k), bool), 1)
    free[0] &= not fixed_balance

    def turned(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        skew = np.zeros((k, k))
        skew[free] = angles / 2
        R = np.linalg.inv(identity + skew - skew.T)
        return (2 * R - identity) @ start, R

    def misfit(angles: np.ndarray) -> tuple[float, np.ndarray]:
        Q, R = turned(angles)
        e = by_group @ Q[1:]
        pairs, scaled = pair_sums(e), e / Q[0]
        residual = scaled @ pairs.mT - observed
        slope = 2 * weights * residual
        d_scaled, d_pairs = slope @ pairs, slope.mT @ scaled
        others = d_pairs.sum(axis=0) - d_pairs
        d_e = d_scaled / Q[0] + others * (e.sum(axis=0) - e) - (d_pairs * e).sum(axis=0) + d_pairs * e
        d_Q = np.vstack(
            [-(d_scaled * scaled).sum(axis=(0, 1)) / Q[0], by_group.reshape(-1, k - 1).T @ d_e.reshape(-1, k)]
        )
        d_skew = -R.T @ d_Q @ start.T @ R.T
        loss = np.vdot(slope, residual) / 2 + prior * angles @ angles
        return loss / scale, ((d_skew - d_skew.T)[free] + 2 * prior * angles) / scale

    options = {"ftol": 1e-12, "gtol": 1e-9, "maxiter": 200}
    # Within these bounds the first step cannot leap across a class share of zero.
    bounds = [(-0.5, 0.5)] * int(free.sum())
    result = minimize(
        misfit, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return turned(result.x)[0]
