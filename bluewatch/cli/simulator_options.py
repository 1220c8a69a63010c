"""The options that shape a simulated feed."""

from typing import TYPE_CHECKING, Any

import click

from bluewatch.cli.options import Number, bundle

if TYPE_CHECKING:
    from producers.simulator import Scenario


def _scenario(**fields: Any) -> "Scenario":
    from producers.simulator import Scenario

    return Scenario(**fields)


simulator_options = bundle(
    "scenario",
    _scenario,
    pi1=click.option("--pi1", type=Number(0, 1), default=0.1, help="The share of alternatives."),
    mu=click.option("--mu", type=float, default=3.0, help="The mean z-score of an alternative."),
    mu0=click.option(
        "--mu0", type=float, default=0.0, help="That of a null. Below 0, nulls are conservative."
    ),
    vessels=click.option("--vessels", type=int, default=1000, help="Simulated vessels."),
    period=click.option(
        "--period", type=int, default=2000, help="Records after which silence and burst repeat."
    ),
    silence=click.option(
        "--silence", type=int, default=0, help="Records with no alternative that start a period."
    ),
    burst=click.option("--burst", type=int, default=0, help="Busy records that end a period."),
    burst_pi1=click.option(
        "--burst-pi1", type=Number(0, 1), default=0.5, help="The share of alternatives in a burst."
    ),
)
