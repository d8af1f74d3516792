"""Estimators that need one pass over the rows: they read the model off the moments of the votes."""
