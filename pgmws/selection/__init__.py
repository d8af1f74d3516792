"""The default model: what to model, and how far to trust it."""

from pgmws.selection.default import Hints, select_model

__all__ = ["Hints", "select_model"]
