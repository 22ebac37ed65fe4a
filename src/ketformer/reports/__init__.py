"""Tables, plots and the HTML page, and the two calls that run a study and report on it."""

from ketformer.reports.calls import compare, reproduce
from ketformer.reports.files import write_report

__all__ = ["compare", "reproduce", "write_report"]
