"""Alerts: at most one for each vessel, with a bound on how many of the flagged are innocent.

>>> from pipeline.fdr.alerts import Alerter
>>> alerter = Alerter(alpha=0.05, partitions=1)
>>> raised = alerter.observe(vessel=[7, 8, 7, 9], p=[0.9, 1e-6, 0.7, 0.01], truth=[0, 1, 0, 0])
>>> raised.report.tolist(), alerter.counts.flagged, alerter.watchlist(1).report.tolist()
([1], 1, [3])

docs/evidence/alerts.md has the rule, its proof and what it assumes.
"""

from pipeline.fdr.alerts.alerter import Alerter, Counts, Raised, Watchlist
from pipeline.fdr.alerts.state import Memory, State

__all__ = ["Alerter", "Counts", "Memory", "Raised", "State", "Watchlist"]
