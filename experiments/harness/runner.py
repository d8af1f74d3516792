"""Running one experiment and writing its figure, its numbers and its verdicts."""

from __future__ import annotations

import io
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from experiments.harness import gallery
from experiments.harness.checks import Check
from experiments.harness.run import Run
from pgmws import plots
from pgmws.atomic import atomic_path

_DIGITS = "%.5g"  # more than any trial's noise leaves meaningful, and few enough to keep the files small
_PNG_COLOURS = 256  # a palette makes the file a third of the size, and plots use few colours


def load(name: str) -> ModuleType:
    """Return the experiment's module."""
    return import_module(f"experiments.{name}")


def perform(name: str, run: Run, out: Path) -> list[Check]:
    """Run an experiment, write NAME.csv, NAME.png and NAME.pdf, and bring the folder's README up to date."""
    experiment = load(name)
    table = experiment.measure(run).to_csv(index=False, float_format=_DIGITS, lineterminator="\n")
    results = pd.read_csv(io.StringIO(table))  # so the figure and the verdicts rest on the CSV alone
    checks = experiment.judge(results)
    out.mkdir(parents=True, exist_ok=True)
    with plots.style():
        _save(experiment.draw(results), out / name)
    with atomic_path(out / f"{name}.csv") as path:
        path.write_text(table, encoding="utf-8")
    gallery.record(out, name, gallery.Entry(str(experiment.__doc__), experiment.SOURCE, run.size, checks))
    return checks


def _save(figure: Figure, stem: Path) -> None:
    with atomic_path(stem.with_suffix(".pdf")) as path:
        figure.savefig(path, metadata={"CreationDate": None})  # the same numbers give the same bytes
    pixels = io.BytesIO()
    figure.savefig(pixels, format="png")
    with atomic_path(stem.with_suffix(".png")) as path:
        image = Image.open(pixels).convert("RGB")
        image.quantize(_PNG_COLOURS, dither=Image.Dither.NONE).save(path, optimize=True)
