"""Estimators and structure learners compared on planted models: the engine of ``pgmws benchmark``."""

from pgmws.comparison.choices import (
    DEFAULT_ESTIMATORS,
    DEFAULT_GENERATORS,
    DEFAULT_LEARNERS,
    ESTIMATORS,
    GENERATORS,
    GRAPHS,
    LEARNERS,
)
from pgmws.comparison.compare import (
    DEFAULT_N_LFS,
    DEFAULT_REPEATS,
    DEFAULT_SIZES,
    compare_estimators,
    compare_learners,
)
from pgmws.comparison.grid import Progress, run_grid
from pgmws.comparison.scores import ESTIMATOR_SCORES, LEARNER_SCORES, label_accuracy, summarize

__all__ = [
    "DEFAULT_ESTIMATORS",
    "DEFAULT_GENERATORS",
    "DEFAULT_LEARNERS",
    "DEFAULT_N_LFS",
    "DEFAULT_REPEATS",
    "DEFAULT_SIZES",
    "ESTIMATORS",
    "ESTIMATOR_SCORES",
    "GENERATORS",
    "GRAPHS",
    "LEARNERS",
    "LEARNER_SCORES",
    "Progress",
    "compare_estimators",
    "compare_learners",
    "label_accuracy",
    "run_grid",
    "summarize",
]
