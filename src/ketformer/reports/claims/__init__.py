"""A paper's tables with our results beside its claims, and what follows from them."""

from ketformer.reports.claims import eqsam, pgket

PAPER_REPORTS = {"eqsam": eqsam.report, "pgket": pgket.report}
