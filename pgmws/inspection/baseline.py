"""A model's scores on gold labels, beside those of the vote that it should beat."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pgmws.data.sources import conform_source
from pgmws.estimators import MajorityVote, VoteEstimator

if TYPE_CHECKING:
    import pandas as pd


def gold_scores(model: VoteEstimator, L: Any, y: Any) -> pd.DataFrame:
    """Return the figures of ``model.score(L, y)`` in one row, and majority vote's in a second.

    Examples
    --------
    >>> from pgmws import LabelModel, synthetic
    >>> L, y, *_ = synthetic.independent(2000, 6, random_state=0)
    >>> accuracy = gold_scores(LabelModel().fit(L), L, y)["accuracy"]
    >>> bool(accuracy["LabelModel"] > accuracy["Majority vote"])
    True
    """
    import pandas as pd

    source = conform_source(L, model.fitted().params.schema)
    methods = {type(model).__name__: model, "Majority vote": MajorityVote().fit(source)}
    scores = [vars(method.score(source, y)) for method in methods.values()]
    return pd.DataFrame(scores, pd.Index(methods, name="method"))
