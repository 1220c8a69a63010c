"""The options that shape simulated vessels, the same in every command."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from bluewatch.cli.options import Decorator, Number, bundle

if TYPE_CHECKING:
    from producers.simulator import Fleet, Scenario

_SHARE = Number(0, 1)
_SCORES: dict[str, Decorator] = {
    "pi1": click.option("--pi1", type=_SHARE, default=0.1, help="The share of suspect vessels."),
    "mu": click.option("--mu", default=3.0, help="The mean z-score of an alternative."),
    "mu0": click.option("--mu0", default=0.0, help="That of a null; below 0 is conservative."),
}
_SCENARIO: dict[str, Decorator] = {
    "vessels": click.option(
        "--vessels", default=1000, help="Vessels that never leave, in place of a fleet."
    ),
    "period": click.option(
        "--period", default=2000, help="Records after which their silence and burst repeat."
    ),
    "silence": click.option(
        "--silence", default=0, help="Records with no alternative that start a period."
    ),
    "burst": click.option("--burst", default=0, help="Busy records that end a period."),
    "burst_pi1": click.option(
        "--burst-pi1", type=_SHARE, default=0.5, help="The share of alternatives in a burst."
    ),
}


def _fleet_options(
    in_range: int = 1, reports: int = 1, rho: float = 0.0, turn: bool = False
) -> dict[str, Decorator]:
    return {
        "in_range": click.option(
            "--in-range", default=in_range, help="Vessels of a fleet in range at once."
        ),
        "reports": click.option(
            "--reports", default=reports, help="Reports after which a new vessel takes one's place."
        ),
        "rho": click.option(
            "--rho", type=_SHARE, default=rho, help="The correlation of one vessel's scores."
        ),
        "turn": click.option(
            "--turn/--no-turn", default=turn, help="Suspects send nulls until a random report."
        ),
        "turn_for": click.option(
            "--turn-for", type=int, help="Suspects turn, but for only this many reports in a row."
        ),
    }


_FLEET = _fleet_options()


def _given(options: dict[str, Decorator]) -> list[str]:
    source = click.get_current_context().get_parameter_source
    return [name for name in options if source(name) is not ParameterSource.DEFAULT]


def _fleet(**values: Any) -> "Fleet":
    from producers.simulator import Fleet

    given = _given(_FLEET)
    if "turn" in given and not values["turn"] and values["turn_for"]:
        raise click.UsageError("Give --no-turn or --turn-for, not both.")
    # A command's defaults are for vessels that report again.
    names = given if values["reports"] == 1 else _FLEET
    return Fleet(**{name: values[name] for name in (*_SCORES, *names)})


def _feed(fleet_by_default: bool, /, **values: Any) -> "Scenario | Fleet":
    from producers.simulator import Scenario

    of_fleet, of_scenario = _given(_FLEET), _given(_SCENARIO)
    if of_fleet and of_scenario:
        first, second = (names[0].replace("_", "-") for names in (of_fleet, of_scenario))
        raise click.UsageError(
            f"--{first} is for a fleet that comes and goes, and --{second} for vessels that never "
            "leave. Give the options of only one of them."
        )
    if of_fleet or (fleet_by_default and not of_scenario):
        return _fleet(**values)
    return Scenario(**{name: values[name] for name in (*_SCORES, *_SCENARIO)})


def feed_options(**fleet: Any) -> Decorator:
    """Gives a command `model`: whichever of a Fleet and a Scenario its options speak of.

    If they speak of neither it is a Scenario, unless there are defaults for a `fleet`.
    """
    build = partial(_feed, bool(fleet))
    return bundle("model", build, **_SCORES, **_fleet_options(**fleet), **_SCENARIO)


fleet_options = bundle("fleet", _fleet, **_SCORES, **_FLEET)
