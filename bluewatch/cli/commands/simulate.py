"""`bluewatch simulate`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from bluewatch.cli import options, terminal
from bluewatch.cli.simulator_options import fleet_options
from pipeline.stages.plan import Plan

if TYPE_CHECKING:
    from pipeline.study.simulation import Case, Findings, Outcome, VesselOutcome
    from producers.simulator import Fleet


@click.command()
@click.option("--n", type=click.IntRange(1, 10**11), default=1000, help="Reports in a stream.")
@click.option("--reps", type=click.IntRange(1, 10**6), default=1000, help="Streams to draw.")
@fleet_options
@options.plan
@click.option("--cores", type=click.IntRange(1, 1024), show_default="all", help="Cores to use.")
@options.as_json
@options.config
def command(
    n: int, reps: int, fleet: "Fleet", plan: Plan, cores: int | None, as_json: bool
) -> None:
    """Estimate power and FDR on simulated streams: of alerts over vessels, and of the procedure
    over reports.

    With --partitions, vessels are dealt out in turn and the figures are the merged ones. For
    --allowance, a stream's clock advances a second every 100 reports. With --p-ceiling, larger
    p-values are not forwarded, and suspects that are lost so count as missed.
    """
    from pipeline.study.simulation import Case, simulate

    case = Case(plan, n=n, reps=reps, **asdict(fleet))
    with terminal.progress("tests", n * reps) as advance:
        outcome = simulate([case], cores, advance)[case]
    if as_json:
        terminal.print_json(_result(case, outcome))
    else:
        lines = _vessel_lines(case, outcome.per_vessel) | _report_lines(case, outcome)
        terminal.print_table(lines.items())


def _result(case: "Case", outcome: "Outcome") -> dict[str, object]:
    tester = case.informed_plan().tester()
    per_vessel = dict.fromkeys([*_rates(outcome), "vessels", "flagged", "late"])
    if alerts := outcome.per_vessel:
        per_vessel = _rates(alerts) | {
            "vessels": float(alerts.vessels.mean()),
            "flagged": alerts.found,
            "late": float(alerts.late.mean()),
        }
    return {
        "per_vessel": per_vessel,
        "alert_guarantee": case.plan.alert_guarantee(),
        **_rates(outcome),
        "fwer": outcome.fwer,
        "mean_discoveries": outcome.found,
        "mean_strikes": float(outcome.strikes.mean()),
        "procedure": tester.name,
        "params": tester.params,
        "guarantee": case.informed_plan().guarantee(),
    }


def _rates(findings: "Findings") -> dict[str, float | None]:
    return {
        "power": findings.power.mean,
        "power_se": findings.power.se,
        "fdr": findings.fdr.mean,
        "fdr_se": findings.fdr.se,
        "mfdr": findings.mfdr,
        "mfdr_se": findings.mfdr_se,
    }


def _vessel_lines(case: "Case", alerts: "VesselOutcome | None") -> dict[str, str]:
    from producers.simulator.feed import RECORDS_PER_SECOND

    streams = f"{case.reps:,} of {case.n:,} reports from {case.vessels:,} vessels"
    if case.in_range > 1:
        streams += f", {case.in_range:,} in range at once"
    if case.plan.allowance:
        streams += f", over {case.n / RECORDS_PER_SECOND / 86_400:.3g} days"
    if not alerts:
        return {"streams": streams, "alerts": "off"}
    late = f", {alerts.late.mean() / alerts.found:.1%} of them late" if alerts.found else ""
    return {
        "streams": streams,
        **_rate_lines("vessel", alerts),
        "alerts": f"{alerts.found:,.1f} a stream{late}",
        "promise": str(case.plan.alert_guarantee()),
    }


def _report_lines(case: "Case", outcome: "Outcome") -> dict[str, str]:
    tester, attack = case.informed_plan().tester(), case.plan.attack
    settings = (f"{k}={v if isinstance(v, str) else f'{v:g}'}" for k, v in tester.params.items())
    lines = {
        "": "",
        "procedure": " ".join([tester.name, *settings]),
        **_rate_lines("report", outcome),
        "report FWER": f"{outcome.fwer:.4f}",
        "discoveries": f"{outcome.found:,.1f} a stream",
        "guarantee": f"{case.informed_plan().guarantee()} (over reports)",
    }
    if attack:
        lines["Red's strikes"] = f"{outcome.strikes.mean():,.1f} a stream ({attack})"
    return lines


def _rate_lines(unit: str, findings: "Findings") -> dict[str, str]:
    return {
        f"{unit} power": _shown(*findings.power),
        f"{unit} FDR": _shown(*findings.fdr),
        f"{unit} mFDR": _shown(findings.mfdr, findings.mfdr_se),
    }


def _shown(mean: float, se: float | None) -> str:
    return f"{mean:.4f}" + ("" if se is None else f" (standard error {se:.4f})")
