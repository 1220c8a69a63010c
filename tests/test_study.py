import csv
import re

import numpy as np
import pytest
from click.testing import CliRunner

from bluewatch.cli.main import main
from pipeline.study.simulation import Estimate, simulate
from pipeline.study.thesis import cascade
from pipeline.study.thesis.claims import CLAIMS, TOLERANCE
from pipeline.study.thesis.files import cases
from pipeline.study.thesis.sweeps import Effort, case
from tests.fdr.exact import g


@pytest.fixture(scope="module")
def outcomes():
    return simulate([claim.case for claim in CLAIMS], cores=1)


def test_the_thesis_figures_hold_except_where_the_docs_say_that_we_differ(outcomes):
    for claim in CLAIMS:
        ours = getattr(outcomes[claim.case], claim.measure).mean
        if claim.figure == "4.14":
            assert ours == pytest.approx(0.175, abs=0.01)
        elif claim.figure == "4.9" and claim.measure == "power":
            assert ours < claim.stated - TOLERANCE
            assert ours / (1 - claim.case.plan.zeta) == pytest.approx(claim.stated, abs=TOLERANCE)
        else:
            assert ours == pytest.approx(claim.stated, abs=TOLERANCE), claim.what


def test_the_study_spends_no_time_on_alerts():
    assert {each.plan.alerts for each in cases(Effort())} == {False}


@pytest.mark.parametrize("zeta", [0, 0.1, 0.5])
def test_lord_bh_is_above_lord(zeta):
    lord, mixed = simulate(
        case(name, "blind", zeta=zeta, reps=200) for name in ("lord", "lord-bh")
    ).values()
    assert mixed.power.mean > lord.power.mean + 0.05


def test_the_cascade_expressions_bound_the_simulated_loss():
    total, direct, *expressions = cascade.losses(case(reps=600)).T
    assert (np.diff(expressions, axis=0) <= 1e-12).all()
    gap = Estimate.of(direct - expressions[0])
    assert abs(gap.mean) < 3 * gap.se
    assert total.mean() == pytest.approx(7, abs=1.5)


def test_expression_4_4_is_4_2_with_no_signal():
    terms = g(np.arange(1.0, 500))
    _, second, _, fourth = cascade.expressions(0.005 * terms, 0.05 * terms, 0.2, 0.0)
    assert second == pytest.approx(fourth)


def test_the_command_writes_every_figure_and_one_page(tmp_path):
    result = CliRunner().invoke(main, ["study", "--out", f"{tmp_path}/new", "--scale", "0.001"])
    assert result.exit_code == 0, result.output
    page = (tmp_path / "new" / "index.html").read_text()
    numbers = [f"3.{k}" for k in range(1, 4)] + [f"4.{k}" for k in range(1, 16)]
    names = [f"figure-{n}" for n in numbers] + ["cascade", "single-theft", "attacks", "only-nulls"]
    assert re.findall('<figure id="(.*?)"', page) == names
    assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}
    tables = {}
    for name in names:
        assert (tmp_path / "new" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        tables[name] = list(
            csv.DictReader((tmp_path / "new" / f"{name}.csv").read_text().splitlines())
        )
    assert all(tables.values())
    attacked = {
        (row["procedure"], row["attack"]) for row in tables["attacks"] + tables["single-theft"]
    }
    assert len(attacked) == 4 * 6


def test_a_missing_extra_is_explained(monkeypatch):
    monkeypatch.setattr("bluewatch.cli.commands.compare.find_spec", lambda package: None)
    result = CliRunner().invoke(main, ["compare", "feed.csv"])
    assert result.exit_code == 1
    assert "pip install statsmodels" in result.stderr
