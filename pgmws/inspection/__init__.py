"""What a fitted model can tell its user. Each function takes any fitted estimator."""

from pgmws.inspection.explanation import Explanation, explain
from pgmws.inspection.findings import FitReport, fit_report
from pgmws.inspection.lfs import Confusion, summary
from pgmws.inspection.next_rows import rows_to_label

__all__ = ["Confusion", "Explanation", "FitReport", "explain", "fit_report", "rows_to_label", "summary"]
