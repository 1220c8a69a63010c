"""Every Prometheus metric, declared and explained here.

Each scrape reads the committed state of the partitions that this worker owns at that moment. So a
partition's series moves with it and keeps its value, and no series is left behind.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from pipeline.fdr.health import Sensor, Sight
from pipeline.stages.advice import starved_floor
from pipeline.stages.stage import Status
from pipeline.stages.tally import Reading, VesselReading
from pipeline.worker.job import LATENCY_BUCKETS, LoopCounters
from pipeline.worker.worker import Worker

Kind = type[Counter] | type[Gauge]


def _with_truth(field: str) -> Callable[[Reading], float | None]:
    return lambda r: getattr(r.tally, field) if r.tally.labelled else None


def _if_judged(field: str) -> Callable[[VesselReading], float | None]:
    return lambda vessels: None if vessels.fdp is None else getattr(vessels, field)


def _if_blind(field: str) -> Callable[[Sight], float | None]:
    return lambda sight: getattr(sight.now, field, None)


def _counted(field: str) -> Callable[[Status], float | None]:
    return lambda status: getattr(status.blue.tally, field) if status.blue else None


# As bluewatch_NAME for the tester that decides, and as bluewatch_shadow_NAME for the others.
TESTER: list[tuple[Kind, str, str, Callable[[Reading], float | None]]] = [
    (Counter, "tests", "P-values tested.", lambda r: r.tally.tests),
    (Counter, "discoveries", "Tests called suspect.", lambda r: r.tally.discoveries),
    (Counter, "charged", "The false-alarm budget that has been spent.", lambda r: r.charged),
    (Gauge, "level", "The level of the next test.", lambda r: r.level),
    (Gauge, "wealth", "The budget that is left.", lambda r: r.wealth),
    (
        Gauge,
        "estimated_fdp",
        "Budget spent for each discovery. It is not a measured FDP.",
        lambda r: r.estimated_fdp,
    ),
    (Counter, "alternatives", "Alternatives, stolen ones too.", _with_truth("alternatives")),
    (Counter, "true_discoveries", "Alternatives found.", _with_truth("true_discoveries")),
    (Counter, "false_discoveries", "Nulls called suspect.", _with_truth("false_discoveries")),
    (Gauge, "fdp", "The false share of discoveries that carry truth.", _with_truth("fdp")),
    (Gauge, "power", "The share of alternatives found.", _with_truth("power")),
]
FEED: list[tuple[Kind, str, str, Callable[[Status], float | None]]] = [
    (Counter, "dead_letters", "Invalid records.", _counted("invalid")),
    (Counter, "stolen", "Records that Red stole.", _counted("stolen")),
    (Counter, "altered", "Records that Red masked or forged.", _counted("altered")),
    (
        Gauge,
        "miscalibrated",
        "1 while any sensor's p-values do not look valid.",
        lambda s: any(sensor.symptom for sensor in s.sensors),
    ),
    (
        Gauge,
        "starved",
        "1 while an undeclared floor is above the level.",
        lambda s: any(sensor.starved for sensor in s.sensors),
    ),
    (Gauge, "starved_floor", "The --p-floor to set.", lambda s: starved_floor(s.sensors)),
    (Gauge, "alert_level", "The level of a new vessel's first report.", lambda s: s.alert_level),
]
SENSORS: list[tuple[Kind, str, str, Callable[[Sensor], float | None]]] = [
    (Counter, "sensor_tests", "P-values tested.", lambda s: s.tests),
    (Counter, "sensor_discoveries", "Tests called suspect.", lambda s: s.discoveries),
    (Counter, "above_ceiling", "P-values over their ceiling.", lambda s: s.above_ceiling),
    (Gauge, "sensor_miscalibrated", "1 while it does not look valid.", lambda s: bool(s.symptom)),
    (Gauge, "mostly_suspect", "1 while most records are suspect.", lambda s: s.mostly_suspect),
]
# For each sensor and layer, once its records have had a floor.
SIGHTS: list[tuple[str, str, Callable[[Sight], float | None]]] = [
    ("blind", "1 while the level is far under the floor.", lambda s: bool(s.now)),
    ("blind_one_in", "The clearest report passes once in so many.", _if_blind("one_in")),
    ("blind_calibration_size", "A calibration that would cure it.", _if_blind("calibration_size")),
    ("blind_allowance", "An --allowance that would cure it.", _if_blind("allowance")),
]
VESSELS: list[tuple[Kind, str, str, Callable[[VesselReading], float | None]]] = [
    (Counter, "vessels", "Vessels heard.", lambda v: v.vessels),
    (Gauge, "vessels_remembered", "Vessels in the table.", lambda v: v.remembered),
    (Counter, "alerts", "Vessels flagged.", lambda v: v.flagged),
    (Counter, "late_alerts", "Alerts raised after their evidence.", lambda v: v.late),
    # A flagged vessel that turns out to be a suspect moves from false to true.
    (Gauge, "true_alerts", "Suspects flagged.", _if_judged("true_alerts")),
    (Gauge, "false_alerts", "Innocent vessels flagged.", _if_judged("false_alerts")),
    (Counter, "suspects", "Vessels that sent an alternative.", _if_judged("suspects")),
    (Gauge, "vessel_fdp", "The innocent share of flagged vessels.", lambda v: v.fdp),
    (Gauge, "vessel_power", "The share of suspects flagged.", lambda v: v.power),
]
STAGE: list[tuple[Kind, str, str, Callable[[LoopCounters], float]]] = [
    (Counter, "transactions", "Transactions committed.", lambda v: v.transactions),
    (Counter, "aborted_transactions", "Transactions that failed.", lambda v: v.aborted),
    (Counter, "recoveries", "Partitions loaded from their checkpoint.", lambda v: v.recoveries),
    (Counter, "restarts", "Times the stage started over after an error.", lambda v: v.restarts),
    (Gauge, "loop_silence_seconds", "Time since the loop last came round.", lambda v: v.silence),
]


class WorkerCollector(Collector):
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._procedure = worker.plan.tester().name

    def collect(self) -> Iterator[Metric]:
        worker, plan = self._worker, self._worker.plan
        statuses = worker.statuses()
        blue = {p: status for p, status in statuses if status.blue}
        shadows = [
            ({"partition": p, "procedure": name, "feed": "delivered"}, reading)
            for p, status in blue.items()
            for name, reading in status.shadows.items()
        ] + [
            (
                {"partition": p, "procedure": self._procedure, "feed": "unattacked"},
                status.unattacked,
            )
            for p, status in statuses
            if status.unattacked
        ]
        for kind, name, text, read in TESTER:
            main = [({"partition": p}, read(s.blue)) for p, s in statuses if s.blue]
            yield self._family(kind, name, text, main)
            yield self._family(kind, f"shadow_{name}", text, [(s, read(r)) for s, r in shadows])
        for kind, name, text, look in FEED:
            yield self._family(kind, name, text, [({"partition": p}, look(blue[p])) for p in blue])
        sensors = [({"partition": p, "sensor": s.name}, s) for p in blue for s in blue[p].sensors]
        sights = [(at | {"layer": n}, each) for at, s in sensors for n, each in s.sights.items()]
        for kind, name, text, check in SENSORS:
            yield self._family(kind, name, text, [(at, check(s)) for at, s in sensors])
        for name, text, see in SIGHTS:
            yield self._family(Gauge, name, text, [(at, see(sight)) for at, sight in sights])
        for kind, name, text, get in VESSELS:
            main = [({"partition": p}, get(s.alerts)) for p, s in statuses if s.alerts]
            calm = [({"partition": p}, get(r)) for p, s in statuses if (r := s.unattacked_alerts)]
            yield self._family(kind, name, text, main)
            yield self._family(kind, f"unattacked_{name}", text, calm)
        for kind, name, text, take in STAGE:
            stages = [({"stage": r.job.role.name}, take(r.counters)) for r in worker.supervisors]
            yield self._family(kind, name, text, stages)

        lags = [
            ({"stage": supervisor.job.role.name, "partition": partition}, owner.lag)
            for supervisor in worker.supervisors
            for partition, owner in supervisor.owners.items()
        ]
        scaled = any(sensor.scaled for _, sensor in sensors)
        info = {
            "procedure": self._procedure,
            "guarantee": plan.guarantee(scaled),
            "alert_guarantee": plan.alert_guarantee(scaled) or "none: alerts are off",
            "attack": plan.attack or "none",
        }
        yield self._family(Gauge, "lag_records", "Offsets of the input not yet processed.", lags)
        yield self._family(Gauge, "info", "The procedure and the guarantees.", [(info, 1)])
        yield self._family(Gauge, "alpha", "The promised false discovery rate.", [({}, plan.alpha)])
        yield self._family(Gauge, "partitions", "Partitions in all.", [({}, plan.partitions)])
        yield self._family(Gauge, "ready", "1 while /readyz answers 200.", [({}, worker.ready)])
        for name, text, value in (
            ("allowance", "False alerts a day accepted beyond alpha's share.", plan.allowance),
            ("split_vessels", "Lately seen on several partitions.", len(worker.split_vessels)),
        ):
            yield self._family(Gauge, name, text, [({}, value if plan.alerts else None)])
        yield self._latency()

    def _family(
        self,
        kind: Kind,
        name: str,
        text: str,
        samples: Sequence[tuple[Mapping[str, object], float | None]],
    ) -> Metric:
        """A sample of None is left out: what is not known is absent, not zero."""
        labels = ["deployment", *(samples[0][0] if samples else ())]
        family = kind(f"bluewatch_{name}", text, labels=labels)
        for values, value in samples:
            if value is not None:
                family.add_metric(
                    [self._worker.deployment.prefix, *map(str, values.values())], value
                )
        return family

    def _latency(self) -> Metric:
        family = HistogramMetricFamily(
            "bluewatch_latency_seconds",
            "From a record's arrival on the stage's input topic to the commit of its outcome.",
            labels=["deployment", "stage"],
        )
        bounds = [*(str(float(bound)) for bound in LATENCY_BUCKETS), "+Inf"]
        for supervisor in self._worker.supervisors:
            buckets = list(zip(bounds, accumulate(supervisor.counters.latency_counts), strict=True))
            labels = [self._worker.deployment.prefix, supervisor.job.role.name]
            family.add_metric(labels, buckets, supervisor.counters.latency_sum)
        return family
