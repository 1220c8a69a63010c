"""For the watch officer: which vessels are being flagged, and how far to trust that."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.layout import view
from grafana.panels import NO_ALERTS, RATE, SHARE, TINY, Line, alarm, chart, figure, words
from grafana.queries import BLUE, SHADOWS, VESSELS, info, recorded


def _partitions_with(alarm: str) -> str:
    """How many have it on some sensor."""
    sensors = f"max by (partition) ({recorded(alarm, by='sensor')})"
    return f"sum({sensors} or 0 * max by (partition) ({recorded('level')}))"


def watch() -> Dashboard:
    flagged, late = VESSELS.count("alerts_total"), VESSELS.count("late_alerts_total")
    starved = f"sum({recorded('starved')})"
    miscalibrated = f"sum({recorded('miscalibrated')})"
    blind, crowded = _partitions_with("blind"), _partitions_with("mostly_suspect")
    return view(
        "Watch",
        "Vessels flagged, the state of the feed, and the tests of single reports.",
        [
            words(
                "Promise about vessels",
                "What is proven for the alerts of all partitions, over the stream's life. One "
                "vessel's reports may depend on each other in any way.",
                info("alert_guarantee"),
                "alert_guarantee",
            ),
        ],
        [
            figure(
                "Vessels flagged",
                "Alerts over the stream's life. `bluewatch alerts` lists them with their evidence.",
                flagged,
                empty=NO_ALERTS,
            ),
            figure(
                "Vessels flagged, last $window",
                "Alerts in the recent window. Those from before Prometheus first saw the "
                "deployment count as raised at that moment.",
                VESSELS.newly_flagged(),
                empty=NO_ALERTS,
            ),
            figure(
                "Flagged late",
                "Alerts raised after their evidence, when other vessels' alerts had earned the "
                "level that it needed. The promise covers them too.",
                late,
                empty=NO_ALERTS,
            ),
            figure(
                "Vessels heard",
                "Over the stream's life. One that was forgotten and came back counts again.",
                VESSELS.count("vessels_total"),
                empty=NO_ALERTS,
            ),
        ],
        [
            chart(
                "Vessels flagged",
                "Alerts so far. Each step is a new one.",
                [Line("all", flagged, "blue"), Line("late", late, "purple")],
                empty=NO_ALERTS,
            ),
            chart(
                "Alert level",
                "A new vessel's first report flags it with a p-value at or under this. Alerts "
                "raise it, and a quiet spell lowers it; --allowance holds it up.",
                [Line("partition {{partition}}", f"{recorded('alert_level')} > 0")],
                TINY,
                empty=NO_ALERTS,
                log=True,
            ),
            chart(
                "Partitions with a warning",
                "When the feed stood as miscalibrated, mostly suspect, blind or starved.",
                [
                    Line("miscalibrated", miscalibrated, "red"),
                    Line("mostly suspect", crowded, "purple"),
                    Line("blind", blind, "yellow"),
                    Line("starved", starved, "orange"),
                ],
            ),
        ],
        [
            alarm(
                "Miscalibrated partitions",
                "Their p-values do not look valid, so both promises are in doubt. Decisions made "
                "meanwhile are marked.",
                miscalibrated,
            ),
            alarm(
                "Blind partitions",
                "Their level is far under the smallest p-value that a sensor can send, so silence "
                "does not mean that there is no suspect.",
                blind,
            ),
            alarm(
                "Starved partitions",
                "Their smallest p-values pile up above the level, so suspects are being missed.",
                starved,
            ),
            alarm(
                "Floor to set",
                "The --p-floor that gives starved partitions a chance. It may not be enough.",
                f"max({recorded('starved_floor')}) or 0 * {starved}",
                TINY,
                well="Not needed",
            ),
        ],
        [
            words("Procedure", "What tests each report.", info("procedure"), "procedure"),
            words(
                "Promise about reports",
                "What is proven for the discoveries of all partitions, over the stream's life. It "
                "says nothing of vessels: one suspect can make most of the discoveries.",
                info("guarantee"),
                "guarantee",
            ),
        ],
        [
            figure("Tests", "Reports tested over the stream's life.", BLUE.count("tests")),
            figure(
                "Discoveries",
                "Reports called suspect over the stream's life.",
                BLUE.count("discoveries"),
            ),
            figure(
                "Discoveries, last $window",
                "Reports called suspect in the recent window.",
                BLUE.count("discoveries", recent=True),
                decimals=0,
            ),
            figure(
                "Budget spent per discovery",
                "The false-alarm budget spent, over discoveries. It does not measure how many are "
                "false: with invalid p-values it stays low even if all are.",
                BLUE.spent_per_discovery(),
                SHARE,
            ),
        ],
        [
            chart(
                "Discoveries a second",
                "Discoveries, and the budget spent, which is no count of false ones. A shadow "
                "(--shadow) shows what another procedure would find on the same feed.",
                [
                    Line("discoveries", BLUE.rate("discoveries"), "blue"),
                    Line("budget spent", BLUE.rate("charged"), "orange"),
                    Line("shadow {{procedure}}", SHADOWS.rate("discoveries")),
                ],
                RATE,
            ),
            chart(
                "Report level",
                "A p-value at or under the level is a discovery. Each discovery raises the level, "
                "and a quiet spell lowers it.",
                [Line("partition {{partition}}", f"{recorded('level')} > 0")],
                TINY,
                log=True,
            ),
            chart(
                "Budget left",
                "The procedure's wealth. Tests spend it and discoveries earn it.",
                [Line("partition {{partition}}", f"{recorded('wealth')} > 0")],
                TINY,
                log=True,
            ),
        ],
    )
