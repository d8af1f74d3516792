"""``pgmws label``: from a file of votes to probabilistic labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from cyclopts import Parameter

import pgmws
from pgmws.cli.console import say, show_table, working
from pgmws.cli.reading import Memory, OtherTable, Reading, listed, other_table, read, typed, watching
from pgmws.data.schema import Schema
from pgmws.data.sources import with_gold
from pgmws.io import VoteFile, VoteStream, read_graph, write_labels, write_table
from pgmws.io.cells import key_of
from pgmws.io.gold import Gold
from pgmws.io.labels import as_fitted
from pgmws.io.outputs import check_outputs
from pgmws.io.tables import check_writable

if TYPE_CHECKING:
    from pgmws.estimators.base import VoteEstimator

_MOST_LFS_SHOWN = 100
_REPORT_ROWS = 100_000  # of a stream: its shares are then known to a few tenths of a point


def label(
    votes: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    estimator: str | None = None,
    graph: str | None = None,
    class_balance: Sequence[str] = (),
    gold: Path | None = None,
    fit_gold: bool = False,
    ties: Literal["abstain", "random", "first"] = "abstain",
    seed: int = 0,
    model: Path | None = None,
    save_model: Path | None = None,
    report: Path | None = None,
    lf_table: Path | None = None,
    memory: Memory = "1GB",
    reading: Reading = None,
    gold_file: OtherTable = None,
    graph_file: OtherTable = None,
) -> None:
    """Turn a file of votes into probabilistic labels.

    Parameters
    ----------
    votes
        A wide or long table (CSV, TSV, xlsx, Parquet file or folder), a WRENCH folder, or an npz.
    output
        Where the labels go: .csv, .tsv, .csv.gz, .parquet or .xlsx.
    estimator
        LabelModel (the default), MajorityVote, Triplets, InverseCovariance, EM (Dawid-Skene), EM-one-coin,
        Spectral, FactorGraph, IBCC or EBCC.
    graph
        A graph file, such as pgmws structure writes; or auto, none, or the name of a structure learner.
    class_balance
        The classes' shares, as 0.8,0.2 or ham=0.8,spam=0.2. By default they are estimated.
    gold
        A table of gold labels by id, to score the result against.
    fit_gold
        Let the fit learn from the gold labels too.
    ties
        What to write on a tie or a row without votes: an empty label, or a random or the first top class.
        By default abstain.
    seed
        Seeds whatever is random.
    model
        Label with this saved model, and fit nothing.
    save_model
        Save the fitted model to this file.
    report
        Write a self-contained HTML report to this file.
    lf_table
        Write the full table of LFs to this file.
    memory
        The memory that the rows may take, by default 1GB. Larger Parquet input is streamed.
    """
    if model is not None and (estimator or graph or class_balance or fit_gold):
        raise ValueError(
            "--model is fitted already. Drop --estimator, --graph, --class-balance and --fit-gold."
        )
    check_outputs([output, save_model, report, lf_table], [votes, gold, model, graph])
    for table in filter(None, (output, lf_table)):
        check_writable(table)
    chosen = _unfitted(estimator, seed) if model is None else pgmws.load(model)
    options = typed(reading)
    if model is not None:
        classes: Any = chosen.params_.schema.classes
        coding: Any = "signed" if chosen.params_.schema.signed else "classes"
        options = replace(options, classes=options.classes or classes, coding=options.coding or coding)
    file = read(votes, options if gold is None else replace(options, gold_column=None), memory)
    if gold is not None:
        with other_table("gold_file", gold_file) as where:
            file = _with_gold(file, gold, options.gold_column, where)
    if model is None:
        schema, notes = file.votes.schema, tuple[str, ...]()
        if graph is not None:
            with other_table("graph_file", graph_file) as where:
                chosen.graph, notes = _graph(graph, schema, where)
        chosen.class_balance = _balance(listed(class_balance), schema) if class_balance else None
        with watching("Fitting", file) as watched:
            fit = chosen.fit(_labelled(watched, chosen) if fit_gold else watched.votes).fitted()
        # Later files are read as this one was, even where they alone would leave it open.
        params = replace(fit.params, schema=replace(fit.params.schema, signed=options.coding == "signed"))
        chosen.adopt(replace(fit, notes=notes + fit.notes, params=params))
    if save_model is not None:
        chosen.save(save_model)
    n_rows = file.data.n_rows if isinstance(file, VoteStream) else len(file.votes)
    with working("Labelling") as advance:
        counts = write_labels(
            chosen, file, output, tie_policy=ties, progress=lambda done: advance(done, n_rows)
        )
    if report is not None or lf_table is not None:
        _inspect(chosen, file, report, lf_table)
    _show_lfs(chosen)
    say(f"{counts}{' The fit saw those gold labels.' if fit_gold else ''}")
    written = [str(path) for path in (output, save_model, report, lf_table) if path is not None]
    say(f"Wrote {', '.join(written)}." if written else "Nothing was written; give -o FILE for the labels.")


def _unfitted(name: str | None, seed: int) -> VoteEstimator:
    if name is None:
        return pgmws.LabelModel(random_state=seed)
    from pgmws.comparison.choices import ESTIMATORS, spelled

    return ESTIMATORS[spelled("estimator", name, ESTIMATORS)]().set_params(random_state=seed)


def _with_gold(
    file: VoteFile | VoteStream, path: Path, column: str | None, where: dict[str, Any]
) -> VoteFile | VoteStream:
    if isinstance(file, VoteStream):
        return file.with_gold(path, column, **where)
    return Gold.read(path, file, column, **where).attach(file)


def _labelled(file: VoteFile | VoteStream, model: VoteEstimator) -> Any:
    if not model.uses_gold:
        raise ValueError(
            f"{type(model).__name__} cannot learn from gold labels. Use LabelModel or EM, or drop --fit-gold."
        )
    if isinstance(file, VoteStream) and (file.gold or file.roles.gold):
        return file.labelled
    if isinstance(file, VoteFile) and file.gold is not None:
        return with_gold(file.votes, file.gold)
    raise ValueError("--fit-gold needs gold labels. Give --gold FILE or --gold-column NAME.")


def _graph(choice: str, schema: Schema, where: dict[str, Any]) -> tuple[Any, tuple[str, ...]]:
    if choice.lower() in ("auto", "none"):
        return "auto" if choice.lower() == "auto" else None, ()
    if not Path(choice).suffix:
        from pgmws.comparison.choices import LEARNERS, spelled

        return LEARNERS[spelled("structure learner", choice, LEARNERS)](), ()
    from pgmws.graph import as_graph
    from pgmws.pruning import prune

    graph = as_graph(read_graph(choice, schema.names, **where), schema.names)
    # A learned graph never makes a fit fail, even by way of a file. One that a user wrote is kept whole.
    learned = all(learner for *_, learner in graph.edges(data="learner"))
    return prune(graph, schema) if learned else (graph, ())


def _balance(entries: list[str], schema: Schema) -> list[float]:
    """Return the shares in the order of the classes, from ``0.8`` or ``ham=0.8`` for each."""
    names, _, shares = zip(*(entry.rpartition("=") for entry in entries), strict=True)
    keys, given = [key_of(name) for name in schema.classes], [key_of(name) for name in names]
    numbers = [key_of(share) for share in shares]
    if any(isinstance(n, str) for n in numbers) or (
        any(names) and sorted(map(str, given)) != sorted(map(str, keys))
    ):
        raise ValueError(
            f"--class-balance takes a share for each of the classes {', '.join(map(str, schema.classes))}, "
            f"as numbers in that order or as CLASS=SHARE, not {','.join(entries)}."
        )
    return [float(numbers[given.index(key)]) for key in keys] if any(names) else list(map(float, numbers))


def _inspect(
    model: VoteEstimator, file: VoteFile | VoteStream, report: Path | None, lf_table: Path | None
) -> None:
    from pgmws.estimators.decisions import class_names
    from pgmws.inspection import summary

    with watching("Inspecting", file) as watched:
        rows = watched.sample(_REPORT_ROWS) if isinstance(watched, VoteStream) else watched
        rows = as_fitted(rows, model.params_.schema)
        if lf_table is not None:
            write_table(summary(model, rows.votes).drop(columns="confusion"), lf_table)
        if report is not None:
            from pgmws.report import write_report

            # The report reads a gold label of -1 as unknown, so it cannot score a class of that name.
            known = rows.gold is not None and (rows.gold >= 0).any() and -1 not in rows.votes.classes
            y = class_names(np.asarray(rows.gold), rows.votes.schema) if known else None
            texts = None if rows.texts is None else rows.texts.to_pylist()
            write_report(model, rows.votes, report, y=y, texts=texts, ids=rows.items)
    if isinstance(file, VoteStream) and len(rows.votes) < file.data.n_rows:
        say(f"The votes are streamed, so inspection looked at {len(rows.votes):,} evenly spaced rows.")


def _show_lfs(model: VoteEstimator) -> None:
    """Print what the fit already holds; intervals take longer than a small fit, and go to --lf-table."""
    from pgmws.graph import dependent_groups
    from pgmws.inspection.lfs import flag_lfs

    fit, schema = model.fitted(), model.params_.schema
    counts = fit.state_counts
    n_votes = counts[:, 1:].sum(axis=1)
    flags = flag_lfs(fit, np.arange(schema.n_lfs))
    group_of = {name: g for g, group in enumerate(dependent_groups(fit.graph), start=1) for name in group}
    shown = np.sort(np.argsort(-n_votes, kind="stable")[:_MOST_LFS_SHOWN])

    def row(j: int) -> list[object]:
        name, voted = schema.names[j], np.flatnonzero(counts[j, 1 : schema.n_classes + 1])
        polarity = (
            ", ".join(str(schema.classes[c]) for c in voted) if len(voted) <= 3 else f"{len(voted)} classes"
        )
        notes = [flag for flag in flags if flags[flag][j]] + [
            f"dependent group {group_of[name]}" for _ in group_of.keys() & {name}
        ]
        accuracy = f"{model.accuracies_[j]:.3f}" if n_votes[j] else "-"
        return [
            name,
            polarity,
            f"{n_votes[j]:,.0f}",
            f"{n_votes[j] / counts[j].sum():.1%}",
            accuracy,
            ", ".join(notes),
        ]

    header = ("LF", "votes for", "votes", "coverage", "est. accuracy", "notes")
    show_table(header, map(row, shown), words=("LF", "votes for", "notes"))
    if len(shown) < schema.n_lfs:
        say(
            f"These are the {len(shown)} of {schema.n_lfs:,} LFs that vote most; --lf-table FILE writes them all."
        )
    shares = [f"{name} {share:.1%}" for name, share in zip(schema.classes, model.class_balance_, strict=True)]
    say(
        f"{type(model).__name__}, fitted on {counts[0].sum():,.0f} rows. Class balance: {', '.join(shares[:10])}{', ...' * (len(shares) > 10)}."
    )
    for note in fit.notes:
        say(note)
