import json

import jsonschema
import pytest

from tests.deploy.support import DASHBOARDS
from tests.support import shared

each_view = pytest.mark.parametrize("view", DASHBOARDS.values(), ids=list(DASHBOARDS))


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_json_is_what_the_source_gives():
    from grafana.__main__ import FOLDER, render

    committed = {path.name: path.read_text() for path in FOLDER.iterdir()}
    assert committed == render(), "run `python -m grafana`"


@pytest.mark.parametrize("name", ["watch", "exercise"])
def test_vessels_come_before_reports(name):
    queries = [panel["targets"][0]["expr"] for panel in DASHBOARDS[name]["panels"]]
    of_vessels = [n for n, query in enumerate(queries) if "alert" in query]
    of_reports = [n for n, query in enumerate(queries) if "discoveries" in query]
    assert max(of_vessels) < min(of_reports)


def test_the_budget_spent_is_called_that():
    """It stays under alpha whatever the true FDP is."""
    targets = [t for view in DASHBOARDS.values() for p in view["panels"] for t in p["targets"]]
    legends = [target["legendFormat"] for target in targets if "charged" in target["expr"]]
    assert {legend.lower()[:12] for legend in legends} == {"budget spent"}


@each_view
def test_it_fits_grafanas_schema(view):
    schema = json.loads(shared("grafana-dashboard.schema.json").read_text())
    validator = jsonschema.Draft7Validator(schema)
    validator.validate(view)
    assert not validator.is_valid(view | {"panels": [{"gridPos": "top"}]})


@each_view
def test_each_panel_explains_itself(view):
    for panel in view["panels"]:
        defaults = panel["fieldConfig"]["defaults"]
        assert all([panel["title"], panel["description"], defaults["unit"], defaults["noValue"]])
        for target in panel["targets"]:
            assert target["legendFormat"]
            assert 'deployment="$deployment"' in target["expr"]


@each_view
def test_panels_fill_the_grid_without_overlap(view):
    boxes = [panel["gridPos"] for panel in view["panels"]]
    cells = [
        (box["y"] + y, box["x"] + x)
        for box in boxes
        for y in range(box["h"])
        for x in range(box["w"])
    ]
    assert sorted(cells) == [divmod(cell, 24) for cell in range(len(cells))]
    assert len({panel["id"] for panel in view["panels"]}) == len(boxes)


@each_view
def test_styles_name_lines_that_exist(view):
    """A legend that Grafana fills in would never match its style."""
    for panel in view["panels"]:
        for override in panel["fieldConfig"]["overrides"]:
            (name,) = override["matcher"]["options"]["names"]
            assert name in [target["legendFormat"] for target in panel["targets"]]
            assert "$" not in name
            assert "{{" not in name
