"""`bluewatch simulate`."""

from typing import Any

import click

from bluewatch.cli import options, terminal
from pipeline.stages.plan import Plan

_MEAN = options.Number(-100, 100)


@click.command()
@click.option("--n", type=click.IntRange(1, 10**11), default=1000, help="Tests in a stream.")
@click.option("--pi1", type=options.Number(0, 1), default=0.1, help="The share of alternatives.")
@click.option("--mu", type=_MEAN, default=3.0, help="The mean z-score of an alternative.")
@click.option("--mu0", type=_MEAN, default=0.0, help="That of a null; below 0 is conservative.")
@click.option("--reps", type=click.IntRange(1, 10**6), default=1000, help="Streams to draw.")
@click.option(
    "--reports", type=click.IntRange(1, 10**6), default=1, help="Tests in a row from one vessel."
)
@click.option("--rho", type=options.Number(0, 1), default=0.0, help="Their scores' correlation.")
@options.plan
@click.option("--cores", type=click.IntRange(1, 1024), show_default="all", help="Cores to use.")
@options.as_json
@options.config
def command(plan: Plan, cores: int | None, as_json: bool, **model: Any) -> None:
    """Estimate a procedure's power and FDR on simulated streams.

    With --partitions, vessels are dealt out in turn and the figures are the merged ones.
    """
    from pipeline.study.simulation import Case, Estimate, simulate

    case = Case(plan, **model)
    with terminal.progress("tests", case.n * case.reps) as advance:
        outcome = simulate([case], cores, advance)[case]
    tester = case.informed_plan().tester()
    guarantee = tester.guarantee.describe(plan.attack)
    discoveries = float((outcome.true + outcome.false).mean())
    strikes = float(outcome.strikes.mean())
    if as_json:
        terminal.print_json(
            {
                "power": outcome.power.mean,
                "power_se": outcome.power.se,
                "fdr": outcome.fdr.mean,
                "fdr_se": outcome.fdr.se,
                "mfdr": outcome.mfdr,
                "fwer": outcome.fwer,
                "mean_discoveries": discoveries,
                "mean_strikes": strikes,
                "procedure": tester.name,
                "params": tester.params,
                "guarantee": guarantee,
            }
        )
        return

    def shown(estimate: Estimate) -> str:
        error = "" if estimate.se is None else f" (standard error {estimate.se:.4f})"
        return f"{estimate.mean:.4f}{error}"

    settings = (f"{k}={v if isinstance(v, str) else f'{v:g}'}" for k, v in tester.params.items())
    lines = {
        "procedure": " ".join([tester.name, *settings]),
        "guarantee": guarantee,
        "streams": f"{case.reps:,} of {case.n:,} tests",
        "power": shown(outcome.power),
        "FDR": shown(outcome.fdr),
        "mFDR": f"{outcome.mfdr:.4f}",
        "FWER": f"{outcome.fwer:.4f}",
        "discoveries": f"{discoveries:,.1f} a stream",
    }
    if plan.attack:
        lines["Red's strikes"] = f"{strikes:,.1f} a stream ({plan.attack})"
    terminal.print_table(lines.items())
