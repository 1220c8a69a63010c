"""The deployment files, against their own tools and schemas."""

import re
import sys
import tomllib

import kubernetes_validate
import pytest

from bluewatch.cli.commands.worker import command as worker_command
from pipeline.kafka.broker.temporary import IMAGE
from pipeline.topics.refusal import RefusedError
from tests.deploy import manifests
from tests.deploy.manifests import compose_services
from tests.deploy.support import DEPLOY, load, output
from tests.support import ROOT

SERVICES = [
    service
    for path in sorted(DEPLOY.glob("compose*.yaml"))
    for service in load(path)["services"].values()
]


def test_images_are_pinned():
    images = [service["image"] for service in SERVICES if "image" in service]
    assert IMAGE in images
    for image in [*images, re.search(r"FROM (\S+)", manifests.DOCKERFILE)[1]]:
        assert re.search(r":v?\d+\.\d+\.\d+", image)


def test_the_image_is_given_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {*packages, project["project"]["readme"], "pyproject.toml", "constraints.txt"}
    given = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert set(given) == needed | {"deploy/image"}


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES for port in service.get("ports", [])]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)


def test_mounted_folders_exist_and_are_read_only():
    mounts = [v.split(":") for s in SERVICES for v in s.get("volumes", []) if v.startswith(".")]
    assert mounts
    for source, _, mode in mounts:
        assert any((DEPLOY / source).iterdir())
        assert mode == "ro"


def test_grafana_finds_the_dashboards_and_prometheus():
    grafana = load(DEPLOY / "compose.services.yaml")["services"]["grafana"]
    mounted = {v.split(":")[1]: DEPLOY / v.split(":")[0] for v in grafana["volumes"]}

    def provisioned(kind):
        return load(mounted[f"/etc/grafana/provisioning/{kind}"] / "bluewatch.yml")

    folder = provisioned("dashboards")["providers"][0]["options"]["path"]
    home = grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert (mounted[folder] / home.removeprefix(f"{folder}/")).is_file()
    (source,) = provisioned("datasources")["datasources"]
    interval = load(DEPLOY / "prometheus" / "prometheus.yml")["global"]["scrape_interval"]
    assert source["url"] == "http://prometheus:9090"
    assert source["jsonData"]["timeInterval"] == interval


def test_compose_has_no_default_password():
    with pytest.raises(AssertionError, match="GRAFANA_PASSWORD"):
        compose_services("compose.yaml")


def test_compose_checks_every_server_and_keeps_the_password_to_grafana():
    services = compose_services("compose.yaml", GRAFANA_PASSWORD="swordfish")
    checked = {name for name, service in services.items() if "healthcheck" in service}
    assert checked == {"kafka", "worker", "prometheus", "grafana"}
    assert [name for name in services if "swordfish" in str(services[name])] == ["grafana"]


def test_red_stays_off_on_a_real_cluster():
    """Both Compose files read the same .env."""
    services = compose_services(
        "compose.secured.yaml",
        GRAFANA_PASSWORD="swordfish",
        BLUEWATCH_BROKER="kafka.example.com:9093",
        BLUEWATCH_SASL_USERNAME="bluewatch",
        BLUEWATCH_ATTACK="blind",
    )
    assert set(services) == {"worker", "prometheus", "grafana"}
    assert "BLUEWATCH_ATTACK" not in services["worker"]["environment"]


def test_every_variable_is_one_that_the_worker_reads():
    """A misspelt one would be ignored without a word."""
    files = [*DEPLOY.glob("*.yaml"), *DEPLOY.glob("*/*.yaml"), *DEPLOY.glob("systemd/*")]
    text = manifests.DOCKERFILE + "".join(path.read_text() for path in files)
    known = {option.envvar for option in worker_command.params} | {"BLUEWATCH_SASL_PASSWORD"}
    assert set(re.findall(r"BLUEWATCH_\w+", text)) <= known


@pytest.mark.parametrize("kind", manifests.kubernetes_resources())
def test_kubernetes_resources_fit_the_schema(kind):
    kubernetes_validate.validate(manifests.kubernetes_resources()[kind], "1.31", strict=True)


def test_the_systemd_unit_is_valid(tmp_path):
    text = manifests.UNIT.read_text()
    unit = tmp_path / manifests.UNIT.name
    unit.write_text(text.replace("/opt/bluewatch/bin/bluewatch", sys.executable))
    # An unknown setting is only a warning, unless --recursive-errors is given.
    output("systemd-analyze", "verify", "--recursive-errors=no", unit)
    final = re.search(r"RestartPreventExitStatus=(.*)", text)[1].split()
    assert str(RefusedError.exit_code) in final
