"""Choosing the default model from the votes, and saying what was chosen."""

from __future__ import annotations

from collections.abc import Iterator

import networkx as nx
import numpy as np

from pgmws.model.fit import Fit, Problem
from pgmws.selection.census import RULE_SET_SHARE
from pgmws.selection.dependence import exponents
from pgmws.selection.gate import closed_share, gate_members
from pgmws.selection.hedge import Hedge, hedge
from pgmws.selection.hints import Hints
from pgmws.selection.latent import FINAL_TOLERANCE
from pgmws.selection.trial import MAX_CLUSTERING, MIN_SOURCES, Study, Trial


def select_model(problem: Problem, hints: Hints) -> Fit:
    """Return the default model for these votes.

    A latent class model is fitted, with dependent LFs sharing their weight, and tested against the
    votes. If it passes, it predicts. If not, a more cautious fit is blended with a weighted vote.

    Parameters
    ----------
    problem : Problem
    hints : Hints

    Returns
    -------
    Fit
        Its details are "fits_votes" (whether the model passed), "trust" (the fitted model's share of
        the prediction), "temperature" (what its log odds are divided by), and for each LF "exponents"
        (below 1 where it shares its weight) and "informative_silence". With closed rows, which `params`
        does not describe, "gate_misfit" is the share of the correlation that is left unexplained.
    """
    plain = Study.begin(problem, hints)
    study = plain.tabulated() if plain.stated.any() else plain
    trial = study.best_trial()
    if study is not plain and not trial.passed:  # a wrong model's clique tables only add to its errors
        study, trial = plain, plain.best_trial()
    if trial.passed:
        trial = trial._replace(solution=trial.model.finish(problem.source, trial.solution))
        chosen, dependence = Hedge(trial.solution.params, trial.solution.evidence, 1.0, 1.0), trial.dependence
    else:
        chosen, dependence = hedge(study, trial), study.copies
    details = {
        "fits_votes": trial.passed,
        "gate_misfit": trial.misfit.share if closed_share(trial.solution.mixture) else None,
        "trust": chosen.trust,
        "temperature": chosen.temperature,
        "exponents": exponents(study.pairs, dependence),
        "informative_silence": trial.model.selective & (chosen.trust > 0),
    }
    notes = tuple(_notes(study, trial, chosen, dependence))
    return Fit(chosen.params, chosen.evidence, _graph(study, dependence), study.census.counts, notes, details)


def _graph(study: Study, dependence: np.ndarray) -> nx.Graph:
    graph, names = study.problem.graph.copy(), study.pairs.names
    edges = zip(*np.nonzero(np.triu((dependence != 0) & (study.stated == 0))), strict=True)
    graph.add_weighted_edges_from(
        (names[a], names[b], float(dependence[a, b] + dependence[b, a]) / 2) for a, b in edges
    )
    return graph


def _notes(study: Study, trial: Trial, chosen: Hedge, dependence: np.ndarray) -> Iterator[str]:
    census = study.census
    if trial.passed:
        yield "The fitted model is consistent with how the LFs agree, so it predicts as it is."
    elif not chosen.trust:
        yield (
            f"{_objection(study, trial)}, so a weighted vote predicts. Accuracies and the class balance "
            "are counted against that vote, and are rough."
        )
    else:
        yield (
            f"{_objection(study, trial)}, so the fitted model has {chosen.trust:.0%} of the say beside a "
            f"weighted vote, and its log odds are divided by {chosen.temperature:.1f}."
        )
    if closed := closed_share(trial.solution.mixture):
        yield (
            f"About {closed:.0%} of the rows are taken as closed to {gate_members(trial.solution.mixture).sum()} "
            "LFs, which are silent there whatever the class."
        )
    if trial.passed and trial.solution.distance > FINAL_TOLERANCE:
        yield "The votes determine the estimates only loosely: EM was still moving when it stopped."
    if chosen.trust:
        yield f"Abstentions are evidence for {trial.model.selective.sum()} of {census.schema.n_lfs} LFs."
    if n_dependent := dependence.any(axis=1).sum():
        yield f"{n_dependent} LFs repeat others and share their weight with them; graph_ has the pairs."
    if n_idle := study.problem.graph.number_of_edges() - np.count_nonzero(study.stated) // 2:
        yield f"{n_idle} of the given edge(s) have no effect, because the votes show no dependence there."
    if n_inert := census.inert.sum():
        yield f"{n_inert} LF(s) do the same on every row and have no effect."
    if n_unchecked := np.count_nonzero(~census.inert) - len(study.pairs.lfs):
        yield f"The {n_unchecked} least active LF(s) were not checked for dependence."


def _objection(study: Study, trial: Trial) -> str:
    if trial.contradicted:
        return "The gold rows contradict the model that fits the votes"
    if trial.model.exponents.sum() <= MIN_SOURCES:
        return "Fewer than three LFs are independent of each other"
    if study.rule_share >= RULE_SET_SHARE:
        return "The votes do not show that the label alone decides which rules fire together"
    if trial.clustering >= MAX_CLUSTERING:
        return "Errors cluster on some rows more than independent LFs would allow"
    return "The LFs agree in ways that the label does not explain"
