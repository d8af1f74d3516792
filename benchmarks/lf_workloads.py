"""Workloads for timing LFs: the same rules as plain functions and as declarative LFs.

The plain functions are written as a Snorkel user writes them, and this module imports pgmws only to
build their twins, so Snorkel's environment can run them::

    workload = WORKLOADS["comments"]()
    PandasLFApplier([LabelingFunction(name, f) for name, f in workload.plain.items()]).apply(workload.frame)
    apply_lfs(workload.plain, workload.frame)
    apply_lfs(workload.declarative(), workload.frame)
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

N_ROWS = 50_000
ABSTAIN = -1

_FILLER = """the a I you this it is and to of in that was so for on just all video views people still like
    Love best Great time year old new good really LOL watching here music billion who why when what never
    always voice dance world amazing remember everyone"""
_CUES = (
    "my My subscribe SUBSCRIBE http://example.org/v please plz song Song check Check out channel free money"
)
_EMOJI = "\N{GRINNING FACE} \N{HEAVY BLACK HEART} caf\N{LATIN SMALL LETTER E WITH ACUTE}"


@dataclass(frozen=True)
class Workload:
    """Rows, LFs by name, and a function that builds declarative LFs with the same votes."""

    frame: pd.DataFrame
    plain: dict[str, Callable[[Any], int]]
    declarative: Callable[[], list[Any]]


@dataclass(frozen=True)
class _Rule:
    plain: Callable[[Any], int]
    twin: Callable[[Any], Any]  # from the module pgmws.labeling to the declarative LF


def comments(n_rows: int = N_ROWS, seed: int = 0) -> Workload:
    """Return 12 spam rules, mostly on text, for comments of about 90 characters, some beyond ASCII."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "text": _texts(rng, n_rows, mean_words=17),
            "author": [f"user{i}" for i in rng.integers(5_000, size=n_rows)],
            "likes": rng.geometric(0.2, n_rows) - 1,
            "account_days": rng.exponential(400, n_rows),
        }
    )
    rules = {
        "my": _keywords(["my"], 1),
        "subscribe": _keywords(["subscribe"], 1),
        "link": _keywords(["http"], 1),
        "please": _keywords(["please", "plz"], 1),
        "money": _keywords(["free", "money"], 1),
        "channel": _keywords(["channel"], 1),
        "song": _keywords(["song"], 0),
        "views": _keywords(["views", "billion"], 0),
        "check_out": _pattern(r"check.*out", 1),
        "liked": _Rule(
            lambda x: 0 if x.likes > 10 else ABSTAIN, lambda lab: lab.threshold_lf("likes", 0, above=10)
        ),
        "new_account": _Rule(
            lambda x: 1 if x.account_days < 30 else ABSTAIN,
            lambda lab: lab.threshold_lf("account_days", 1, below=30),
        ),
        "known_author": _authors({f"user{i}": i % 2 for i in range(0, 5_000, 7)}),
    }
    return _workload(frame, rules)


def payments(n_rows: int = N_ROWS, seed: int = 0) -> Workload:
    """Return 10 fraud rules, mostly thresholds and lookups, for a table with a short memo."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "text": _texts(rng, n_rows, mean_words=5),
            "author": [f"user{i}" for i in rng.integers(5_000, size=n_rows)],
            "amount": rng.lognormal(3.5, 1.2, n_rows),
            "hour": rng.integers(24, size=n_rows),
            "attempts": rng.geometric(0.7, n_rows),
            "merchant": rng.integers(800, size=n_rows),
        }
    )
    trusted = set(range(0, 800, 5))
    rules = {
        "large": _Rule(
            lambda x: 1 if x.amount > 300 else ABSTAIN, lambda lab: lab.threshold_lf("amount", 1, above=300)
        ),
        "everyday": _Rule(
            lambda x: 0 if 5 <= x.amount < 30 else ABSTAIN,
            lambda lab: lab.threshold_lf("amount", 0, at_least=5, below=30),
        ),
        "night": _Rule(
            lambda x: 1 if x.hour < 5 else ABSTAIN, lambda lab: lab.threshold_lf("hour", 1, below=5)
        ),
        "office_hours": _Rule(
            lambda x: 0 if 9 <= x.hour <= 17 else ABSTAIN,
            lambda lab: lab.threshold_lf("hour", 0, at_least=9, at_most=17),
        ),
        "retried": _Rule(
            lambda x: 1 if x.attempts >= 3 else ABSTAIN,
            lambda lab: lab.threshold_lf("attempts", 1, at_least=3),
        ),
        "trusted_merchant": _Rule(
            lambda x: 0 if x.merchant in trusted else ABSTAIN,
            lambda lab: lab.lookup_lf("merchant", trusted, 0),
        ),
        "known_payer": _authors({f"user{i}": int(i % 3 == 0) for i in range(0, 5_000, 4)}),
        "link": _pattern(r"https?://", 1),
        "bait": _keywords(["free", "money"], 1),
        "music": _keywords(["music"], 0),
    }
    return _workload(frame, rules)


WORKLOADS = {"comments": comments, "payments": payments}


def _workload(frame: pd.DataFrame, rules: dict[str, _Rule]) -> Workload:
    def declarative() -> list[Any]:
        from pgmws import labeling

        lfs = [rule.twin(labeling) for rule in rules.values()]
        for lf, name in zip(lfs, rules, strict=True):
            lf.name = name
        return lfs

    return Workload(frame, {name: rule.plain for name, rule in rules.items()}, declarative)


def _texts(rng: np.random.Generator, n_rows: int, mean_words: int) -> list[str]:
    kinds = [(_FILLER.split(), 0.9), (_CUES.split(), 0.09), (_EMOJI.split(), 0.01)]
    vocabulary = [word for words, _ in kinds for word in words]
    chances = [share / len(words) for words, share in kinds for _ in words]
    ends = np.cumsum(rng.geometric(1 / mean_words, n_rows))
    drawn = rng.choice(np.array(vocabulary, object), ends[-1], p=chances)
    return [" ".join(words) for words in np.split(drawn, ends[:-1])]


def _keywords(words: list[str], label: int) -> _Rule:
    def plain(x: Any) -> int:
        text = x.text.lower()
        for word in words:
            if word in text:
                return label
        return ABSTAIN

    return _Rule(plain, lambda lab: lab.keyword_lf(words, label, whole_words=False))


def _pattern(source: str, label: int) -> _Rule:
    pattern = re.compile(source, re.IGNORECASE)
    return _Rule(
        lambda x: label if pattern.search(x.text) else ABSTAIN, lambda lab: lab.regex_lf(pattern, label)
    )


def _authors(labels: dict[str, int]) -> _Rule:
    return _Rule(lambda x: labels.get(x.author, ABSTAIN), lambda lab: lab.lookup_lf("author", labels))
