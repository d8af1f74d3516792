"""Published weak-supervision experiments, one module each. Run them with ``python -m experiments``.

A module's docstring describes the experiment, and it defines:

- ``SOURCE``, where the experiment was published;
- ``measure(run) -> DataFrame``, the numbers;
- ``draw(results) -> Figure`` and ``judge(results) -> list[Check]``, which see only those numbers.
"""

NAMES = (
    "error_vs_n",
    "error_vs_m",
    "estimator_comparison",
    "ignoring_dependencies",
    "class_balance",
    "advantage_vs_density",
    "threshold_elbow",
    "pl_recovery",
    "pl_speed",
    "rpca_recovery",
    "inverse_covariance_picture",
    "continuous_labels",
    "end_model_scaling",
    "weather_tweets",
    "olympiad_multilabel",
    "wrench_table",
    "crowd_table",
    "winner_map",
)
