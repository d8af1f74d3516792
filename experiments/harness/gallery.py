"""The README of the figures' folder, written from the verdicts of every experiment that has finished."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from experiments import NAMES
from experiments.harness.checks import Check
from pgmws.atomic import atomic_path

_RECORD = "verdicts.json"
_INTRODUCTION = """\
# Reproduced experiments

`python -m experiments` writes this page and every file beside it; [docs/experiments.md](../docs/experiments.md)
has the options. Each claim is a check on the numbers in the experiment's CSV file. A value marked *expected* is
not printed in the paper: it is what the theory, or a separate calculation, gives for the setting used here.

Points are means over the trials. Bands and error bars span one standard deviation each way, or one standard
error for a share of the trials. Grey and black mark theory, the oracle or a published value.
"""


@dataclass(frozen=True)
class Entry:
    """What the page says of one experiment."""

    description: str
    source: str
    size: str
    checks: list[Check]

    @property
    def tally(self) -> str:
        counts = Counter(check.verdict for check in self.checks)
        return ", ".join(f"{verdict}: {count}" for verdict, count in counts.most_common())


def finished(out: Path) -> dict[str, Entry]:
    """Return the recorded experiments whose files are all still in the folder."""
    stored = json.loads((out / _RECORD).read_text(encoding="utf-8")) if (out / _RECORD).exists() else {}
    return {
        name: Entry(**entry | {"checks": [Check(**check) for check in entry["checks"]]})
        for name, entry in stored.items()
        if all((out / f"{name}.{kind}").exists() for kind in ("csv", "png", "pdf"))
    }


def wrote_readme(out: Path) -> bool:
    """Return whether the folder's README is one that `record` wrote, and so may replace."""
    return (out / "README.md").read_bytes().startswith(_INTRODUCTION.splitlines()[0].encode())


def record(out: Path, name: str, entry: Entry) -> None:
    """Add an experiment to the folder's record, and write the README from it."""
    known = finished(out) | {name: entry}
    entries = {name: known[name] for name in NAMES if name in known}
    stored = json.dumps({name: asdict(entry) for name, entry in entries.items()}, indent=1, default=bool)
    for file, text in ((_RECORD, stored + "\n"), ("README.md", _page(entries))):
        with atomic_path(out / file) as path:
            path.write_text(text, encoding="utf-8")


def _page(entries: dict[str, Entry]) -> str:
    rows = [(f"[{name}](#{name})", entry.source, entry.size, entry.tally) for name, entry in entries.items()]
    overview = _table(("Experiment", "Source", "Run", "Claims"), rows)
    return "\n".join([_INTRODUCTION, overview, *(_section(*item) for item in entries.items())])


def _section(name: str, entry: Entry) -> str:
    rows = [(check.claim, check.published, check.ours, _verdict(check)) for check in entry.checks]
    return (
        f"## {name}\n\n**Under test:** {entry.description.strip()}\n\n![{name}]({name}.png)\n\n"
        f"Source: {entry.source}. From a {entry.size} run: [PDF]({name}.pdf), [CSV]({name}.csv).\n\n"
        + _table(("Claim", "Published", "Ours", "Verdict"), rows)
    )


def _verdict(check: Check) -> str:
    if check.holds:
        return check.verdict
    return f"**{check.verdict}**. {check.why or 'The cause is not established.'}"


def _table(header: tuple[str, ...], rows: list[tuple[str, str, str, str]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)
