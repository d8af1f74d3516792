"""From a panel of language-model judges to a rate that can be reported, with its interval.

Six judges answered yes-or-no questions on the framing of news articles (Calderon, Reichart and Dror 2025).
People answered them all too, but we look at only 100 of their answers, as a small budget would allow.
The votes are downloaded on the first run.
"""

import numpy as np
import pandas as pd

from pgmws import LabelModel, datasets, inspection

N_GOLD, N_JUDGES = 100, 2


def main() -> pd.DataFrame:
    panel = datasets.load("models/alt_framing")
    L, people = panel.votes, panel.y
    print(f"The judges agree with a Krippendorff's alpha of {inspection.krippendorff_alpha(L):.2f}.\n")
    model = LabelModel().fit(L)

    # Judges share their biases, so no model of their votes can vouch for a rate. A random sample can.
    drawn = model.draw_rows(L, N_GOLD, random_state=1)
    gold = np.full(len(L), -1)
    gold[drawn.index] = people[drawn.index]  # in real use, send these rows out to be labelled
    shares = model.class_shares(L, gold, weights=drawn)

    # One draw in twenty gives an interval that misses; try other seeds.
    shares["judges alone"] = model.predict_proba(L).mean(axis=0)
    shares["all people's answers"] = np.bincount(people[people >= 0]) / (people >= 0).sum()
    print(f"The share of each answer, with its 95% interval from {N_GOLD} gold labels:")
    print(shares.round(3), end="\n\n")

    # The same labels teach the model which judges to believe, and so which are worth paying next time.
    taught = LabelModel().fit(L, gold)
    print(taught.source_values(L, gold).round(3), end="\n\n")
    kept = taught.best_subset(L, budget=N_JUDGES, y=gold)
    print(f"{' and '.join(map(str, kept.lfs))} keep {kept.retained:.0%} of the panel's value.")
    return shares


if __name__ == "__main__":
    main()
