"""The estimators, learners and generators that can be chosen by name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import Any

Choice = str | Iterable[Any] | Mapping[str, Any]


def _lazy(path: str, **settings: Any) -> Callable[..., Any]:
    module, _, name = f"pgmws.{path}".rpartition(".")
    return lambda *args, **more: getattr(import_module(module), name)(*args, **settings, **more)


ESTIMATORS: dict[str, Callable[[], Any]] = {
    "MajorityVote": _lazy("estimators.MajorityVote"),
    "Triplets": _lazy("estimators.Triplets"),
    "Triplets-published": _lazy("estimators.Triplets", form="published"),
    "InverseCovariance": _lazy("estimators.InverseCovariance"),
    "EM": _lazy("estimators.EM"),
    "EM-one-coin": _lazy("estimators.EM", one_coin=True),
    "Spectral": _lazy("estimators.Spectral"),
    "FactorGraph": _lazy("estimators.FactorGraph"),
    "IBCC": _lazy("estimators.IBCC"),
    "EBCC": _lazy("estimators.EBCC"),
    "LabelModel": _lazy("LabelModel"),
}
LEARNERS: dict[str, Callable[[], Any]] = {
    "RobustPCA": _lazy("structure.RobustPCA"),
    "PseudoLikelihood": _lazy("structure.PseudoLikelihood"),
    "ScoreTest": _lazy("structure.ScoreTest"),
}
GENERATORS: dict[str, Callable[..., Any]] = {
    "independent": _lazy("synthetic.independent"),
    "cliques": _lazy("synthetic.cliques"),
    "chain": _lazy("synthetic.chain"),
    "star": _lazy("synthetic.star"),
    "tree": _lazy("synthetic.tree"),
    "random_graph": _lazy("synthetic.random_graph"),
    "multiclass": _lazy("synthetic.independent", n_classes=4),
    "imbalanced": _lazy("synthetic.independent", class_balance=(0.9, 0.1)),
    "one_class": _lazy("synthetic.independent", one_class=1.0, coverage=0.3),
    "sparse": _lazy("synthetic.independent", coverage=0.15),
}
GRAPHS = ("none", "learned", "true")

DEFAULT_ESTIMATORS = ("MajorityVote", "Triplets", "InverseCovariance", "EM", "LabelModel")
DEFAULT_LEARNERS = tuple(LEARNERS)
DEFAULT_GENERATORS = ("independent", "cliques", "chain")


def choose(kind: str, choice: Choice, known: Mapping[str, Any]) -> dict[str, Any]:
    """Return what `choice` asks for by its label, with the names in it looked up in `known`."""
    if not isinstance(choice, Iterable) or isinstance(choice, str):
        choice = [choice]
    labelled = choice.items() if isinstance(choice, Mapping) else [(None, item) for item in choice]
    chosen: dict[str, Any] = {}
    for label, item in labelled:
        name = spelled(kind, item, known) if isinstance(item, str) else _name_of(item)
        label = name if label is None else str(label)
        if label in chosen:
            raise ValueError(
                f"The {kind} {label!r} is listed twice. Drop one, or label each in a dict from name to {kind}."
            )
        chosen[label] = known[name] if isinstance(item, str) else item
    if not chosen:
        raise ValueError(f"No {kind} was chosen. Choose from {', '.join(known)}.")
    return chosen


def spelled(kind: str, name: str, known: Iterable[str]) -> str:
    """Return the known name that `name` spells, whatever its case, hyphens and underscores."""
    for candidate in known:
        if _letters(candidate) == _letters(str(name)):
            return candidate
    raise ValueError(f"There is no {kind} called {name!r}. Choose from {', '.join(known)}.")


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()


def _name_of(item: Any) -> str:
    item = getattr(item, "func", item)  # a functools.partial goes by its function's name
    return getattr(item, "__name__", type(item).__name__)
