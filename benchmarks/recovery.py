"""Measure how well the structure learners recover planted graphs, and print the Markdown tables.

    python -m benchmarks.recovery ../shared/data/votes

The folder holds ``models/llm_judge_trecdl.npz``: votes ``L``, and ``columns`` that name each judge as
``TEAM-variant``. Without the folder, only the planted graphs are measured.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import joblib
import networkx as nx
import numpy as np

from pgmws import synthetic
from pgmws.structure import PseudoLikelihood, RobustPCA, ScoreTest, edge_scores, learn_graph

Learn = Callable[[np.ndarray], nx.Graph]
Draw = Callable[..., synthetic.Planted]

LEARNERS: dict[str, Learn] = {
    "`RobustPCA`": lambda L: RobustPCA().fit(L).graph_,
    "`PseudoLikelihood`": lambda L: PseudoLikelihood().fit(L).graph_,
    "`ScoreTest`": lambda L: ScoreTest().fit(L).graph_,
    "`learn_graph`": learn_graph,
}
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
STRONGEST = (10, 20, 40)


def score_draw(draw: Draw, seed: int) -> list[tuple[float, bool]]:
    """Return each learner's edge F1 on one draw, and whether its graph is exact."""
    planted = draw(random_state=seed)
    scores = (edge_scores(learn(planted.L), planted.graph) for learn in LEARNERS.values())
    return [(score.f1, score.exact) for score in scores]


def planted_table(seeds: Sequence[int], n_jobs: int) -> str:
    """Return the mean edge F1, and the share of draws with the exact graph, for each setting and learner."""
    rows = []
    for name, draw in SETTINGS.items():
        scores = joblib.Parallel(n_jobs)(joblib.delayed(score_draw)(draw, seed) for seed in seeds)
        rows.append([name, *(f"{f1:.2f} ({exact:.0%})" for f1, exact in np.mean(scores, axis=0))])
    return markdown(["Planted graph", *LEARNERS], rows)


def judges_table(folder: Path) -> str:
    """Return how many of each learner's strongest edges join two judges that one team built."""
    with np.load(folder / "models" / "llm_judge_trecdl.npz") as data:
        L, teams = data["L"], [name.split("-")[0] for name in data["columns"]]
    rows = []
    for name, learn in LEARNERS.items():
        edges = sorted(learn(L).edges(data="weight"), key=lambda edge: -edge[2])
        same_team = [teams[a] == teams[b] for a, b, _ in edges]
        rows.append(
            [name, *(str(sum(same_team[:n])) for n in STRONGEST), f"{sum(same_team)} of {len(edges)}"]
        )
    chance = np.mean([a == b for a, b in combinations(teams, 2)])
    rows.append(["Chance", *(f"{n * chance:.1f}" for n in STRONGEST), f"{chance:.0%}"])
    return markdown(["Same team among", *(f"the {n} strongest" for n in STRONGEST), "all edges"], rows)


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", help="the real vote sets")
    parser.add_argument("--draws", type=int, default=50, help="of each planted graph")
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if options.folder:
        print(judges_table(options.folder), end="\n\n")
    print(planted_table(range(options.first_seed, options.first_seed + options.draws), options.jobs))


if __name__ == "__main__":
    main()
