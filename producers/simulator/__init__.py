"""Simulated vessels: a `Fleet` that comes and goes, or a `Scenario` of vessels that stay."""

from producers.simulator.feed import BLOCK, simulate_vessels
from producers.simulator.fleet import Fleet
from producers.simulator.mixture import gaussian_mixture
from producers.simulator.scenario import Scenario

__all__ = ["BLOCK", "Fleet", "Scenario", "gaussian_mixture", "simulate_vessels"]
