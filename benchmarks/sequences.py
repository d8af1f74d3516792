"""Span F1 of SequenceLabelModel, untuned, beside the token-wise vote.

    python -m benchmarks.sequences FOLDER [-o benchmarks/results/sequences.csv]

Each npz file in the folder has `L` (tokens x sources, -1 where a worker saw nothing) and `y` as positions in
`tags`, and each sequence's `lengths` and `split`. The fit sees the votes of every split, and no gold or text;
the score is on the last split.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from pgmws import SequenceLabelModel
from pgmws.sequence import score_spans


def token_vote(L: np.ndarray, n_tags: int) -> np.ndarray:
    """Return each token's most common tag, ties falling at random. Among rules, any other tag beats O."""
    counts = np.column_stack([np.count_nonzero(tag == L, axis=1) for tag in range(n_tags)]).astype(float)
    are_rules = (L >= 0).all()
    counts[:, 0] = 0.5 if are_rules else np.maximum(counts[:, 0], 0.5)
    return (counts + np.random.default_rng(0).uniform(0, 0.1, counts.shape)).argmax(axis=1)


def measure(path: Path) -> dict[str, float]:
    with np.load(path) as data:
        L, y, lengths, split = data["L"], data["y"], data["lengths"], data["split"]
        names = np.array([*data["tags"].tolist(), None], object)
    gold = np.where(np.repeat(split == split.max(), lengths), names[y], np.array(None))
    predicted = SequenceLabelModel().fit(names[L], lengths).predict(names[L], lengths)
    vote, model = (
        100 * score_spans(gold, tags, lengths).loc["all"]
        for tags in (names[token_vote(L, len(names) - 1)], predicted)
    )
    scores = {name: model[name] for name in ("f1", "precision", "recall")}
    return {"tokens": len(L), "sources": L.shape[1], "vote_f1": vote["f1"], **scores}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("-o", "--output", type=Path)
    arguments = parser.parse_args()
    if not (paths := sorted(arguments.folder.glob("*.npz"))):
        parser.error(f"{arguments.folder} has no npz files")
    table = pd.DataFrame(map(measure, paths), pd.Index([path.stem for path in paths], name="set"))
    print(table.round(1).to_string())
    print(f"Mean F1 {table['f1'].mean():.1f}, and {table['vote_f1'].mean():.1f} for the vote.")
    if arguments.output:
        table.round(1).to_csv(arguments.output)


if __name__ == "__main__":
    main()
