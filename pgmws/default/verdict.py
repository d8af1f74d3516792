"""How far the default model believes its own fit, and how it says so."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import networkx as nx
import numpy as np

from pgmws.data.votes import Votes
from pgmws.default.roster import Roster
from pgmws.default.trust import TETHER_SHARED
from pgmws.model.fit import check_array

HEAT = 0.9  # for each vote of a panel that nothing vouches for; rules, which differ more, have half
# Real accuracies miss a refuted fit's by as much as this many labelled votes would miss them.
PANEL_WORTH, RULE_WORTH = 8.0, 1.5
_GOLD_VOTES_TO_RANK = 30  # for each LF, which give its accuracy to within about 0.15


@dataclass(frozen=True, eq=False)
class Verdict:
    """What the default model concluded about its fit.

    Attributes
    ----------
    trust : float
        The latent class model's share of the log odds. A weighted vote has the rest.
    heat : float
        A row's log odds are divided by one plus this for each of its votes.
    bias : float
        The error of an estimated share p that no unlabelled rows remove, as a variance over p (1 - p).
    exponents : ndarray of shape (m,)
        The power of each LF's likelihood.
    silence_powers : ndarray of shape (m,)
        How far it is evidence that each LF votes or not.
    ranks_lfs : bool
        Whether the votes or the gold rows can tell which LFs are better.
    """

    trust: float
    heat: float
    bias: float
    exponents: np.ndarray
    silence_powers: np.ndarray
    ranks_lfs: bool

    @classmethod
    def of(
        cls,
        roster: Roster,
        trust: float,
        tether: float,
        shared: float,
        silence_powers: np.ndarray,
        gold: Votes | None,
    ) -> Verdict:
        heat = HEAT * ((1 - trust) / (1 + roster.ruleness) + trust * tether)
        if_refuted = np.interp(roster.ruleness, (0, 1), (1 / PANEL_WORTH, 1 / RULE_WORTH))
        bias = (1 - trust) * if_refuted + trust * shared / (shared + TETHER_SHARED) / PANEL_WORTH
        n_gold_votes = 0 if gold is None else gold.row_weights[gold.entries()[0]].sum()
        by_gold = n_gold_votes >= min(_GOLD_VOTES_TO_RANK * roster.is_live.sum(), 0.99 * roster.n_votes.sum())
        return cls(
            trust, float(heat), float(bias), roster.powers, silence_powers, bool(trust > 0.5 or by_gold)
        )

    def check(self) -> None:
        check_array(np.array([self.trust, self.heat, self.bias]), (3,), 0, 1)

    def notes(self, roster: Roster, graph: nx.Graph) -> Iterator[str]:
        if self.trust >= 0.995:
            yield "The fitted model predicts alone: the way in which the LFs agree gives no reason to prefer a vote."
        else:
            yield (
                f"The votes do not show that the label alone explains how the LFs agree, so the fitted model "
                f"has {self.trust:.0%} of the say and a weighted vote the rest."
            )
        if not self.ranks_lfs:
            yield (
                "The votes cannot rank these LFs: their accuracies only say how each agrees with the rest. "
                "To rank them, give gold labels for some rows."
            )
        if self.heat >= 0.01:
            yield (
                "Votes on a row are taken to share errors: its log odds are divided by one plus "
                f"{self.heat:.2f} for each vote."
            )
        sharing = (roster.schema.names[j] for j in np.flatnonzero(roster.powers < 0.95))
        if n_sharing := sum(graph.degree[name] > 0 for name in sharing):
            yield f"{n_sharing} LF(s) repeat others and share their weight with them."
        if n_idle := np.count_nonzero(~roster.is_live):
            yield f"{n_idle} LF(s) do the same on every row and have no effect."
        if n_unchecked := np.count_nonzero(np.delete(roster.is_live, roster.compared)):
            yield f"The {n_unchecked} least active LF(s) were not checked for dependence."
