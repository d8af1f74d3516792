"""``pgmws label`` on a file of tagged sequences."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import pgmws
from pgmws.cli.console import say, show_table, working
from pgmws.cli.reading import typed
from pgmws.data.options import ReadOptions
from pgmws.data.token_votes import TokenVotes, as_token_votes
from pgmws.io.formats import check_writable, write_table
from pgmws.io.raw import suffix_of
from pgmws.io.tagging import CONLL, read_gold_tags, read_tagging, write_tagging
from pgmws.sequence import SequenceLabelModel, score_sources, score_spans

_OPTIONS = ("gold_column", "lfs", "ignore", "splits")  # those of ReadOptions that apply
_MOST_SOURCES_SHOWN = 100


def label_sequences(
    votes: Path,
    reading: ReadOptions | None,
    *,
    output: Path | None,
    spans: Path | None,
    gold: Path | None,
    model: Path | None,
    save_model: Path | None,
    lf_table: Path | None,
    **unused: Any,
) -> None:
    """Fit or load a `SequenceLabelModel`, and write its tags. It is an error to set any option in `unused`."""
    options = vars(typed(reading))
    changed = {
        name: value != vars(typed(None))[name] for name, value in options.items() if name not in _OPTIONS
    }
    if refused := [f"--{name.replace('_', '-')}" for name, value in (unused | changed).items() if value]:
        raise ValueError(
            f"{votes} holds tagged sequences, which SequenceLabelModel labels. Drop {', '.join(refused)}."
        )
    for table in filter(None, (None if output and suffix_of(output) in CONLL else output, spans, lf_table)):
        check_writable(table)
    data = _read(votes, gold, **{name: options[name] for name in _OPTIONS})
    with working("Fitting"):
        fitted = SequenceLabelModel().fit(data) if model is None else pgmws.load(model)
    if not isinstance(fitted, SequenceLabelModel):
        raise ValueError(
            f"{votes} holds tagged sequences, but {model} is a {type(fitted).__name__}. Drop --model."
        )
    data = as_token_votes(data, schema=fitted.fitted().schema)
    found, sources = fitted.predict_spans(data), fitted.summary()
    if data.gold is not None:
        sources = sources.join(
            score_sources(data.gold, data)[["precision", "recall", "f1"]].add_prefix("gold_")
        )
    if output is not None:
        write_tagging(fitted, data, output)
    for frame, path in (found, spans), (sources, lf_table):
        if path is not None:
            write_table(frame, path)
    if save_model is not None:
        fitted.save(save_model)
    _show(sources.nlargest(_MOST_SOURCES_SHOWN, "spans") if len(sources) > _MOST_SOURCES_SHOWN else sources)
    say(
        "Precision, recall and f1 are against the model's spans. An o_weight near 0 means that O is only silence."
    )
    say(f"SequenceLabelModel found {len(found):,} spans in {len(data.lengths):,} sequences.")
    if data.gold is not None:
        say(f"Against the gold tags of {np.count_nonzero(data.gold):,} tokens:")
        _show(score_spans(data.gold, fitted.predict(data), data.lengths))
    written = [str(path) for path in (output, spans, save_model, lf_table) if path is not None]
    say(f"Wrote {', '.join(written)}." if written else "Nothing was written; give -o FILE for the labels.")


def _read(path: Path, gold: Path | None, gold_column: str | None, **options: Any) -> TokenVotes:
    with working(f"Reading {path.name}"):
        data = read_tagging(path, gold_column=None if gold else gold_column, **options)
        data = data if gold is None else replace(data, gold=read_gold_tags(gold, data, gold_column))
    (n, m), kinds = data.votes.shape, ", ".join(data.kinds)
    has_gold = ", gold tags" * (data.gold is not None)
    say(f"{path}: {n:,} tokens in {len(data.lengths):,} sequences, {m:,} sources, kinds {kinds}{has_gold}")
    return data


def _show(frame: Any) -> None:
    rows = (
        [f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row] for row in frame.itertuples()
    )
    show_table([frame.index.name, *frame.columns], rows, words=(frame.index.name, "kinds"))
