"""The default model: what to model, and how far to trust it. See docs/default-model.md."""

from pgmws.selection.default import select_model
from pgmws.selection.hints import Hints

__all__ = ["Hints", "select_model"]
