from dataclasses import replace
from itertools import product

import networkx as nx
import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

from pgmws import as_votes, synthetic
from pgmws.data.sources import as_source
from pgmws.graph import CliqueTree
from pgmws.model.edges import KINDS
from pgmws.structure import PseudoLikelihood, edge_scores
from pgmws.structure.conditionals import Conditionals, evidence_of_others
from pgmws.structure.score_test import settled_residuals
from pgmws.structure.survey import take_survey
from pgmws.structure.working_set import PenalisedLoss, Weights

FACTORS = {
    "similar": lambda a, b, y: a == b,
    "fixing": lambda a, b, y: int(a not in (-1, y) and b == y) - (a == -1 and b != -1),
    "reinforcing": lambda a, b, y: int(a == b == y) - (a == -1 and b != -1),
    "exclusive": lambda a, b, y: -(a != -1 and b != -1),
}


def penalised_loss(L, kinds):
    survey = take_survey(as_source(L))
    return PenalisedLoss(survey.source, settled_residuals(survey, 0.1), kinds, 3.0)


@pytest.mark.parametrize("kinds", [KINDS[:1], KINDS])
def test_loss_is_that_of_the_enumerated_joint(kinds):
    rng, k, lfs = np.random.default_rng(0), 3, np.array([0, 1, 2])
    votes = replace(as_votes(rng.integers(-1, k, (20, 4)), k), weights=rng.uniform(0.5, 2, 20))
    classes, own = rng.normal(size=k), rng.normal(size=(4, k + 1, k))
    own[3] -= logsumexp(own[3], axis=0)
    pairs = rng.normal(size=(len(kinds), 3, 3)) * (1 - np.eye(3))
    joint = np.zeros((k + 1,) * 4)
    for *row, y in product(*[range(-1, k)] * 4, range(k)):
        states = tuple(np.add(row, 1))
        energy = classes[y] + own[range(4), states, y].sum()
        energy += sum(w * FACTORS[kinds[f]](row[a], row[b], y) for (f, a, b), w in np.ndenumerate(pairs))
        joint[states] += np.exp(energy)
    log_conditionals = sum(np.log(joint / joint.sum(axis=j, keepdims=True)) for j in range(4))
    others = evidence_of_others(CliqueTree.from_graph(None, votes.schema), own, lfs)
    loss = Conditionals(votes.schema, lfs, others, kinds, classes, own[:3], pairs).gradient(votes).loss
    # The block of other LFs is scored up to a constant for each row.
    constant = own[3][votes.matrix[:, 3] + 1].max(axis=1)
    assert loss == pytest.approx(
        -(log_conditionals[tuple(votes.matrix.T + 1)] - constant) @ votes.weights, rel=1e-5
    )


@pytest.mark.parametrize("kinds", [KINDS[:1], KINDS])
@pytest.mark.parametrize("field", ["classes", "own", "pairs"])
@pytest.mark.parametrize("many_states", [2, 32], ids=["sparse products", "dense products"])
def test_gradient_matches_finite_differences(kinds, field, many_states, monkeypatch):
    monkeypatch.setattr("pgmws.structure.conditionals._MANY_STATES", many_states)
    rng, lfs = np.random.default_rng(0), np.arange(4)
    loss = penalised_loss(synthetic.independent(300, 6, n_classes=3, random_state=0).L, kinds)
    among = np.pad(1 - np.eye(4), (0, 2))

    def draw():
        return Weights(
            rng.normal(size=3), rng.normal(size=(6, 4, 3)), rng.normal(size=(len(kinds), 6, 6)) * among
        )

    at, direction = Weights(*(part / 3 for part in draw())), getattr(draw(), field)
    up, down = (
        loss.gradient(at._replace(**{field: getattr(at, field) + h * direction}), lfs) for h in (3e-3, -3e-3)
    )
    gradient = getattr(loss.gradient(at, lfs), field)
    slope = np.vdot(gradient, direction[tuple(map(slice, gradient.shape))])
    assert (up.loss - down.loss) / 6e-3 == pytest.approx(slope, rel=5e-3, abs=0.05)


def test_solution_meets_the_optimality_conditions():
    loss = penalised_loss(synthetic.cliques(5_000, 12, random_state=0).L, KINDS[:1])
    weights, charged, *_ = loss.solve(500)
    lfs = np.flatnonzero(weights.own.any(axis=(1, 2)))
    errors, active = np.sqrt(loss.residuals.variance), weights.pairs[0] != 0
    within = loss.gradient(weights, lfs).pairs[0][active[np.ix_(lfs, lfs)]]
    assert active.sum() >= 4
    assert (np.abs(within + (np.sign(weights.pairs) * charged)[0][active]) < 0.3 * errors[active]).all()
    beyond = np.abs(loss.gradient(weights, np.arange(12)).pairs[0]) - charged[0]
    assert (beyond < 0.3 * errors)[np.triu(~active, 1)].all()


def test_recovers_the_weak_pairs_of_bachs_setting():
    draws = [
        synthetic.factor_graph(4_828, 25, sizes=(2, 2), accuracy=1.0, strength=0.25, random_state=seed)
        for seed in range(20)
    ]
    assert sum(edge_scores(PseudoLikelihood().fit(p.L).graph_, p.graph).exact for p in draws) >= 17


@pytest.mark.parametrize("family", [synthetic.chain, synthetic.star, synthetic.tree])
def test_does_not_fill_in_paths(family):
    planted = family(10_000, 16, strength=1.5, random_state=0)
    assert edge_scores(PseudoLikelihood().fit(planted.L).graph_, planted.graph).exact


@pytest.mark.parametrize("n_classes", [2, 3])
def test_selects_the_kind_and_the_direction(n_classes):
    true = nx.Graph()
    true.add_edge(0, 1, kind="similar")
    true.add_edge(2, 3, kind="fixing", first=3)
    true.add_edge(4, 5, kind="fixing", first=4)
    true.add_edge(6, 7, kind="reinforcing", first=7)
    true.add_edge(8, 9, kind="exclusive")
    L = synthetic.factor_graph(20_000, 16, graph=true, accuracy=0.5, n_classes=n_classes, random_state=0).L
    found = PseudoLikelihood(typed=True).fit(L).graph_
    for _, _, data in found.edges(data=True):
        del data["weight"]
    assert nx.utils.edges_equal(found.edges(data=True), true.edges(data=True))


def test_warns_when_it_runs_out_of_passes():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        PseudoLikelihood(max_iter=2).fit(synthetic.star(3_000, 12, random_state=0).L)
