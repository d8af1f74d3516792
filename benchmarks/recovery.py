"""Measure the structure learners on planted graphs and on real votes, and write the tables as CSV files.

    python -m benchmarks.recovery FOLDER... -o benchmarks/results

The folders hold vote sets as for `benchmarks.quality`. Without any, only the planted graphs are measured.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import joblib
import networkx as nx
import numpy as np
import pandas as pd

from benchmarks.quality import VoteSet, read_sets
from pgmws import synthetic
from pgmws.estimators import EM
from pgmws.structure import (
    ChowLiu,
    GraphicalLasso,
    PseudoLikelihood,
    RobustPCA,
    ScoreTest,
    average_precision,
    edge_scores,
    learn_graph,
)

Draw = Callable[..., synthetic.Planted]
Row = dict[str, object]

OURS = ("RobustPCA", "PseudoLikelihood", "ScoreTest", "learn_graph")
LEARNERS = {kind.__name__: kind for kind in (RobustPCA, PseudoLikelihood, ScoreTest, GraphicalLasso, ChowLiu)}
SIZES = (2, 2, 3, 4)
SETTINGS: dict[str, Draw] = {
    "Cliques, 10,000 × 50": partial(synthetic.factor_graph, 10_000, 50, sizes=SIZES),
    "Cliques, 1,000 × 25": partial(synthetic.factor_graph, 1_000, 25, sizes=SIZES),
    "No edges, 5,000 × 25": partial(synthetic.factor_graph, 5_000, 25),
    "No edges, 5,000 × 6": partial(synthetic.factor_graph, 5_000, 6),
    "Bach's two weak pairs, 4,828 × 25": partial(
        synthetic.factor_graph, 4_828, 25, sizes=(2, 2), accuracy=1.0, strength=0.25
    ),
    "A clique of 8, 10,000 × 20": partial(synthetic.factor_graph, 10_000, 20, sizes=(8,), strength=0.5),
    "Chain of 10": partial(synthetic.chain, 10_000, 20),
    "Chain of 10, strength 2": partial(synthetic.chain, 10_000, 20, strength=2.0),
    "Star of 10": partial(synthetic.star, 10_000, 20),
    "Star of 10, strength 2": partial(synthetic.star, 10_000, 20, strength=2.0),
    "Cliques, four classes": partial(synthetic.cliques, 10_000, 20, sizes=SIZES, n_classes=4),
    "Cliques, one-class LFs": partial(synthetic.cliques, 10_000, 20, sizes=SIZES, one_class=1.0),
    "Cliques, 90/10 balance": partial(synthetic.cliques, 10_000, 20, sizes=SIZES, class_balance=(0.9, 0.1)),
}
COPIED_ROWS, COPIED_SHARE = 10_000, 0.9


def learn(name: str, L: np.ndarray) -> tuple[nx.Graph, object]:
    """Return a learner's graph at its defaults, and its pair scores."""
    with warnings.catch_warnings(action="ignore"):
        found = learn_graph(L) if name == "learn_graph" else LEARNERS[name]().fit(L)
    return getattr(found, "graph_", found), found


def planted_rows(setting: str, seed: int) -> list[Row]:
    """Score every learner on one draw."""
    planted, rows = SETTINGS[setting](random_state=seed), []
    for name in (*LEARNERS, "learn_graph"):
        graph, scores = learn(name, planted.L)
        found = edge_scores(graph, planted.graph)
        area = average_precision(scores, planted.graph) if planted.graph.edges else np.nan
        rows.append(
            {
                "graph": setting,
                "learner": name,
                "f1": found.f1,
                "exact": found.exact,
                "average_precision": area,
            }
        )
    return rows


def real_row(votes: VoteSet, seeds: Sequence[int]) -> Row:
    """Return what the learned graph gains EM, and how often each learner joins planted near copies."""
    with warnings.catch_warnings(action="ignore"):
        models = [EM(votes.k, graph=graph).fit(votes.L) for graph in (None, "auto")]
    alone, linked = (votes.score(model.predict_proba(votes.L))[0] for model in models)
    row: Row = {"set": votes.name, "em": alone, "gain": linked - alone, "edges": len(models[1].graph_.edges)}
    draws = [with_near_copies(votes.L, np.random.default_rng(seed)) for seed in seeds]
    for name in OURS[-1:] if votes.name.startswith("crowd") else OURS:
        row[f"joined by {name}"] = np.mean(
            [nx.is_connected(learn(name, L)[0].subgraph(group)) for L, group in draws]
        )
    return row


def with_near_copies(L: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, list[int]]:
    """Add 2 to 5 copies of one LF, drawn by its activity, and return the group. A tenth of each copy is shuffled."""
    L, m = rng.permutation(L)[:COPIED_ROWS], L.shape[1]
    original = int(rng.choice(np.nonzero(L >= 0)[1]))
    copies = np.tile(L[:, [original]], rng.integers(2, 6))
    copies = np.where(rng.random(copies.shape) < COPIED_SHARE, copies, rng.permuted(copies, axis=0))
    return np.hstack([L, copies]), [original, *range(m, m + copies.shape[1])]


def team_rows(path: Path) -> Iterator[Row]:
    """Count each learner's strongest edges that join two judges of one team. Judges are named TEAM-variant."""
    with np.load(path) as data:
        L, teams = data["L"], [name.split("-")[0] for name in data["columns"]]
    chance = np.mean([a == b for a, b in combinations(teams, 2)])
    for name in OURS:
        edges = sorted(learn(name, L)[0].edges(data="weight"), key=lambda edge: -edge[2])
        same = [teams[a] == teams[b] for a, b, _ in edges]
        yield {
            "learner": name,
            "of_strongest_20": sum(same[:20]),
            "of_all": sum(same),
            "edges": len(same),
            "chance": chance,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="*", help="the real vote sets")
    parser.add_argument("-o", "--output", type=Path, help="the folder for the CSV files")
    parser.add_argument("--draws", type=int, default=50, help="of each planted graph")
    parser.add_argument("--copies", type=int, default=5, help="draws of near copies in each real set")
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    run, seeds = joblib.Parallel(options.jobs), range(options.first_seed, 2**31)
    draws = run(
        joblib.delayed(planted_rows)(name, seed) for name in SETTINGS for seed in seeds[: options.draws]
    )
    planted = pd.DataFrame(row for rows in draws for row in rows)
    tables = {"planted": planted.groupby(["graph", "learner"], sort=False, as_index=False).mean()}
    if sets := [
        votes for folder in options.folders for family in read_sets(folder).values() for votes in family
    ]:
        tables["real"] = pd.DataFrame(
            run(joblib.delayed(real_row)(votes, seeds[: options.copies]) for votes in sets)
        )
    for path in (path for folder in options.folders for path in folder.glob("models/llm_judge_trecdl.npz")):
        tables["teams"] = pd.DataFrame(team_rows(path))
    for name, table in tables.items():
        print(table.round(2).to_string(index=False), end="\n\n")
        if options.output:
            table.round(2).to_csv(options.output / f"structure-{name}.csv", index=False)


if __name__ == "__main__":
    main()
