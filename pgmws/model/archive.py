"""A fit to and from one npz file of arrays and a JSON header. Reading it never runs code."""

from __future__ import annotations

import json
import os
import zipfile
import zlib
from typing import Any

import networkx as nx
import numpy as np

from pgmws.atomic import atomic_path
from pgmws.data.schema import Schema
from pgmws.graph import CliqueTree, as_graph, check_width
from pgmws.model.fit import Fit
from pgmws.model.inference import Evidence
from pgmws.model.params import Params

FORMAT = "pgmws-model"
FORMAT_VERSION = 1
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError, SyntaxError)
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, nx.NetworkXError)


def write_archive(path: str | os.PathLike[str], estimator: str, settings: dict[str, Any], fit: Fit) -> None:
    """Write `fit` with the name and the settings of the estimator that made it, atomically."""
    schema = fit.params.schema
    details = {name: value for name, value in fit.details.items() if isinstance(value, np.ndarray)}
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "estimator": estimator,
        "settings": settings,
        "lfs": schema.names,
        "classes": schema.classes,
        "sets": [sorted(members) for members in schema.sets],
        "edges": list(fit.graph.edges(data=True)),
        "trees": [[tree.cliques, tree.n_shared] for tree in (fit.params.tree, fit.evidence.tree)],
        "notes": fit.notes,
        "details": {name: value for name, value in fit.details.items() if name not in details},
    }
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header, default=_to_json).encode(), np.uint8),
        "class_balance": fit.params.class_balance,
        "tables": fit.params.tables,
        "prior": fit.evidence.prior,
        "terms": fit.evidence.terms,
        "state_counts": fit.state_counts,
    } | {f"details/{name}": value for name, value in details.items()}
    with atomic_path(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def read_archive(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any], Fit]:
    """Return the estimator's name, its settings and the fit, or a ValueError that says what is wrong."""
    with open(path, "rb") as file:
        start = file.read(4)
        if not b"PK\x03\x04".startswith(start):
            raise ValueError(f"{path} is not a pgmws model. Models are written by model.save(path).")
        file.seek(0)
        try:
            with np.load(file, allow_pickle=False) as archive:
                arrays = dict(archive) if "header" in archive else {}
            header = json.loads(arrays["header"].tobytes()) if arrays else {}
        except _DAMAGE + _MALFORMED as error:
            raise ValueError(f"{path} is cut short or damaged ({error}). Save the model again.") from None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ValueError(f"{path} is not a pgmws model. Models are written by model.save(path).")
    if isinstance(header.get("version"), int) and header["version"] > FORMAT_VERSION:
        raise ValueError(
            f"{path} has model format {header['version']}, which is newer than the {FORMAT_VERSION} "
            "that this pgmws reads. Upgrade pgmws."
        )
    try:
        return str(header["estimator"]), dict(header["settings"]), _fit(header, arrays)
    except _MALFORMED as error:
        raise ValueError(f"{path} is damaged: its parts do not fit together ({error!r}).") from None


def _fit(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Fit:
    schema = Schema(_tuples(header["lfs"]), _tuples(header["classes"]), tuple(map(frozenset, header["sets"])))
    m, k = schema.n_lfs, schema.n_classes
    if not all(members <= set(range(k)) for members in schema.sets):
        raise ValueError("a set names an unknown class")
    tree, scored = (
        _tree(_tuples(cliques), _tuples(n_shared), schema) for cliques, n_shared in header["trees"]
    )

    def array(name: str, *shape: int) -> np.ndarray:
        if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} is not a finite array of shape {shape}")
        return arrays[name].astype(float)

    details = {
        name.removeprefix("details/"): value for name, value in arrays.items() if name.startswith("details/")
    }
    return Fit(
        Params(schema, tree, array("class_balance", k), array("tables", tree.n_patterns, k)),
        Evidence(scored, array("prior", k), array("terms", scored.n_patterns, k)),
        as_graph([(_tuples(a), _tuples(b), data) for a, b, data in header["edges"]], schema.names),
        array("state_counts", m, schema.n_states),
        tuple(map(str, header["notes"])),
        header["details"] | details,
    )


def _tree(cliques: tuple[tuple[int, ...], ...], n_shared: tuple[int, ...], schema: Schema) -> CliqueTree:
    check_width(cliques, schema)
    introduced = [j for clique, shared in zip(cliques, n_shared, strict=True) for j in clique[shared:]]
    if sorted(introduced) != list(range(schema.n_lfs)) or not set().union(*cliques) <= set(introduced):
        raise ValueError("the cliques do not match the LFs")
    return CliqueTree(cliques, n_shared, schema.n_states)


def _tuples(value: Any) -> Any:
    """JSON has only lists, and names must be hashable."""
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _to_json(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise ValueError(
        f"Cannot save {value!r}. Names and edge attributes must be text, numbers or tuples of them."
    )
