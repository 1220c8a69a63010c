"""Options that commands share. Each comes from the command line, else from a `BLUEWATCH_*`
variable, else from the TOML file."""

import functools
import math
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from bluewatch.cli import commands
from pipeline.stages.plan import ATTACKS, MAX_PARTITIONS, MAX_SHADOWS, Plan, parse_params

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

_SETTINGS: dict[str, bool] = {}
"""Every name that the TOML file may hold, and whether it takes several values."""


class Number(click.FloatRange):
    """A float in a range. NaN compares false with both ends, so it needs its own check."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def setting(flag: str, **attributes: Any) -> Decorator:
    """An option that can also come from the environment or the TOML file."""
    name = flag.partition("/")[0].removeprefix("--").replace("-", "_")
    _SETTINGS[name] = attributes.get("multiple", False)
    return click.option(flag, envvar=f"BLUEWATCH_{name.upper()}", show_envvar=True, **attributes)


def bundle(name: str, build: Callable[..., object], **options: Decorator) -> Decorator:
    """Add `options` to a command, which gets them as one argument: `name=build(**options)`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def call(**arguments: Any) -> Any:
            value = build(**{key: arguments.pop(key) for key in options})
            return command(**arguments, **{name: value})

        bundled: Command = call
        for option in reversed(options.values()):
            bundled = option(bundled)
        return bundled

    return decorate


def _load_config(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise click.BadParameter(f"{path}: {error}") from error
    for command in commands.NAMES:  # one file serves them all, so learn all their settings
        commands.load(command)
    defaults: dict[str, object] = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in _SETTINGS:
            known = ", ".join(sorted(_SETTINGS))
            raise click.BadParameter(f"{path}: unknown setting {key!r}. The settings are: {known}")
        if isinstance(value, dict):
            value = [f"{inner}={item}" for inner, item in value.items()]
        if _SETTINGS[name]:
            defaults[name] = [str(item) for item in (value if isinstance(value, list) else [value])]
        else:
            defaults[name] = str(value)
    ctx.default_map = defaults


def _plan(param: Sequence[str], no_alerts: bool, shadow: Sequence[str] = (), **fields: Any) -> Plan:
    if len(shadow) > MAX_SHADOWS:
        raise click.BadParameter(f"give at most {MAX_SHADOWS}.", param_hint="--shadow")
    shadows = tuple(dict.fromkeys(shadow))
    return Plan(params=parse_params(param), shadows=shadows, alerts=not no_alerts, **fields)


_DEFAULT = Plan()
_OPEN_UNIT = Number(0, 1, min_open=True, max_open=True)
POSITIVE = Number(0, min_open=True)

config = click.option(
    "--config",
    envvar="BLUEWATCH_CONFIG",
    show_envvar=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    is_eager=True,
    expose_value=False,
    callback=_load_config,
    help="TOML file with any of the options that have a BLUEWATCH_* variable.",
)
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as one JSON object."
)
records = click.option("--records", type=click.IntRange(1), help="Stop after this many records.")
alpha = setting(
    "--alpha", type=_OPEN_UNIT, default=_DEFAULT.alpha, help="The promised false discovery rate."
)
partitions = setting(
    "--partitions",
    type=click.IntRange(1, MAX_PARTITIONS),
    default=_DEFAULT.partitions,
    help="Testers that share the budget. Records are keyed by vessel.",
)
p_floor = setting(
    "--p-floor",
    type=_OPEN_UNIT,
    help="The classifier's smallest p-value. Each p at or under it is replaced by a draw below it.",
)
p_ceiling = setting(
    "--p-ceiling",
    type=_OPEN_UNIT,
    metavar="T",
    help="The sensor forwards only p-values up to T, so p / T is tested. A record's own p_ceiling "
    "goes first.",
)
seed = setting(
    "--seed", type=click.IntRange(0, 2**63 - 1), default=_DEFAULT.seed, help="Seed of all draws."
)
_plan_options = functools.partial(
    bundle,
    "plan",
    _plan,
    procedure=setting(
        "--procedure",
        metavar="NAME",
        default=_DEFAULT.procedure,
        help="The procedure: paced, lord, saffron, addis, or one in docs/reference/procedures.md.",
    ),
    alpha=alpha,
    partitions=partitions,
    param=setting(
        "--param", metavar="NAME=VALUE", multiple=True, help="A parameter of the procedure."
    ),
    p_floor=p_floor,
    p_ceiling=p_ceiling,
    attack=setting("--attack", type=click.Choice(ATTACKS), help="Switch Red on (exercises only)."),
    zeta=setting(
        "--zeta", type=Number(0, 1), default=_DEFAULT.zeta, help="The chance that Red strikes."
    ),
    seed=seed,
    no_alerts=setting("--no-alerts", is_flag=True, help="Test reports only, and flag no vessel."),
    allowance=setting(
        "--allowance",
        type=Number(0, 1e6),
        metavar="N",
        default=_DEFAULT.allowance,
        help="False alerts a day to accept beyond alpha's share, so that the level of alerts does "
        "not sink in a silence. Days go by the records' times.",
    ),
)
plan = _plan_options()
plan_with_shadows = _plan_options(
    shadow=setting(
        "--shadow",
        metavar="NAME[,PARAM=VALUE...]",
        multiple=True,
        help="Also run this procedure on the same feed, for its figures only.",
    ),
)
