import re
from pathlib import Path

import pytest

from tests.deploy.support import DEPLOY, load, output, rules
from tests.support import ROOT

CASES = Path(__file__).with_name("promtool")


def expected_to_fire():
    """A case that only expects silence would pass with a rule that never fires."""
    names = set()
    for case in load(CASES / "alerts.yml")["tests"]:
        names |= {t["alertname"] for t in case.get("alert_rule_test", []) if t.get("exp_alerts")}
        for test in case.get("promql_expr_test", []):
            names |= set(re.findall(r"Bluewatch\w+", str(test.get("exp_samples"))))
    return names


def test_the_configuration_is_valid():
    output("promtool", "check", "config", DEPLOY / "prometheus" / "prometheus.yml")


@pytest.mark.parametrize("file", sorted(path.name for path in CASES.iterdir()))
def test_promtool_cases(file):
    output("promtool", "test", "rules", CASES / file)


@pytest.mark.parametrize("rule", rules("alerts.yml"), ids=lambda rule: rule["alert"])
def test_each_alert_says_what_to_do_and_is_documented_and_tested(rule):
    assert rule["labels"]["severity"] in (("warning", "critical") if "for" in rule else ("vessel",))
    assert set(rule["annotations"]) == {"summary", "action"}
    row = f"| `{rule['alert']}` | {rule['labels']['severity']} |"
    assert row in (ROOT / "docs" / "monitoring.md").read_text()
    assert rule["alert"] in expected_to_fire()
