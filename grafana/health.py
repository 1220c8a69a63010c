"""For the operator: whether the workers keep up, and what went wrong."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.layout import view
from grafana.panels import NO_ALERTS, RATE, SHARE, Line, alarm, chart, figure
from grafana.queries import BLUE, DEPLOYMENT, VESSELS, exported, per_second, recorded

ALL_PARTITIONS = " Covers all partitions, whichever are selected."


def _latency(quantile: float) -> Line:
    buckets = f"sum by (stage, le) ({per_second(exported('latency_seconds_bucket'))})"
    return Line(f"{{{{stage}}}} p{100 * quantile:g}", f"histogram_quantile({quantile}, {buckets})")


def _by_worker(counter: str) -> str:
    """Not a rate, which would miss the recovery that a worker makes before its first scrape."""
    return f"sum by (instance) ({exported(f'{counter}_total')})"


def _of_workers(process_series: str) -> list[Line]:
    return [Line("{{instance}}", f"{process_series} and on (job, instance) {exported('info')}")]


def _by_sensor(series: str) -> list[Line]:
    named = f'label_replace({series}, "sensor", "(none)", "sensor", "")'
    return [Line("{{sensor}}", f"sum by (sensor) ({named})")]


def health() -> Dashboard:
    lag = recorded("lag_records")
    owned = f"count(partition:bluewatch_level:max{{{DEPLOYMENT}}}) or vector(0)"
    return view(
        "Health",
        "Throughput, lag, latency, dead letters and recoveries.",
        [
            figure(
                "Workers ready",
                "Workers that reach Kafka and have loaded their partitions.",
                f"sum({exported('ready')})",
            ),
            alarm(
                "Unowned partitions",
                "No worker tests these. That is normal for seconds, in a rebalance."
                + ALL_PARTITIONS,
                f"max({exported('partitions')}) - ({owned})",
            ),
            alarm(
                "Split vessels",
                "At least this many vessels were lately seen on several partitions, so the promise "
                "about vessels may not hold. The workers' logs name them." + ALL_PARTITIONS,
                f"max({exported('split_vessels')})",
                empty=NO_ALERTS,
            ),
            alarm(
                "Dead letters, last $window",
                "Invalid records in the recent window. The dead-letter topic has each with its "
                "reason.",
                BLUE.count("dead_letters", recent=True),
            ).decimals(0),
        ],
        [
            figure("Throughput", "P-values tested a second.", BLUE.rate("tests"), RATE),
            figure("Lag", "Input that is waiting, over all stages.", f"sum({lag})"),
            figure(
                "Vessels remembered",
                "A partition forgets a vessel after a long absence, or when its table is full. A "
                "forgotten vessel can be flagged again.",
                VESSELS.count("vessels_remembered"),
                empty=NO_ALERTS,
            ),
            figure(
                "Dead letters",
                "Invalid records over the stream's life.",
                BLUE.count("dead_letters"),
            ),
        ],
        [
            chart(
                "Throughput",
                "P-values tested a second. Records are keyed by vessel, so one busy vessel makes "
                "one busy partition.",
                [
                    Line("all", BLUE.rate("tests"), "blue"),
                    Line("partition {{partition}}", per_second(recorded("tests_total"))),
                ],
                RATE,
            ),
            chart(
                "Lag",
                "Offsets of each stage's input that it has not yet processed.",
                [Line("{{stage}}", f"sum by (stage) ({lag})")],
            ),
            chart(
                "Latency",
                "From a record's arrival on a stage's input topic to the commit of its outcome."
                + ALL_PARTITIONS,
                [_latency(0.5), _latency(0.99)],
                "s",
                empty="No records",
                log=True,
            ),
        ],
        [
            chart(
                "Tests by sensor",
                "P-values tested a second.",
                _by_sensor(per_second(recorded("tests_total", by="sensor"))),
                RATE,
            ),
            chart(
                "Discoveries by sensor",
                "Tests called suspect a second.",
                _by_sensor(per_second(recorded("discoveries_total", by="sensor"))),
                RATE,
            ),
            chart(
                "Miscalibrated sensors",
                "Partitions on which each sensor's p-values do not look valid.",
                _by_sensor(recorded("miscalibrated", by="sensor")),
            ),
        ],
        [
            chart(
                "Dead letters",
                "Invalid records a second. They are not tested and spend no wealth.",
                [Line("dead letters", BLUE.rate("dead_letters"), "red")],
                RATE,
            ),
            chart(
                "Recoveries",
                "Partitions loaded from a checkpoint since each worker started. A step is a "
                "rebalance, or a stage starting over." + ALL_PARTITIONS,
                [Line("{{instance}}", _by_worker("recoveries"))],
            ),
            chart(
                "Failures",
                "Aborted transactions, and stages that started over, since each worker started. "
                "Neither loses or repeats a decision." + ALL_PARTITIONS,
                [
                    Line("aborted, {{instance}}", _by_worker("aborted_transactions")),
                    Line("started over, {{instance}}", _by_worker("restarts")),
                ],
            ),
        ],
        [
            chart(
                "Transactions",
                "Commits a second. Under load each holds more records." + ALL_PARTITIONS,
                [
                    Line(
                        "{{stage}}",
                        f"sum by (stage) ({per_second(exported('transactions_total'))})",
                    )
                ],
                RATE,
            ),
            chart(
                "CPU",
                "Each worker's share of one core. Near 100%, add a worker.",
                _of_workers(per_second("process_cpu_seconds_total")),
                SHARE,
            ),
            chart(
                "Memory",
                "Each worker's resident memory. It grows with the vessels remembered, to a limit.",
                _of_workers("process_resident_memory_bytes"),
                "bytes",
            ),
        ],
    )
