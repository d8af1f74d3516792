"""A fit to and from one npz file of arrays and a JSON header. Reading it never runs code."""

from __future__ import annotations

import json
import os
from typing import Any

import networkx as nx
import numpy as np

from pgmws.atomic import atomic_path
from pgmws.data.schema import Schema
from pgmws.graph import CliqueTree, as_graph, check_width
from pgmws.model.fit import Fit, require_votes
from pgmws.model.inference import Evidence
from pgmws.model.params import Params

FORMAT = "pgmws-model"
FORMAT_VERSION = 1
MAX_ARCHIVE_BYTES = 2**32  # unpacked: twice the tables and terms of the largest model
_ROUNDING = 1e-4  # how far from 1 saved probabilities may sum, single precision included
_MAX_LOG_ODDS = 1e12  # far past any fitted term, and no sum of them overflows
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
        "header": np.frombuffer(_encoded(header), np.uint8),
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
                if sum(member.file_size for member in archive.zip.infolist()) > MAX_ARCHIVE_BYTES:
                    raise ValueError("it unpacks to more than any model needs")
                arrays = dict(archive) if "header" in archive else {}
            header = json.loads(arrays["header"].tobytes()) if arrays else {}
        except Exception as error:  # zip, zlib, NumPy and JSON each fail in many ways of their own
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
    schema = Schema(
        as_tuples(header["lfs"]), as_tuples(header["classes"]), tuple(map(frozenset, header["sets"]))
    )
    m, k = schema.n_lfs, schema.n_classes
    if not all(members <= set(range(k)) for members in schema.sets):
        raise ValueError("a set names an unknown class")
    tree, scored = (
        _tree(as_tuples(cliques), as_tuples(n_shared), schema) for cliques, n_shared in header["trees"]
    )

    def array(name: str, low: float, high: float, *shape: int) -> np.ndarray:
        found = arrays[name]
        if (
            found.dtype.kind not in "iuf"
            or found.shape != shape
            or not low <= found.min() <= found.max() <= high
        ):
            raise ValueError(f"{name} is not an array of shape {shape} from {low:g} to {high:g}")
        return found.astype(float)

    params = Params(
        schema,
        tree,
        array("class_balance", 0, 1 + _ROUNDING, k),
        array("tables", 0, 1 + _ROUNDING, tree.n_patterns, k),
    )
    if not np.allclose(np.append(tree.totals(params.tables), params.class_balance.sum()), 1, atol=_ROUNDING):
        raise ValueError("the probabilities do not sum to 1")
    log_odds = (-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    return Fit(
        params,
        Evidence(scored, array("prior", *log_odds, k), array("terms", *log_odds, scored.n_patterns, k)),
        as_graph([(as_tuples(a), as_tuples(b), data) for a, b, data in header["edges"]], schema.names),
        require_votes(array("state_counts", -1, 2**63, m, schema.n_states)),  # a difference may round below 0
        tuple(map(str, header["notes"])),
        _details(header["details"], arrays),
    )


def _details(plain: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Each detail becomes an attribute, and an array may reach compiled code that trusts it."""
    saved = {
        name.removeprefix("details/"): value for name, value in arrays.items() if name.startswith("details/")
    }
    for name, value in saved.items():
        is_usable = value.dtype.kind in "biuU" or value.dtype in (np.float32, np.float64)
        if not is_usable or (name.startswith("sample_") and np.isnan(value).any()):
            raise ValueError(f"{name} does not hold numbers")
    if any(name.startswith("_") for name in plain | saved):
        raise ValueError("a detail has a private name")
    return plain | saved


def _tree(cliques: tuple[tuple[int, ...], ...], n_shared: tuple[int, ...], schema: Schema) -> CliqueTree:
    check_width(cliques, schema)
    introduced = [j for clique, shared in zip(cliques, n_shared, strict=True) for j in clique[shared:]]
    if sorted(introduced) != list(range(schema.n_lfs)) or {type(j) for clique in cliques for j in clique} != {
        int
    }:
        raise ValueError("the cliques do not match the LFs")
    seen: set[int] = set()
    for clique, shared in zip(cliques, n_shared, strict=True):
        if not 0 <= shared <= len(clique) == len(set(clique)) or not seen.issuperset(clique[:shared]):
            raise ValueError("a separator does not match the cliques before it")
        seen.update(clique)
    return CliqueTree(cliques, n_shared, schema.n_states)


def as_tuples(value: Any) -> Any:
    """JSON has only lists, and names must be hashable."""
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


def _encoded(header: dict[str, Any]) -> bytes:
    try:
        return json.dumps(header, default=_to_json).encode()
    except TypeError as error:
        raise ValueError(
            f"Cannot save the model ({error}). Names and edge attributes must be text, numbers or tuples of them."
        ) from None


def _to_json(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"it holds {value!r}")
