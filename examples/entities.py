"""People, places and companies in short news items, from span LFs and SequenceLabelModel.

The items are made up here from templates, so the true spans are known and nothing is downloaded.
"""

import random
import re
from collections.abc import Iterator

import pandas as pd

from pgmws import SequenceLabelModel
from pgmws.labeling import Document, Span, apply_span_lfs, entity_lf, gazetteer_lf, pattern_lf
from pgmws.sequence import score_sources, score_spans

FIRST_NAMES = ["Ada", "Omar", "Mei", "Florence", "Tomas", "Victoria", "Kofi", "Ingrid"]
SURNAMES = ["Okafor", "Lindqvist", "Tanaka", "Lincoln", "Silva", "Haddad"]
CITIES = ["Oslo", "New York", "Florence", "Lincoln", "Cape Town", "Victoria", "Lima", "Porto Alegre"]
TRADES = ["Steel", "Bank", "Airways", "Foods", "Shipping"]
TEMPLATES = [
    "{PER} said that {ORG} will open an office in {LOC}.",
    "Shares of {ORG} fell on Monday, as Dr. {PER} left for {LOC}.",
    "In {LOC}, {PER} was named head of {ORG}.",
    "Storms closed the port of {LOC} in March, {PER} said.",
    "{ORG} has hired {PER} from {ORG}.",
]


def news_item(rng: random.Random) -> Document:
    text, mentions = "", []
    for part in re.split(r"\{(\w+)\}", rng.choice(TEMPLATES)):
        names = {
            "PER": f"{rng.choice(FIRST_NAMES)} {rng.choice(SURNAMES)}",
            "LOC": rng.choice(CITIES),
            "ORG": f"{rng.choice(CITIES + SURNAMES)} {rng.choice(TRADES)}",
        }
        if part in names:
            mentions.append((len(text), len(text) + len(names[part]), part))
        text += names.get(part, part)
    return Document(text, mentions)


def first_name(document: Document) -> Iterator[Span]:
    """Any function that gives spans is a span LF. This one takes a known first name and the next word."""
    for match in re.finditer(rf"\b({'|'.join(FIRST_NAMES[:6])}) [A-Z]\w+", document.text):
        yield Span(document, *match.span(), "PER")


# None is right alone: a city's name may be part of a person's or a company's, and March is no place.
LFS = [
    gazetteer_lf({"LOC": CITIES[:6]}, name="cities"),
    first_name,
    pattern_lf(r"(Dr\.|hired) (?P<span>[A-Z]\w+ [A-Z]\w+)", "PER", name="title"),
    pattern_lf(r"[A-Z]\w+ [A-Z]\w+(?= said| was named)", "PER", name="speaker"),
    pattern_lf(rf"([A-Z]\w+ )+({'|'.join(TRADES[:4])})", "ORG", name="trade"),
    pattern_lf(r"(Shares of|head of|from) (?P<span>[A-Z]\w+( [A-Z]\w+)+)", "ORG", name="business"),
    pattern_lf(r"\b([Ii]n|for|port of) (?P<span>[A-Z]\w+( [A-Z]\w+)*)", "LOC", name="preposition"),
]


def main() -> pd.Series:
    rng = random.Random(0)
    documents = [news_item(rng) for _ in range(500)]
    data = apply_span_lfs(LFS, documents, gold=entity_lf())  # the fit never reads the gold
    model = SequenceLabelModel().fit(data)

    print(documents[0].text, model.predict_spans(data).query("sequence == 0").round(2).to_string(), sep="\n")
    print("\nThe sources, as the model sees them:", model.summary().round(2).to_string(), sep="\n")
    scores = score_spans(data.gold, model.predict(data), data.lengths)
    print("\nThe model, against the true spans:", scores.round(2).to_string(), sep="\n")

    f1 = pd.Series(
        {"best LF": score_sources(data.gold, data)["f1"].max(), "label model": scores.loc["all", "f1"]}
    )
    print("\nSpan F1:", f1.round(2).to_string(), sep="\n")
    return f1


if __name__ == "__main__":
    main()
