"""The default model: a latent class model, trusted over a weighted vote as far as the votes bear it out.

docs/default-model.md states it in one page. Each step is a module: `roster` (what kind of source each LF
is), `vote`, `shrinkage` (the M-step), `latent` (EM), `misfit`, `trust`, and `correction` (by gold rows or a
known balance). `fitting` runs them in turn.
"""

from pgmws.default.fitting import fit_default
from pgmws.default.hints import Hints
from pgmws.default.verdict import Verdict

__all__ = ["Hints", "Verdict", "fit_default"]
