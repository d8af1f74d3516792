"""Figures. Each function draws on a given Axes, or on a new one, and returns it."""

from pgmws.plots.benchmarks import benchmark_curves
from pgmws.plots.evaluation import calibration
from pgmws.plots.lfs import accuracies, confusion_matrices
from pgmws.plots.overlap import conflicts, overlaps
from pgmws.plots.structure import covariance, dependency_graph, threshold_sweep
from pgmws.plots.theme import COLORS, GREY, MARKERS, STYLE, as_text, style

__all__ = [
    "COLORS",
    "GREY",
    "MARKERS",
    "STYLE",
    "accuracies",
    "as_text",
    "benchmark_curves",
    "calibration",
    "conflicts",
    "confusion_matrices",
    "covariance",
    "dependency_graph",
    "overlaps",
    "style",
    "threshold_sweep",
]
