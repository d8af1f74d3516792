"""How far to believe a moment estimate, and what to put in its place.

The moments of pairs outnumber the parameters, so they also test the model. Where it fails, the hidden
variable that they describe need not be the label, and LFs of equal accuracy are the safer guess.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pgmws._kernels.products import weighted_cube
from pgmws.estimators.moments.central import CentralMoments
from pgmws.estimators.moments.clique_tables import consistent, floored
from pgmws.model.dawid_skene import DawidSkene, prior_counts
from pgmws.model.inference import Evidence
from pgmws.model.params import TINY, Params
from pgmws.model.statistics import Counts

_HALF_TRUST = 0.15  # on real votes, labels were seldom better than the vote's where more was unexplained
_LEAST_SIGNAL = 10.0  # times the noise; an LF that shows less has less say in the misfit
_FLAWLESS_RECALL = (0.9, 1.0)  # between these, a rule comes to pass for the label itself
_FLAWLESS_COST, _LESSER_COST = 100.0, 4.0  # on real and planted votes, half or twice these do about as well
_ENOUGH_VOTES = 50.0  # with fewer, a group counts in part towards testing the model
_UNRECOGNISED = (0.15, 0.3)  # accuracies on a class, as shares of what guessing would give
_PRIOR_ACCURACY, _PRIOR_VOTES = 0.8, 5.0
_LEAST_SILENCE = 0.1  # the share of its weight that silence keeps at no trust, which is enough to break ties


class Misfit(NamedTuple):
    """Weighted sums of squared correlations between groups.

    Attributes
    ----------
    total, left, noise : float
        The sum in all, what the fitted model leaves of it, and what sampling alone would leave.
    margin : float
        How far `noise` may be off. No less than this can be shown to be left.
    contrary : float
        The share of the label's effect by which the votes for a class, together, speak against that class.
    between_teams : float
        The share of the LFs' agreement that comes from teams whose rows differ in their mix of classes.
    boldness : float
        How many times over a misfit counts; see `_boldness`.
    """

    total: float
    left: float
    noise: float
    margin: float
    contrary: float
    between_teams: float
    boldness: float

    @property
    def doubt(self) -> float:
        """The share of the correlation beyond noise that the label cannot be shown to cause."""
        excess, signal = (max(each - self.noise, self.margin) for each in (self.left, self.total))
        return min(excess / signal + self.contrary + self.between_teams, 1)

    @property
    def trust(self) -> float:
        """1 for a model that fits, and flat there, so that sampling noise costs nothing."""
        return 1 / (1 + (self.doubt * self.boldness / _HALF_TRUST) ** 4)


def misfit(moments: CentralMoments, tables: np.ndarray, balance: np.ndarray) -> Misfit:
    """Compare the correlations with those that these tables, P(pattern | Y), would cause.

    Each LF has about the same say, or a few near copies, which are easily explained, would drown the rest.
    """
    pairs, (total, noise) = moments.pairs, moments.chi_square
    say = 1 / np.maximum(total.sum(axis=1) + _LEAST_SIGNAL * noise.sum(axis=1).max(), 1e-9)
    means = np.maximum(moments.tree.marginalize(tables)[:, 1:][pairs.cast], 0)
    effects = (means - (means @ balance)[:, None]) * np.sqrt(balance)
    scale = (moments.scale * np.sqrt(say[pairs.lf]))[:, None]
    Z = scale * effects
    seen, fitted = scale * (moments.between @ (scale * Z)), weighted_cube(Z, moments.lift, pairs.lf)
    explained = moments.n_rows * np.vdot(Z, 2 * seen - fitted)  # |R|^2 - |R - Z Z'|^2, multiplied out
    favour = (effects * moments.schema.support[1 + pairs.vote]).sum(axis=0)
    return Misfit(
        total=(in_all := say @ total @ say),
        left=in_all - explained,
        noise=say @ noise @ say,
        margin=max(np.sqrt(say**2 @ noise @ say**2), TINY),
        contrary=np.maximum(-favour, 0).sum() / max(np.abs(favour).sum(), TINY),
        between_teams=_between_teams(moments),
        boldness=_boldness(moments, means, balance),
    )


def _between_teams(moments: CentralMoments) -> float:
    """Return how far LFs that share rows also favour the same classes, as a share of all their agreement.

    Centring takes that for a bias of each LF, and the model, which has one balance, would undo it.
    """
    votes = moments.by_lf(moments.mean) * moments.missing[:, None]
    if not votes.any():
        return 0.0
    leans = votes - np.outer(votes.sum(axis=1), votes.sum(axis=0) / votes.sum())
    between = max(np.vdot(leans, (moments.lift - moments.apart) @ leans), 0)
    within = moments.between[moments.pairs.vote[:, None] == moments.pairs.vote].sum()
    return between / max(between + within, between, TINY)


def _boldness(moments: CentralMoments, means: np.ndarray, balance: np.ndarray) -> float:
    """Return 1, or more for an estimate that is often seen where the hidden variable is not the label.

    `means` is P(column | Y). A rule that never misses its class has more probably become the hidden variable
    itself. Class shares far from those of the rules' votes show a narrower topic than the class. And three
    groups fit exactly whatever they share, so it takes a fourth to test the model. Such an estimate can be
    right, but only a close fit with little noise shows it.
    """
    pairs = moments.pairs
    votes, names = moments.mean * moments.varies[pairs.lf], moments.schema.ballots[1 + pairs.vote]
    shares = votes / votes.sum()
    of_rules = shares * moments.one_class[pairs.lf]
    flawless = of_rules @ np.interp((means * names).sum(axis=1), _FLAWLESS_RECALL, (0, 1))
    distance = np.abs(shares @ names - balance).sum() / 2
    n_groups = np.minimum(moments.by_group(pairs.n_votes * moments.varies) / _ENOUGH_VOTES, 1).sum()
    untested = np.clip(4 - n_groups, 0, 1)
    return 1 + _FLAWLESS_COST * flawless + _LESSER_COST * (distance * of_rules.sum() + untested)


def shrunk(
    moments: CentralMoments, tables: np.ndarray, balance: np.ndarray, trust: float, *, fixed_balance: bool
) -> Params:
    """Return proper parameters: `trust` parts of the estimate, and the rest from equally good LFs.

    A few imaginary votes of such LFs are added in any case, which matters for an LF that seldom votes.
    """
    schema, tree, k = moments.schema, moments.tree, len(balance)
    estimate = floored(moments, tables, balance).tables
    if not fixed_balance:
        balance = trust * balance + (1 - trust) / k
    even = np.full(k, 1 / k)
    counts = moments.pairs.state_counts
    chooses = moments.missing | (~moments.one_class & moments.varies)
    prior = prior_counts(schema, tree, counts, even, _PRIOR_ACCURACY, _PRIOR_VOTES, chooses)
    alike = Params.from_weights(schema, tree, even, prior.patterns).tables
    by_class = trust * _recognised(moments, estimate)
    patterns = moments.n_rows * even * (by_class * estimate + (1 - by_class) * alike)
    model = DawidSkene(schema, tree, prior, moments.missing, balance=balance)
    return consistent(model.maximize(Counts(balance, patterns)))


def _recognised(moments: CentralMoments, tables: np.ndarray) -> np.ndarray:
    """Return for each class 1, or 0 if the LFs that have it among their answers hardly give it on its own rows.

    A spare answer, such as "can't tell", leaves a spare class, which the estimate fills with noise.
    """
    k = moments.schema.n_classes
    offers = moments.pairs.cast[:, :k] & ~moments.one_class[:, None]
    votes = np.einsum("jy,jvy->vy", offers, moments.tree.marginalize(tables)[:, 1:])
    accuracy = (votes.diagonal() + TINY) / (votes.sum(axis=0) + TINY)
    return np.interp(k * accuracy, _UNRECOGNISED, (0, 1)) if k > 2 else np.ones(k)


def tempered(params: Params, trust: float) -> Evidence:
    """Return the rule that predicts. Silences that the model does not explain would add up to outvote the votes."""
    evidence = Evidence.of(params)
    evidence.terms[params.tree.offsets[:-1]] *= trust + (1 - trust) * _LEAST_SILENCE
    return evidence
