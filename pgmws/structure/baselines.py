"""Two classic learners that know nothing of a hidden label, to compare the others with."""

from __future__ import annotations

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.special import entr

from pgmws._kernels.views import dense
from pgmws.structure.base import StructureLearner, Threshold, check_positive
from pgmws.structure.contrasts import Contrasts, block_norms
from pgmws.structure.survey import Survey


class GraphicalLasso(StructureLearner):
    """Score each pair by its partial correlation in scikit-learn's L1-penalised inverse covariance.

    The label correlates all LFs, so independent ones score above zero too. The default threshold is the elbow.

    Parameters
    ----------
    n_classes, threshold
        See `StructureLearner`, which also lists the common fitted attributes.
    penalty : float, optional
        The weight of the L1 penalty, by default ``sqrt(log(m) / n)``.

    Attributes
    ----------
    precision_ : ndarray of shape (d, d)
        The estimated inverse of the correlation matrix that `RobustPCA` also starts from.

    References
    ----------
    Friedman, Hastie and Tibshirani (2008), Sparse inverse covariance estimation with the graphical lasso.

    Examples
    --------
    >>> from pgmws import synthetic
    >>> L = synthetic.cliques(5_000, 15, sizes=[2], strength=2.0, random_state=0).L
    >>> list(GraphicalLasso(threshold=0.3).fit(L).graph_.edges)
    [(0, 1)]
    """

    def __init__(
        self, n_classes: int | None = None, *, threshold: Threshold = None, penalty: float | None = None
    ) -> None:
        super().__init__(n_classes, threshold=threshold)
        self.penalty = penalty

    def pair_scores(self, survey: Survey) -> np.ndarray:
        from sklearn.covariance import graphical_lasso

        contrasts = Contrasts.of(survey)
        penalty = self.penalty or np.sqrt(np.log(survey.schema.n_lfs) / survey.n_rows)
        # With the inner solver's default tolerance, the outer one never settles on correlated LFs.
        _, self.precision_ = graphical_lasso(
            contrasts.correlations(survey.pairs), penalty, tol=1e-3, enet_tol=1e-6, max_iter=2_000
        )
        scales = np.sqrt(self.precision_.diagonal())
        return block_norms(self.precision_ / np.outer(scales, scales), np.bincount(contrasts.lf))

    def _check_settings(self) -> None:
        super()._check_settings()
        check_positive(self, (), optional=("penalty",))


class ChowLiu(StructureLearner):
    """Join the LFs in the tree that has the most mutual information, abstention being one more answer.

    An edge of the tree scores its mutual information in nats, and every other pair zero. By default the
    whole tree is kept, although in weak supervision most of it shows only the label.

    Parameters
    ----------
    n_classes, threshold
        See `StructureLearner`, which also lists the common fitted attributes.

    References
    ----------
    Chow and Liu (1968), Approximating discrete probability distributions with dependence trees.

    Examples
    --------
    >>> from pgmws import synthetic
    >>> tree = ChowLiu().fit(synthetic.chain(5_000, 4, n_linked=4, strength=2.0, random_state=0).L).graph_
    >>> list(tree.edges)
    [(0, 1), (1, 2), (2, 3)]
    """

    def pair_scores(self, survey: Survey) -> np.ndarray:
        pairs, n = survey.pairs, survey.n_rows
        both_vote = sparse.csr_array(pairs.joint / n)
        both_vote.data = entr(both_vote.data)
        one_votes = pairs.by_lf(
            entr((pairs.joint.diagonal() - dense(pairs.by_lf(pairs.joint))).clip(0) / n).T
        )
        entropy = pairs.by_pair(both_vote) + one_votes + one_votes.T + entr(pairs.silence / n)
        information = np.maximum(entropy.diagonal() + entropy.diagonal()[:, None] - entropy, 0)
        return nx.to_numpy_array(nx.maximum_spanning_tree(nx.from_numpy_array(information)))

    def default_threshold(self, scores: np.ndarray, n_rows: float) -> float:
        return 0.0
