"""Saved models of format 1, which had one fixed layout and untyped details, as today's models."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pgmws.model.fit import Fit
from pgmws.model.plain import Arrays, from_plain


def from_format_1(header: dict[str, Any], arrays: Arrays) -> Any:
    """Return the model. Its class turns the details into its own type, with ``details_from_format_1``."""

    def record(*stored: str, **fields: Any) -> dict[str, Any]:
        return {"fields": fields | {name: {"array": name} for name in stored}}

    details = dict(header["details"])
    n_states = 1 + len(header["classes"]) + len(header["sets"])
    tree, scored = (record(cliques=c, n_shared=s, n_states=n_states) for c, s in header["trees"])
    schema = record(
        names=header["lfs"],
        classes=header["classes"],
        sets=[{"set": members} for members in header["sets"]],
        signed=details.pop("coding", None) == "signed",
    )
    details |= {
        name.removeprefix("details/"): {"array": name} for name in arrays if name.startswith("details/")
    }
    plain = record(
        "state_counts",
        params=record("class_balance", "tables", schema=schema, tree=tree),
        evidence=record("prior", "terms", tree=scored),
        graph={"nodes": header["lfs"], "edges": header["edges"]},
        notes=header["notes"],
        details={"fields": details},
    )
    fit = from_plain(plain, Fit, arrays)
    settings = {name: _setting(value) for name, value in header["settings"].items()}
    model = from_plain({"estimator": header["estimator"], "settings": settings, "fit": None}, Any, arrays)
    model.adopt(replace(fit, details=model.details_from_format_1(fit))).check()
    return model


def _setting(value: Any) -> Any:
    if isinstance(value, dict) and "learner" in value:
        return {"estimator": value["learner"], "settings": dict(value["settings"]["pairs"]), "fit": None}
    return value
