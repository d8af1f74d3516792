"""The class balance from the skewness of the votes."""

from __future__ import annotations

import numpy as np

from pgmws.estimators.moments.central import CentralMoments, pair_sums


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
