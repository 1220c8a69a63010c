"""Every query of the dashboards and alerts, on a real Prometheus, two workers and the broker."""

import re
from string import Template

import numpy as np
import pytest

from pipeline.kafka.broker.settings import free_port
from tests.deploy.prometheus import Prometheus
from tests.deploy.support import DASHBOARDS, rules
from tests.kafka_support import Worker, read_json, send
from tests.support import ROOT, eventually

OPTIONS = ("--partitions", 2, "--attack", "blind", "--zeta", 0.3, "--shadow", "lord")
SHARES_OF_ALTERNATIVES = (0.3, 0.05)
"""Unlike partitions, so that a mean of their ratios is far from a sum over a sum."""
RECORDS = 1500
VESSELS = 3000
RAISED_LATER = ("BluewatchNoWorker", "BluewatchFeedStarved", "BluewatchBlind")


class Watch:
    """Feeds a deployment, and reads it as Grafana would."""

    def __init__(self, prometheus, deployment):
        self.prometheus = prometheus
        self.deployment = deployment
        self.sent = []
        self._random = np.random.default_rng(1)

    def publish(self, partition, p_values, truths, vessels=None):
        """Unless given, each report has a vessel of its own."""
        vessels = vessels or [f"lone-{len(self.sent) + n}" for n in range(len(p_values))]
        rows = zip(p_values.tolist(), truths.tolist(), vessels, strict=True)
        records = [{"p_value": p, "truth": truth, "vessel_id": v} for p, truth, v in rows]
        send(self.deployment, records, partition=partition)
        self.sent += [record | {"partition": partition} for record in records]

    def feed(self):
        """Vessels come back, so some that are flagged while innocent turn suspect later."""
        for partition, share in enumerate(SHARES_OF_ALTERNATIVES):
            truths = self._random.random(RECORDS) < share
            vessels = [f"{partition}-{n}" for n in self._random.integers(VESSELS, size=RECORDS)]
            p_values = self._random.random(RECORDS) ** (1 + 15 * truths)
            self.publish(partition, p_values, truths, vessels)
        eventually(self._all_counted)

    def _all_counted(self):
        counts = [self.figure("watch", "Tests"), self.figure("exercise", "Thefts")]
        return None not in counts and sum(counts) == len(self.sent)

    def filled(self, query, partition=".*"):
        variables = {"deployment": self.deployment.prefix, "partition": partition}
        return Template(query).substitute(variables, window="5m", __rate_interval="1m")

    def query(self, view, title, partition=".*"):
        panels = DASHBOARDS[view]["panels"]
        (panel,) = [p for p in panels if p["title"] == title and p["type"] == "stat"]
        return self.filled(panel["targets"][0]["expr"], partition)

    def figure(self, *arguments):
        return self.prometheus.value(self.query(*arguments))

    def shows(self, expected, *panel):
        """Rules are evaluated one after another, so some figures settle a moment after others."""
        eventually(lambda: self.figure(*panel) == pytest.approx(expected, rel=1e-12), 15)


def test_monitoring(deployment, tmp_path):
    ports = [free_port(), free_port()]
    first, second = ([*OPTIONS, "--metrics-port", port] for port in ports)
    with Prometheus(tmp_path, ports) as prometheus:
        watch = Watch(prometheus, deployment)
        with Worker(deployment, *first) as leaver:
            check_the_first_alert_fires(watch)
            with Worker(deployment, *second) as stayer:
                watch.feed()
                assert leaver.stop() == 0
                watch.feed()

                check_vessels_against_the_topics(watch)
                check_reports_against_the_topics(watch, stayer)
                check_rebalances_left_no_mark(watch)
                check_every_panel_has_data(watch)
                check_every_variable_has_values(watch)
                check_every_alert_has_data(prometheus)
                expected = {"BluewatchWorkerDown", "BluewatchVesselFlagged"}
                eventually(lambda: prometheus.alerts() == expected)
                check_bad_feeds_raise_alerts(watch)
                check_every_metric_is_documented(stayer)
        eventually(
            lambda: {"BluewatchNoWorker", "BluewatchPartitionsUnowned"} <= prometheus.alerts()
        )
        ((labels, _),) = prometheus.series(watch.query("watch", "Procedure"))
        assert labels == {"procedure": "No worker"}
        groups = prometheus.get("rules")["groups"]
        assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}


def check_the_first_alert_fires(watch):
    value = watch.prometheus.value
    firing = 'ALERTS{alertname="BluewatchVesselFlagged", alertstate="firing"}'
    eventually(lambda: value("deployment:bluewatch_alerts:new5m") == 0)
    assert value(firing) is None
    watch.feed()
    eventually(lambda: value(firing), 15)


def check_vessels_against_the_topics(watch):
    def vessels(records):
        return {record["vessel_id"] for record in records}

    everywhere = read_json(watch.deployment, "alerts")
    decisions = read_json(watch.deployment, "decisions")
    for selected, partitions in ((".*", (0, 1)), ("1", (1,))):
        alerts, sent, tested = (
            [record for record in records if record["partition"] in partitions]
            for records in (everywhere, watch.sent, decisions)
        )
        suspects = vessels(record for record in sent if record["truth"])
        # Blue judges an alert by the reports that reach it.
        true = len(vessels(alerts) & vessels(record for record in tested if record["truth"]))
        late = sum(alert["late"] for alert in alerts)
        assert 0 < true < len(alerts)
        assert late
        watch.shows(len(alerts), "watch", "Vessels flagged", selected)
        watch.shows(len(alerts), "watch", "Vessels flagged, last $window", selected)
        watch.shows(late, "watch", "Flagged late", selected)
        watch.shows(len(vessels(sent)), "watch", "Vessels heard", selected)
        watch.shows(len(vessels(tested)), "health", "Vessels remembered", selected)
        watch.shows(len(suspects), "exercise", "Suspects", selected)
        watch.shows(1 - true / len(alerts), "exercise", "Vessel FDP", selected)
        watch.shows(true / len(suspects), "exercise", "Vessel power", selected)
    eventually(
        lambda: watch.prometheus.value("deployment:bluewatch_alerts:new5m") == len(everywhere), 15
    )
    power = watch.figure("exercise", "Vessel power")
    assert power < watch.figure("exercise", "Vessel power with no Red") < 1
    assert 0 < watch.figure("exercise", "Vessel FDP with no Red") < 0.1
    watch.shows(0, "health", "Split vessels")
    ((labels, _),) = watch.prometheus.series(watch.query("watch", "Promise about vessels"))
    assert labels["alert_guarantee"].startswith("mFDR <= 0.05 over vessels")


def check_reports_against_the_topics(watch, worker):
    decisions = read_json(watch.deployment, "decisions")
    thefts = read_json(watch.deployment, "corruptions")
    for selected, partitions in ((".*", (0, 1)), ("1", (1,))):
        found = [d["truth"] for d in decisions if d["rejected"] and d["partition"] in partitions]
        alternatives = sum(r["truth"] for r in decisions + thefts if r["partition"] in partitions)
        assert not all(found)
        watch.shows(len(found), "watch", "Discoveries", selected)
        watch.shows(found.count(False) / len(found), "exercise", "Report FDP", selected)
        watch.shows(sum(found) / alternatives, "exercise", "Report power", selected)
    watch.shows(len(thefts), "exercise", "Thefts")
    spent = worker.metric("bluewatch_charged_total") / sum(d["rejected"] for d in decisions)
    watch.shows(spent, "watch", "Budget spent per discovery")
    power = watch.figure("exercise", "Report power")
    assert power < watch.figure("exercise", "Report power with no Red")
    assert watch.figure("exercise", "Lost per strike") > 1
    ((labels, _),) = watch.prometheus.series(watch.query("watch", "Promise about reports"))
    assert labels["guarantee"].startswith("mFDR <= 0.05")


def check_rebalances_left_no_mark(watch):
    value = watch.prometheus.value
    assert value("count(last_over_time(bluewatch_tests_total[5m]))") == 4
    assert value(f"resets({watch.query('watch', 'Tests')}[5m:250ms])") == 0
    watch.shows(0, "health", "Unowned partitions")


def check_every_panel_has_data(watch):
    for view in DASHBOARDS.values():
        for panel in view["panels"]:
            for target in panel["targets"]:
                series = watch.prometheus.series(watch.filled(target["expr"]))
                assert series, target["expr"]
                for labels, _ in series:
                    assert "No worker" not in labels.values()
                    assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(labels)


def check_every_variable_has_values(watch):
    values = {"deployment": [watch.deployment.prefix], "partition": ["0", "1"]}
    for view in DASHBOARDS.values():
        found = {}
        for variable in view["templating"]["list"]:
            if match := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
                selector = {"match[]": watch.filled(match[1])}
                found[variable["name"]] = watch.prometheus.get(
                    f"label/{match[2]}/values", **selector
                )
        assert found == values


def check_every_alert_has_data(prometheus):
    """With `bool`, a comparison gives a result whenever both its sides match up, true or not."""
    for rule in rules("alerts.yml"):
        if rule["alert"] not in RAISED_LATER:
            assert prometheus.series(re.sub(r"(>=?|==) ", r"\1 bool ", rule["expr"])), rule["alert"]


def check_bad_feeds_raise_alerts(watch):
    send(watch.deployment, [b"not JSON"] * 3000)
    p_values = np.random.default_rng(2).random(10_000)
    only_small = p_values[:1000] / 10_000
    watch.publish(0, only_small, np.zeros(len(only_small), bool))
    floored = np.where(p_values < 0.2, 0.02, p_values)
    watch.publish(1, floored, floored == 0.02)
    coarse = {"p_value": 0.9, "p_floor": 0.4, "sensor": 'a "coarse"\none'}
    timed = [coarse | {"vessel_id": f"coarse-{n}", "time": 60 * n} for n in range(200)]
    send(watch.deployment, timed, partition=1)
    for partition in (0, 1):
        watch.publish(partition, np.full(5, 0.5), np.zeros(5, bool), ["split"] * 5)
    raised = ["DeadLetterFlood", "FdpAboveAlpha", "FeedMiscalibrated", "FeedStarved"]
    raised += ["VesselFdpAboveAlpha", "VesselSplit", "FeedMostlySuspect", "Blind"]
    eventually(lambda: {f"Bluewatch{name}" for name in raised} <= watch.prometheus.alerts())
    watch.shows(0.02, "watch", "Floor to set")
    watch.shows(1, "watch", "Blind partitions")
    watch.shows(3000, "health", "Dead letters")
    watch.shows(1, "health", "Split vessels")


def check_every_metric_is_documented(worker):
    exported = {
        re.sub(r"^bluewatch_(shadow_|unattacked_)?|_(bucket|count|sum)$", "", sample.name)
        for sample in worker.samples()
        if sample.name.startswith("bluewatch_")
    }
    page = (ROOT / "docs" / "reference" / "metrics.md").read_text()
    assert exported == set(re.findall(r"^\| `bluewatch_(\w+)`", page, re.MULTILINE))
