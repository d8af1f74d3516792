"""The report on a model and its votes: one HTML page that needs nothing beside it."""

from pgmws.report.page import write_report

__all__ = ["write_report"]
