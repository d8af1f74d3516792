"""The one exact posterior and the one exact sampler."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pgmws.data.schema import Schema
from pgmws.data.votes import Votes
from pgmws.graph import CliqueTree
from pgmws.model.indicators import indicators
from pgmws.model.params import TINY, Params


@dataclass(frozen=True, eq=False)
class Evidence:
    """A model in the additive form that predicts: a score for each class, up to a constant for each row.

    score(y) = prior[y] + sum_C terms[pattern of clique C, y]

    Attributes
    ----------
    tree : CliqueTree
    prior : ndarray of shape (k,)
    terms : ndarray of shape (tree.n_patterns, k)
    """

    tree: CliqueTree
    prior: np.ndarray
    terms: np.ndarray

    @classmethod
    def of(cls, params: Params) -> Evidence:
        """Return the form whose scores are exactly log P(Y = y, votes)."""
        return cls(params.tree, np.log(np.maximum(params.class_balance, TINY)), np.log(params.conditionals()))

    def __post_init__(self) -> None:
        # Scores are taken relative to a silent row, so that sparse votes stay sparse.
        silence = self.terms[self.tree.offsets[:-1]]
        object.__setattr__(self, "_silent_row", (self.prior + silence.sum(axis=0))[:, None])
        object.__setattr__(self, "_lifts", self.terms - silence.take(self.tree.clique_of_pattern, axis=0))

    def scores(self, chunk: Votes) -> np.ndarray:
        """Return the scores, shape (k, n_rows)."""
        scores = indicators(chunk, self.tree).scores(self._lifts)  # type: ignore[attr-defined]
        scores += self._silent_row  # type: ignore[attr-defined]
        return scores


class Posterior(NamedTuple):
    by_class: np.ndarray  # P(Y | row), shape (k, n_rows)
    log_evidence: np.ndarray  # log P(row), shape (n_rows,)


def posterior(evidence: Evidence, chunk: Votes, *, use_gold: bool = False) -> Posterior:
    """Return P(Y | votes) and log P(votes) for each row; with `use_gold`, given its gold label too."""
    scores = evidence.scores(chunk)
    if use_gold and chunk.gold is not None:
        # A model with a second hidden variable lists the classes once for each of its values.
        classes = np.arange(len(scores))[:, None] % chunk.n_classes
        scores[(chunk.gold >= 0) & (chunk.gold != classes)] = -np.inf
    top = scores.max(axis=0)
    scores -= top
    np.exp(scores, out=scores)
    total = scores.sum(axis=0)
    scores /= total
    return Posterior(scores, np.log(total) + top)


def sample(params: Params, n_rows: int, rng: np.random.Generator) -> tuple[Votes, np.ndarray]:
    """Draw labels, then each clique's new members given its separator; return the votes and the labels."""
    tree, k = params.tree, params.schema.n_classes
    y = rng.choice(k, n_rows, p=params.class_balance)
    states = np.zeros((tree.n_lfs, n_rows), params.schema.dtype)
    conditionals = params.conditionals()
    for c, (clique, shared) in enumerate(zip(tree.cliques, tree.n_shared, strict=True)):
        new_shape = (tree.n_states,) * (len(clique) - shared)
        table = conditionals[tree.offsets[c] : tree.offsets[c + 1]].T.reshape(-1, np.prod(new_shape))
        given = np.ravel_multi_index((y, *states[list(clique[:shared])]), (k, *[tree.n_states] * shared))
        # Each row of `table` sums to one, so in their running total row r spans (r, r + 1].
        drawn = np.searchsorted(table.cumsum(), given + rng.random(n_rows), side="right")
        drawn = np.clip(drawn - given * table.shape[1], 0, table.shape[1] - 1)
        states[list(clique[shared:])] = np.unravel_index(drawn, new_shape)
    return Votes(np.ascontiguousarray(states.T) - 1, params.schema), y


def population(params: Params, n_rows: float = 1e12) -> Votes:
    """Return every possible row, weighted by its expected count in `n_rows` rows: exact statistics."""
    schema: Schema = params.schema
    if schema.n_states**schema.n_lfs > 2**22:
        raise ValueError(
            f"There are {schema.n_states}^{schema.n_lfs} possible rows, too many to list. Use fewer LFs."
        )
    codes = np.indices((schema.n_states,) * schema.n_lfs, schema.dtype).reshape(schema.n_lfs, -1) - 1
    rows = Votes(np.ascontiguousarray(codes.T), schema)
    chances = np.exp(posterior(Evidence.of(params), rows).log_evidence)
    return Votes(rows.matrix, schema, n_rows * chances)[chances > np.sqrt(TINY)]
