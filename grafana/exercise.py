"""For an exercise: how Blue fares against the truth, and what Red costs it."""

from collections.abc import Callable

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.layout import view
from grafana.panels import ALPHA_LINE, SHARE, TINY, Line, chart, figure, words
from grafana.queries import (
    BLUE,
    SHADOWS,
    UNATTACKED,
    UNATTACKED_VESSELS,
    VESSELS,
    Tester,
    Vessels,
    info,
    share,
)

NO_TRUTH = "No truth in this feed"
NO_RED = "Needs Red and truth"
NO_VESSELS = "Needs alerts and truth"
NO_RED_VESSELS = "Needs alerts, Red and truth"


def _with_and_without_red(query: Callable[[Vessels], str]) -> list[Line]:
    return [
        Line("Blue", query(VESSELS), "blue"),
        Line("Blue with no Red", query(UNATTACKED_VESSELS), "green"),
    ]


def _side_by_side(query: Callable[[Tester], str]) -> list[Line]:
    return [
        Line("Blue", query(BLUE), "blue"),
        Line("Blue with no Red", query(UNATTACKED), "green"),
        Line("shadow {{procedure}}", query(SHADOWS)),
    ]


def exercise() -> Dashboard:
    struck = f"{BLUE.count('stolen')} + {BLUE.count('altered')}"
    lost = f"({UNATTACKED.count('true_discoveries')} - {BLUE.count('true_discoveries')})"
    return view(
        "Exercise",
        "True FDP and power, of vessels and then of reports, with Red and without.",
        [
            words("Attack", "What Red does to the feed.", info("attack"), "attack"),
            figure(
                "Suspects",
                "Vessels that sent an alternative, even if Red stole it.",
                VESSELS.count("suspects_total"),
                empty=NO_VESSELS,
            ),
            figure(
                "Vessel FDP",
                "The innocent share of the flagged vessels that carry truth, over the stream's "
                "life.",
                VESSELS.fdp(),
                SHARE,
                empty=NO_VESSELS,
            ),
            figure(
                "Vessel FDP with no Red",
                "The same, on the feed as it was before Red.",
                UNATTACKED_VESSELS.fdp(),
                SHARE,
                empty=NO_RED_VESSELS,
            ),
            figure(
                "Vessel power",
                "The share of suspects flagged. Those that Red hid count as missed.",
                VESSELS.power(),
                SHARE,
                empty=NO_VESSELS,
            ),
            figure(
                "Vessel power with no Red",
                "The same, on the feed as it was before Red.",
                UNATTACKED_VESSELS.power(),
                SHARE,
                empty=NO_RED_VESSELS,
            ),
        ],
        [
            chart(
                "Vessel FDP",
                "The promise bounds an average, so one stream can lie above alpha, above all while "
                "alerts are few. An --allowance adds to it.",
                [*_with_and_without_red(Vessels.fdp), ALPHA_LINE],
                SHARE,
            ),
            chart(
                "Vessel power",
                "The share of suspects flagged. The gap between the lines is what Red hides.",
                _with_and_without_red(Vessels.power),
                SHARE,
                empty=NO_VESSELS,
            ),
        ],
        [
            figure(
                "Report FDP",
                "The false share of the discoveries that carry truth, over the stream's life.",
                BLUE.fdp(),
                SHARE,
                empty=NO_TRUTH,
            ),
            figure(
                "Report FDP with no Red",
                "The same, on the feed as it was before Red.",
                UNATTACKED.fdp(),
                SHARE,
                empty=NO_RED,
            ),
            figure(
                "Report power",
                "The share of alternatives found. Stolen ones count as missed.",
                BLUE.power(),
                SHARE,
                empty=NO_TRUTH,
            ),
            figure(
                "Report power with no Red",
                "The same, on the feed as it was before Red.",
                UNATTACKED.power(),
                SHARE,
                empty=NO_RED,
            ),
            figure("Thefts", "Records that Red stole.", BLUE.count("stolen")),
            figure(
                "Lost per strike",
                "True discoveries lost for each record that Red stole or altered. What exceeds 1 "
                "is the cascade.",
                share(lost, struck),
                empty=NO_RED,
                decimals=2,
            ),
        ],
        [
            chart(
                "Report FDP",
                "The guarantee bounds an average, so one stream can lie a little above alpha, "
                "above all while discoveries are few.",
                [*_side_by_side(Tester.fdp), ALPHA_LINE],
                SHARE,
            ),
            chart(
                "Report power",
                "The share of alternatives found. A shadow counts from when it was added.",
                _side_by_side(Tester.power),
                SHARE,
                empty=NO_TRUTH,
            ),
            chart(
                "The cascade",
                "A stolen discovery earns no wealth, so later levels are lower and more are "
                "missed. Losses above the strikes are that effect. While the tester lags behind "
                "Red, its backlog counts as lost too.",
                [
                    Line("true discoveries lost", lost, "purple"),
                    Line("stolen", BLUE.count("stolen"), "red"),
                    Line("masked or forged", BLUE.count("altered"), "orange"),
                ],
            ),
        ],
        [
            chart(
                "Report FDP, last $window",
                "The false share of the recent window's discoveries. No guarantee covers a window.",
                _side_by_side(lambda tester: tester.fdp(recent=True)),
                SHARE,
                empty=NO_TRUTH,
            ),
            chart(
                "Report power, last $window",
                "Power among the records of the recent window.",
                _side_by_side(lambda tester: tester.power(recent=True)),
                SHARE,
                empty=NO_TRUTH,
            ),
            chart(
                "Report level",
                "The mean level of the selected partitions. Theft holds Blue's below the one it "
                "would have had.",
                _side_by_side(Tester.level),
                TINY,
                log=True,
            ),
        ],
    )
