"""A paper's claim, set against an experiment's numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Check:
    """One claim and its outcome.

    Attributes
    ----------
    claim : str
        What is tested, with its tolerance.
    published : str
        The paper's value. Where the paper gives none, the value that this setting should give, marked "expected".
    ours : str
    holds : bool or None
        None when the two cannot be compared.
    why : str
        What is known to set our setting apart. It is shown unless the claim holds.
    """

    claim: str
    published: str
    ours: str
    holds: bool | None
    why: str = ""

    @property
    def verdict(self) -> str:
        return "not comparable" if self.holds is None else "reproduced" if self.holds else "differs"


def slope(means: pd.Series) -> float:
    """Return the least-squares slope of the values against their index, on logarithmic axes."""
    return float(np.polyfit(np.log(means.index.to_numpy(float)), np.log(means.to_numpy(float)), 1)[0])


def near(value: float, target: float, tolerance: float) -> bool:
    """Return whether `value` is within `tolerance` of `target`."""
    return bool(abs(value - target) <= tolerance)


def listing(values: pd.Series, form: str = ".3f") -> str:
    """Return "label value" for each entry, separated by commas."""
    return ", ".join(f"{label} {value:{form}}" for label, value in values.items())


def means(results: pd.DataFrame, value: str, by: str, columns: str = "method") -> pd.DataFrame:
    """Return the mean of `value` over the trials, with `by` down the side and `columns` across."""
    return results.pivot_table(value, by, columns, sort=False)
