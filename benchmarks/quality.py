"""Score pgmws's label models on real vote sets, and print the Markdown tables.

    python -m benchmarks.quality ../shared/data/votes --peers ../shared/bench/peer_scores.json
    python -m benchmarks.quality ../shared/data/votes --gold 40

The folder holds ``FAMILY/NAME.npz``, each with votes ``L``, gold labels ``y`` (-1 where unknown), the
number of classes ``k`` and a ``metric`` ("accuracy", or "f1" of class 1). A model is fitted to all rows
without gold, and scored on the rows that have a gold label and a vote. A tie earns its expected score.
"""

from __future__ import annotations

import argparse
import json
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pgmws import LabelModel, estimators

OURS = ("LabelModel", "MajorityVote", "EM", "Spectral", "IBCC", "EBCC", "Triplets", "InverseCovariance")
PEERS = {
    "majority": "Vote shares",
    "snorkel": "Snorkel",
    "hyperlm": "HyperLM",
    "dawid_skene": "crowd-kit DS",
    "ebcc": "EBCC (authors')",
    "bwa": "BWA",
    "supervised": "Supervised",
}
GOLD_DRAWS = 10

Score = tuple[float, float]  # the set's metric in percent, and the Brier score
Table = dict[str, dict[str, Score]]  # by set, then by method


@dataclass(frozen=True)
class VoteSet:
    """One file of the folder."""

    name: str
    L: np.ndarray
    y: np.ndarray
    k: int
    metric: str

    @property
    def scored(self) -> np.ndarray:
        return (self.y >= 0) & (self.L >= 0).any(axis=1)

    def score(self, proba: np.ndarray) -> Score:
        """Return the metric in percent and the Brier score of these probabilities."""
        proba, truth = proba[self.scored], np.eye(self.k)[self.y[self.scored]]
        best = np.isclose(proba, proba.max(axis=1, keepdims=True), rtol=0, atol=1e-9)
        guess = best / best.sum(axis=1, keepdims=True)
        right = (guess * truth).sum(axis=0)
        if self.metric == "f1":
            value = 2 * right[1] / (guess[:, 1].sum() + truth[:, 1].sum())
        else:
            value = right.sum() / len(truth)
        return 100 * float(value), float(np.square(proba - truth).sum() / len(truth))


def read_sets(folder: Path) -> dict[str, list[VoteSet]]:
    """Return the sets that have gold labels, as "Rules and models" and "Crowds"."""
    families: dict[str, list[VoteSet]] = {"Rules and models": [], "Crowds": []}
    for path in sorted(folder.glob("*/*.npz")):
        with np.load(path) as file:
            name = f"{path.parent.name}/{path.stem}"
            votes = VoteSet(name, file["L"], file["y"].astype(int), int(file["k"]), str(file["metric"]))
        if votes.scored.any():
            families["Crowds" if path.parent.name == "crowd" else "Rules and models"].append(votes)
    return {family: sets for family, sets in families.items() if sets}


def measure(votes: VoteSet, methods: Sequence[str]) -> dict[str, Score]:
    """Score each method at its defaults. One that refuses the set says why, and is left out."""
    scores = {}
    for method in methods:
        kind = LabelModel if method == "LabelModel" else getattr(estimators, method)
        try:
            scores[method] = votes.score(kind(n_classes=votes.k, random_state=0).fit_predict_proba(votes.L))
        except ValueError as error:
            print(f"{method} on {votes.name}: {error}", file=sys.stderr)
    return scores


def measure_gold(votes: VoteSet, n_gold: int) -> dict[str, Score]:
    """Score `LabelModel` with and without some gold rows, on the other rows, averaged over draws."""
    rng, known = np.random.default_rng(0), np.flatnonzero(votes.y >= 0)
    unaided, draws = LabelModel(votes.k).fit_predict_proba(votes.L), []
    for _ in range(GOLD_DRAWS):
        shown = np.isin(np.arange(len(votes.y)), rng.permutation(known)[: min(n_gold, len(known) // 2)])
        aided = LabelModel(votes.k).fit_predict_proba(votes.L, np.where(shown, votes.y, -1))
        rest = replace(votes, y=np.where(shown, -1, votes.y))
        draws.append([rest.score(unaided), rest.score(aided)])
    without, with_gold = map(tuple, np.mean(draws, axis=0))
    return {"No gold": without, f"{n_gold} gold rows": with_gold}


def markdown(title: str, table: Table) -> Iterator[str]:
    """Yield the table's lines. A method's means are left out unless it scored every set."""
    methods = list(dict.fromkeys(method for row in table.values() for method in row))

    def line(*cells: str) -> str:
        return "| " + " | ".join(cells) + " |"

    def mean(method: str, figure: int, digits: int) -> str:
        values = [row[method][figure] for row in table.values() if method in row]
        return f"{np.mean(values):.{digits}f}" if len(values) == len(table) else "–"

    yield line(title, *methods)
    yield line("---", *["---:"] * len(methods))
    for name, row in table.items():
        yield line(name, *(f"{row[method][0]:.1f}" if method in row else "–" for method in methods))
    yield line("**Mean score**", *(mean(method, 0, 2) for method in methods))
    yield line("**Mean Brier**", *(mean(method, 1, 3) for method in methods))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="the folder of vote sets")
    parser.add_argument("--peers", type=Path, help="a JSON file of other tools' scores, by set and tool")
    parser.add_argument("--methods", nargs="+", choices=OURS, default=OURS, metavar="NAME")
    parser.add_argument("--gold", type=int, metavar="N", help="measure what N gold rows add instead")
    options = parser.parse_args(arguments)
    if not (families := read_sets(options.folder)):
        parser.error(f"{options.folder} has no FAMILY/NAME.npz with gold labels")
    recorded = json.loads(options.peers.read_text()) if options.peers else {}
    for family, sets in families.items():
        table: Table = {}
        for votes in sets:
            with warnings.catch_warnings(action="ignore"):
                ours = measure_gold(votes, options.gold) if options.gold else measure(votes, options.methods)
            peers = recorded.get(votes.name, {})
            theirs = {PEERS[key]: (peers[key]["score"], peers[key]["brier"]) for key in PEERS if key in peers}
            table[votes.name] = ours | theirs
        print(*markdown(family, table), "", sep="\n")


if __name__ == "__main__":
    main()
